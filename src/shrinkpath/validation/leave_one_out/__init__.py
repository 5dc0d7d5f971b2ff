"""Leave-one-out error from the fit to all rows, without n refits."""
