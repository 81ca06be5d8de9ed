"""The abstention rules, which test whether evidence is sufficient for a direction."""
