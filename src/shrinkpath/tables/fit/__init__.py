"""The procedure that turns a table into a model."""
