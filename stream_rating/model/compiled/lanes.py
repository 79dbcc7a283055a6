"""SIMD arithmetic on vectors with one number for each of a dual's derivatives, for the tuner.

Such a vector is held as a dual whose value is unused, so it can be added and scaled as duals are.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from stream_rating.model.compiled.dual import DUAL, VECTORS, addresses, join, primitive, scaled, vectors_of

_WIDE = [ir.VectorType(ir.DoubleType(), each.count) for each in VECTORS]
_SHORT = [ir.VectorType(ir.IntType(16), each.count) for each in VECTORS]
_ROUNDER = 1.5 * 2**23  # adding it and taking it away again rounds a 32-bit float to a whole number


def _kinds(array: Any) -> list[Any]:
    return _SHORT if array.dtype == types.int16 else _WIDE


@primitive
def load_lanes(_: Any, array: Any, at: Any) -> Any:
    """The vector in `array[at : at + DERIVATIVES]`, which holds 64-bit floats or 16-bit integers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = addresses(context, builder, array, args[0], args[1], kinds := _kinds(array))
        convert = builder.sitofp if kinds is _SHORT else builder.fptrunc
        return join(
            builder, ir.DoubleType()(0), map(convert, [builder.load(each, align=2) for each in places], VECTORS)
        )

    return DUAL(array, types.intp), build


@primitive
def store_lanes(_: Any, array: Any, at: Any, number: Any) -> Any:
    """Writes a vector, or a dual's derivatives, to `array[at : at + DERIVATIVES]`. Integers are rounded."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        places = addresses(context, builder, array, args[0], args[1], kinds := _kinds(array))
        for vector, kind, place in zip(vectors_of(builder, args[2]), kinds, places, strict=True):
            if kinds is _SHORT:
                rounder = vector.type([_ROUNDER] * kind.count)
                builder.store(
                    builder.fptosi(builder.fsub(builder.fadd(vector, rounder), rounder), kind), place, align=2
                )
            else:
                builder.store(builder.fpext(vector, kind), place, align=8)

    return types.void(array, types.intp, DUAL), build


def _wide_places(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """Pairs of pointers into the two arrays that `assign` and `add` take."""
    ours = addresses(context, builder, signature.args[0], args[0], args[1], _WIDE)
    theirs = addresses(context, builder, signature.args[2], args[2], args[3], _WIDE)
    return zip(ours, theirs, strict=True)


@primitive
def assign(_: Any, array: Any, at: Any, other: Any, start: Any, factor: Any) -> Any:
    """`array[at:] = factor * other[start:]`, over DERIVATIVES places and in 64 bits."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for target, source in _wide_places(context, builder, signature, args):
            builder.store(scaled(builder, builder.load(source, align=8), args[4]), target, align=8)

    return types.void(array, types.intp, other, types.intp, types.float64), build


@primitive
def add(_: Any, array: Any, at: Any, other: Any, start: Any, factor: Any) -> Any:
    """`array[at:] += factor * other[start:]`, over DERIVATIVES places and in 64 bits."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for target, source in _wide_places(context, builder, signature, args):
            added = scaled(builder, builder.load(source, align=8), args[4])
            builder.store(builder.fadd(builder.load(target, align=8), added), target, align=8)

    return types.void(array, types.intp, other, types.intp, types.float64), build


@primitive
def is_finite(_: Any, number: Any) -> Any:
    """Whether a dual's value and all its derivatives are finite."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.extract_value(args[0], 0)
        finite = builder.fcmp_ordered("==", builder.fsub(first, first), first.type(0))
        for vector in vectors_of(builder, args[0]):
            by_lane = builder.fcmp_ordered("==", builder.fsub(vector, vector), vector.type(None))
            bits = builder.bitcast(by_lane, ir.IntType(vector.type.count))
            finite = builder.and_(finite, builder.icmp_unsigned("==", bits, bits.type(-1)))
        return finite

    return types.boolean(DUAL), build


@primitive
def dot(_: Any, ours: Any, theirs: Any) -> Any:
    """The sum of two vectors' products, lane by lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide, narrow = map(builder.fmul, vectors_of(builder, args[0]), vectors_of(builder, args[1]))
        total = narrow
        for lanes in (range(4), range(4, 8)):
            half = builder.shuffle_vector(wide, wide, ir.VectorType(ir.IntType(32), 4)(list(lanes)))
            total = builder.fadd(total, half)
        a, b, c, d = (builder.extract_element(total, ir.IntType(32)(lane)) for lane in range(4))
        return builder.fpext(builder.fadd(builder.fadd(a, b), builder.fadd(c, d)), ir.DoubleType())

    return types.float64(DUAL, DUAL), build


def _lane_by_lane(operation: Callable[[Any, Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(vectors_of(builder, args[0]), vectors_of(builder, args[1]), strict=True)
        return join(builder, ir.DoubleType()(0), [operation(builder, a, b) for a, b in pairs])

    return primitive(lambda _, a, b: (DUAL(DUAL, DUAL), build))


product = _lane_by_lane(lambda builder, a, b: builder.fmul(a, b))
quotient = _lane_by_lane(lambda builder, a, b: builder.fdiv(a, b))
least = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
most = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
