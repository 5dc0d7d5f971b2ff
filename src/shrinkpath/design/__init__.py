"""The data behind one interface, so that no solver asks how X is stored."""

from .base import Block, Columns, Design, Scaling
from .dense import DenseDesign
from .moments import Moments
from .sparse import SparseDesign

__all__ = ["Block", "Columns", "DenseDesign", "Design", "Moments", "Scaling", "SparseDesign"]
