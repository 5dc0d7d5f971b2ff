"""The inner loops of the posterior's samplers, and of their diagnostics."""
