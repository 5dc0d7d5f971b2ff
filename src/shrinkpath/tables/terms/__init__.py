"""From columns to the terms of a design matrix."""
