"""From a raw table to a model: reading, what each column means, the encoding and the model file."""
