"""Splitting rows into training and test sets."""
