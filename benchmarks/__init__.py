"""Timings of shrinkpath beside its peers, at equal accuracy."""

import os

# Before NumPy loads, so that BLAS picks its own kernels here and in every solver's process.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
