"""The search for the direct links among many columns, and for their directions."""
