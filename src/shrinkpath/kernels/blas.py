"""BLAS and LAPACK from inside kernels, in place on the leading block of a C-ordered array.

Fortran reads such an array as its transpose, so our upper triangle is its lower one.
"""

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address
from numpy import ndarray

from .compile import kernel

_LOWER, _RIGHT, _PLAIN, _TRANSPOSED = b"LRNT"


def _routine(library: str, name: str, arguments: int) -> types.ExternalFunction:
    # Cached code can't hold an address, which changes between processes, but can hold a name.
    symbol = f"shrinkpath_{name}"
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(symbol, types.void(*[types.uintp] * arguments))


_dpotrf = _routine("lapack", "dpotrf", 5)
_dsyrk = _routine("blas", "dsyrk", 10)
_dtrsm = _routine("blas", "dtrsm", 11)

# Fortran takes every argument by address, so letters and sizes go in constant or scratch arrays.
_LETTERS = np.array([_LOWER, _RIGHT, _PLAIN, _TRANSPOSED], dtype=np.uint8)
_ONE = np.ones(1)


@kernel
def factorise(matrix: ndarray, size: int) -> bool:
    """Overwrite the upper triangle with U, where U'U = matrix. False if not positive definite."""
    sizes = np.empty(3, np.int32)
    sizes[0], sizes[1] = size, matrix.shape[1]
    at = sizes.ctypes.data
    _dpotrf(_LETTERS.ctypes.data, at, matrix.ctypes.data, at + 4, at + 8)
    return sizes[2] == 0


@kernel
def solve_columns(upper: ndarray, size: int, count: int) -> int:
    """Overwrite B, the `count` columns right of the triangle U, with the solution of U'X = B."""
    sizes = np.empty(3, np.int32)
    sizes[0], sizes[1], sizes[2] = count, size, upper.shape[1]
    at, letter, start = sizes.ctypes.data, _LETTERS.ctypes.data, upper.ctypes.data
    one, beside = _ONE.ctypes.data, start + 8 * size
    _dtrsm(
        letter + 1, letter, letter + 3, letter + 2, at, at + 4, one, start, at + 8, beside, at + 8
    )
    return sizes[0]  # reading it keeps the array alive through the call


@kernel
def add_scatter(rows: ndarray, count: int, total: ndarray) -> int:
    """Add R'R to the upper triangle of `total`, where R is the first `count` of `rows`."""
    sizes = np.empty(2, np.int32)
    sizes[0], sizes[1] = rows.shape[1], count
    at, letter, one = sizes.ctypes.data, _LETTERS.ctypes.data, _ONE.ctypes.data
    _dsyrk(letter, letter + 2, at, at + 4, one, rows.ctypes.data, at, one, total.ctypes.data, at)
    return sizes[0]  # reading it keeps the array alive through the call
