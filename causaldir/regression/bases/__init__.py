"""mgcv's spline bases."""
