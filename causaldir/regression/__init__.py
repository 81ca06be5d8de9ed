"""Regression: mgcv's smooths, adjustment for covariates, and user-supplied estimators."""
