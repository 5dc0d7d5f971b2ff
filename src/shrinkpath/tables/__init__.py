"""From a raw table to a model. Imports point back along the pipeline:

cells, read, columns, terms, model, fit
"""
