"""The overfitting study that `shrinkpath study` runs."""
