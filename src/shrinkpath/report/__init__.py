"""Figures and HTML pages. Imported only when something is drawn."""
