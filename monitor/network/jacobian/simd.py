"""A row of LANES numbers as one value in compiled code: numba does not find the vector instructions itself.

`get` and `put` take a work array of LANES columns, or a plain vector, whose rows are then plain numbers. So a
kernel is written once for both. Rows can be added, subtracted and multiplied, and a number may multiply one.
"""

import operator
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class _RowType(numba.types.Type):  # type: ignore[misc]
    pass


_ROW = _RowType("row of lanes")


@register_model(_RowType)
class _RowModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


def _row_of(work: Any) -> Any:
    return _ROW if work.ndim == 2 else numba.float64


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """Of a row, and its type."""
    work = signature.args[0]
    kind = context.get_value_type(_row_of(work))
    data = context.make_array(work)(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, kind.as_pointer()), [arguments[1]]), kind


@intrinsic  # type: ignore[untyped-decorator]
def get(_: Any, work: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, kind = _address(context, builder, signature, arguments)
        return builder.load(address, align=8, typ=kind)

    return _row_of(work)(work, numba.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def put(_: Any, work: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments)[0], align=8)

    return numba.void(work, numba.intp, _row_of(work)), generate


@intrinsic  # type: ignore[untyped-decorator]
def zero(_: Any, work: Any) -> Any:
    """A row of zeros, for this array."""
    return _row_of(work)(work), lambda context, *_: context.get_value_type(_row_of(work))(None)


@intrinsic  # type: ignore[untyped-decorator]
def total(_: Any, row: Any) -> Any:
    """The sum of a row's lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rest, half = arguments[0], LANES
        while half := half // 2:
            places = ir.VectorType(ir.IntType(32), half)
            lower, upper = (places(list(range(first, first + half))) for first in (0, half))
            rest = builder.fadd(*(builder.shuffle_vector(rest, rest, part) for part in (lower, upper)))
        return builder.extract_element(rest, ir.IntType(32)(0))

    return numba.float64(_ROW), generate


def _define(function: Any, instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = arguments
        if signature.args[0] != _ROW:
            left = _VECTOR(ir.Undefined)
            for lane in range(LANES):
                left = builder.insert_element(left, arguments[0], ir.IntType(32)(lane))
        return getattr(builder, instruction)(left, right, flags=["contract"])

    type_callable(function)(lambda _: lambda left, right: _ROW if right == _ROW else None)
    for left in (_ROW, numba.float64):
        lower_builtin(function, left, _ROW)(generate)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
