"""The likelihood ratio of two location-scale models."""
