"""A vector of `WIDTH` floats that a kernel handles like one number.

The counting recurrences run for many values of x at once. Written as loops over arrays they keep
their state in memory and are slow to compile. As LLVM vectors they stay in registers, and LLVM
splits them to fit the processor, be it AVX-512, AVX2 or NEON.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

from simstudy.core.jit import kernel

WIDTH = 32

_FLOATS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
# Kernels call these without their first argument, which a type checker cannot know.
_instruction: Callable[[Any], Any] = intrinsic


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """The arguments of a call as vectors, a plain number being repeated in every lane."""
    vectors = []
    for value, kind in zip(values, signature.args):
        if kind != _LANES:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))
        vectors.append(value)
    return vectors


def _lanewise(emit: Callable[..., Any]) -> Any:
    """Make a kernel function of two lanes or numbers from the LLVM instructions `emit` writes."""

    @intrinsic
    def function(_: Any, left: Any, right: Any) -> Any:
        return _LANES(left, right), lambda *call: emit(call[1], *_vectors(*call))

    return function


def _define_operator(symbols: tuple[Any, ...], instruction: str) -> None:
    apply = _lanewise(
        lambda builder, *both: getattr(builder, instruction)(*both, flags=["contract"])
    )
    for symbol in symbols:
        overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if _LANES in (a, b) else None)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv,), "fdiv")


def _call(builder: Any, name: str, *vectors: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, vectors)


@_lanewise
def copysign(builder: Any, size: Any, signed: Any) -> Any:
    """As `math.copysign`."""
    return _call(builder, "copysign", size, signed)


@_lanewise
def off_zero(builder: Any, value: Any, least: Any) -> Any:
    """Move the values that are within `least` of zero out to that distance."""
    size = _call(builder, "fabs", value)
    size = builder.select(builder.fcmp_ordered(">", size, least), size, least)
    return _call(builder, "copysign", size, value)


@_instruction
def split_exponent(_: Any, value: Any) -> Any:
    """|value| as a mantissa in [1, 2) and a power of two."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(_call(builder, "fabs", *arguments), _BITS)
        fraction = builder.and_(bits, _BITS((1 << _MANTISSA_BITS) - 1))
        mantissa = builder.or_(fraction, _BITS(_EXPONENT_BIAS << _MANTISSA_BITS))
        biased = builder.lshr(bits, _BITS(_MANTISSA_BITS))
        # AVX2 converts 32-bit integers to floats, but not 64-bit ones.
        narrow = builder.trunc(biased, ir.VectorType(ir.IntType(32), WIDTH))
        power = builder.fsub(builder.sitofp(narrow, _FLOATS), _FLOATS(float(_EXPONENT_BIAS)))
        parts = builder.bitcast(mantissa, _FLOATS), power
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_LANES, 2)(value), emit


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [arguments[1]])


@_instruction
def load(_: Any, rows: Any, row: Any) -> Any:
    """One row of a contiguous float array with `WIDTH` columns."""
    return _LANES(rows, types.intp), lambda *call: call[1].load(_address(*call), align=8)


@_instruction
def store(_: Any, rows: Any, row: Any, value: Any) -> Any:
    """Overwrite one row of a contiguous float array with `WIDTH` columns."""

    def emit(*call: Any) -> None:
        call[1].store(call[3][2], _address(*call), align=8)

    return types.void(rows, types.intp, _LANES), emit


@kernel
def zero_rows(count: int) -> np.ndarray:
    """Rows for `load` and `store` that start on a cache line, so that no vector straddles two."""
    memory = np.zeros(count * WIDTH + 8)
    first = -(np.int64(memory.ctypes.data) // 8) % 8
    return memory[first : first + count * WIDTH].reshape(count, WIDTH)
