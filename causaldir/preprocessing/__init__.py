"""From a pair to its sample: the clusters and time that the user declared, and the exclusions.

A row is excluded only for an unmistakable cause. Anything less certain belongs to `diagnostics`.
"""
