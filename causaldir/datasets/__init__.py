"""Simulators and loaders of pairs with a known direction."""
