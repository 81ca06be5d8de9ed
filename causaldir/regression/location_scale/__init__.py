"""The location-scale regression: a smooth location, a smooth scale and noise of free form."""
