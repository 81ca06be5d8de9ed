"""Data frame input, formula parsing and design matrices. Nothing here fits a model."""
