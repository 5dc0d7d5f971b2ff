"""Figures, pages and terminal text, from plain values. It knows nothing of how they were found."""
