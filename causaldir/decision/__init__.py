"""From evidence to a verdict: identifiability, abstention rules, order and multiplicity."""
