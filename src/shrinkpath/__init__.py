"""Regularised linear models: fast paths, honest errors and credible intervals."""
