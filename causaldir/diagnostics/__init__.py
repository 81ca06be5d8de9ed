"""Read-only checks of a sample.

A check returns findings. A finding can withhold a direction. It never creates one, denies an
association, excludes a row or adds a term.
"""
