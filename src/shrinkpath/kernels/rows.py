"""Products with chosen rows of a matrix. One type serves both forms, so callers compile once."""

from typing import NamedTuple

from numpy import ndarray, uintp

from .compile import step


class Matrix(NamedTuple):
    """CSR form. If `indices` is empty, every entry is stored."""

    data: ndarray
    indices: ndarray
    indptr: ndarray


@step
def dots(Z: Matrix, rows: ndarray, vector: ndarray, out: ndarray) -> None:
    """out[a] = Z[rows[a]] @ vector."""
    data, indices, indptr = Z
    if indices.size:
        for a in range(rows.size):
            total = 0.0
            for k in range(indptr[rows[a]], indptr[rows[a] + uintp(1)]):
                total += data[k] * vector[indices[k]]
            out[a] = total
        return
    for first in range(0, rows.size, 4):  # four rows share each read of the vector
        last = rows.size - 1
        a, b, c, d = first, min(first + 1, last), min(first + 2, last), min(first + 3, last)
        i, k, m, n = indptr[rows[a]], indptr[rows[b]], indptr[rows[c]], indptr[rows[d]]
        s = t = u = v = 0.0
        for j in range(uintp(vector.size)):
            s, t = s + data[i + j] * vector[j], t + data[k + j] * vector[j]
            u, v = u + data[m + j] * vector[j], v + data[n + j] * vector[j]
        out[a], out[b], out[c], out[d] = s, t, u, v


@step
def add_row(Z: Matrix, row: int, factor: float, out: ndarray) -> None:
    """out += factor Z[row]."""
    data, indices, indptr = Z
    first = indptr[row]
    if indices.size:
        for k in range(first, indptr[uintp(row) + uintp(1)]):
            out[indices[k]] += factor * data[k]
    else:
        for j in range(uintp(out.size)):
            out[j] += factor * data[first + j]
