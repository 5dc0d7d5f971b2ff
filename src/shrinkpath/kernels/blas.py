"""BLAS and LAPACK from inside kernels, in place on the leading block of a C-ordered array.

Fortran reads such an array as its transpose, so our upper triangle is its lower one.
"""

from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.core.cgutils import alloca_once_value
from numba.extending import get_cython_function_address, intrinsic
from numpy import ndarray

from .compile import step


def _routine(library: str, name: str, arguments: int) -> types.ExternalFunction:
    # Cached code can't hold an address, which changes between processes, but can hold a name.
    symbol = f"shrinkpath_{name}"
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(symbol, types.void(*[types.uintp] * arguments))


_dtrsm = _routine("blas", "dtrsm", 11)
_dpotrf = _routine("lapack", "dpotrf", 5)
_dsyrk = _routine("blas", "dsyrk", 10)
_dgemv = _routine("blas", "dgemv", 11)
_ssyrk = _routine("blas", "ssyrk", 10)

_LOWER, _PLAIN, _TRANSPOSED = (np.uint8(ord(letter)) for letter in "LNT")


def _copy_to_stack(context: Any, builder: Any, _: Any, given: Any) -> Any:
    slot = alloca_once_value(builder, given[0])
    return builder.ptrtoint(slot, context.get_value_type(types.uintp))


@intrinsic
def _address(typing: Any, value: Any) -> Any:
    """The address of a copy on the stack: Fortran takes every argument by address."""
    return types.uintp(value), _copy_to_stack


@intrinsic
def _integer(typing: Any, value: Any) -> Any:
    """The same for a count, whether SciPy's BLAS reads 32 bits or 64.

    Numba's platforms are little-endian, so the first half of a 64-bit count is that count too.
    """
    return types.uintp(types.int64), _copy_to_stack


@intrinsic
def _integer_at(typing: Any, address: Any) -> Any:
    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        return builder.load(
            builder.inttoptr(given[0], context.get_value_type(types.int64).as_pointer())
        )

    return types.int64(address), build


@step
def factorise(matrix: ndarray, size: int) -> bool:
    """Overwrite the upper triangle with U, where U'U = matrix. False if not positive definite."""
    order, stride = _integer(size), _integer(matrix.shape[1])
    status = _integer(0)
    _dpotrf(_address(_LOWER), order, matrix.ctypes.data, stride, status)
    return _integer_at(status) == 0


@step
def add_products(
    matrix: ndarray, by_row: bool, first: int, count: int, sign: float, keep: float, out: ndarray
) -> None:
    """From out[first, first] on, set the upper triangle to keep × itself + sign × R R'.

    R is `count` rows of `matrix` from `first` on; or if not `by_row`, the transpose of those.
    """
    width = _integer(matrix.shape[1])
    side, depth = (_integer(count), width) if by_row else (width, _integer(count))
    shape = _address(_LOWER), _address(_TRANSPOSED if by_row else _PLAIN), side, depth
    source, target = matrix[first].ctypes.data, out[first, first:].ctypes.data
    stride = _integer(len(out))
    if matrix.itemsize == 4:
        scale, kept = _address(np.float32(sign)), _address(np.float32(keep))
        _ssyrk(*shape, scale, source, width, kept, target, stride)
    else:
        _dsyrk(*shape, _address(sign), source, width, _address(keep), target, stride)


@step
def add_image(
    rows: ndarray, vector: ndarray, multiple: float, keep: float, out: ndarray, combine: bool
) -> None:
    """Set `out` to keep × itself + multiple × rows @ vector, or vector @ rows if `combine`."""
    if rows.size:
        width, count = _integer(rows.shape[1]), _integer(rows.shape[0])
        form, kept = _address(_PLAIN if combine else _TRANSPOSED), _address(keep)
        a, x, y, unit = rows.ctypes.data, vector.ctypes.data, out.ctypes.data, _integer(1)
        _dgemv(form, width, count, _address(multiple), a, width, x, unit, kept, y, unit)


@step
def multiply(rows: ndarray, vector: ndarray, out: ndarray, combine: bool) -> None:
    """Set `out` to each row's product with the vector; or if `combine`, add vector @ rows to it."""
    add_image(rows, vector, 1.0, 1.0 if combine else 0.0, out, combine)


@step
def whiten(upper: ndarray, rows: ndarray, count: int) -> None:
    """Overwrite each of the first `count` rows r with the solution of U'z = r."""
    size, depth, one = _integer(len(upper)), _integer(count), _address(1.0)
    low, plain, source = _address(_LOWER), _address(_PLAIN), upper.ctypes.data  # L is also "left"
    _dtrsm(low, low, plain, plain, size, depth, one, source, size, rows.ctypes.data, size)
