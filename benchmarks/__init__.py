"""Timings of shrinkpath beside its peers, at equal accuracy."""
