"""The additive models that results expose as `fits`, and their summaries."""
