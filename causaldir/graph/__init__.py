"""Causal graphs: their type, formats and adjustment sets. Nothing here fits a model."""
