"""Eight running sums in vector registers, one for each residual that a pass over X serves.

Numba vectorises only along a loop, never across a few variables, so these spell the vectors out.
They use LLVM's portable types, which it lowers to whatever the machine has.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 8


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


@intrinsic
def zeros(typing: Any, dtype: Any) -> Any:
    """Lanes of the given NumPy type, all 0."""
    kind = Lanes(dtype.instance_type)
    return kind(dtype), lambda context, *_: context.get_value_type(kind)(None)


@intrinsic
def lane(typing: Any, sums: Any, index: Any) -> Any:
    """sums[index]."""
    return sums.dtype(sums, index), lambda _, builder, __, given: builder.extract_element(*given)


@intrinsic
def add_scaled(typing: Any, sums: Any, factor: Any, table: Any, row: Any) -> Any:
    """sums + factor table[row], for a C-ordered table of LANES floats a row."""

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        values = _load(context, builder, table, given[2], given[3], given[0].type)
        return builder.fadd(given[0], builder.fmul(_repeat(builder, given[1]), values))

    return sums(sums, factor, table, row), build


@intrinsic
def add_pairs(typing: Any, sums: Any, pair: Any, table: Any, row: Any) -> Any:
    """sums + the dot product of `pair` with each of the LANES pairs in table[row].

    A pair is two 16-bit integers in one of 32 bits. On x86 the products take one instruction.
    """

    def build(context: Any, builder: Any, _: Any, given: Any) -> Any:
        halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
        left = builder.bitcast(_repeat(builder, given[1]), halves)
        right = _load(context, builder, table, given[2], given[3], halves)
        products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
        even, odd = (_select(builder, products, range(first, 2 * LANES, 2)) for first in (0, 1))
        return builder.add(given[0], builder.add(even, odd))

    return sums(sums, pair, table, row), build


def _load(context: Any, builder: Any, kind: Any, table: Any, row: Any, vector: Any) -> Any:
    start = builder.bitcast(
        context.make_array(kind)(context, builder, table).data, vector.as_pointer()
    )
    return builder.load(builder.gep(start, [row]), align=1)


def _repeat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return _select(builder, first, [0] * LANES)


def _select(builder: Any, vector: Any, positions: Any) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.VectorType(ir.IntType(32), LANES)(list(positions))
    )
