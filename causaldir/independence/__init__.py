"""Tests of dependence between two variables: marginal, conditional, lagged and deterministic."""
