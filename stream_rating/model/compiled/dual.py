"""Numbers that carry their derivatives by the tuned parameters (forward-mode differentiation).

In a kernel a `Dual` is used like a float, so each step of the model is written once and its derivatives follow by the
rules at the foot of this file. It is a 64-bit value and twelve 32-bit derivatives, which are added with SIMD
instructions. In an array of 64-bit floats it takes LANES places: the value, and then the derivatives two to a place.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, overload, register_model, type_callable
from numpy.typing import NDArray

from stream_rating.model.compiled.jit import INLINED, step

DERIVATIVES = 12
LANES = 1 + DERIVATIVES // 2
Dual: TypeAlias = float
Rule = Callable[..., Any]

# In two vectors, because LLVM takes one whose length is no power of two apart into scalars.
VECTORS = [ir.VectorType(ir.FloatType(), lanes) for lanes in (8, DERIVATIVES - 8)]
_PARTS = ir.LiteralStructType([ir.DoubleType(), *VECTORS])
_FIRST, _ONE = ir.IntType(32)(0), ir.DoubleType()(1)
_CACHE_LINE = 64
_NEGLIGIBLE = 2.0**-60


class _DualType(types.Type):  # type: ignore[misc]
    pass


DUAL = _DualType("Dual")
register_model(_DualType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _PARTS))


def primitive(definition: Rule) -> Rule:
    made: Rule = intrinsic(definition)
    return made


def derivatives_of(duals: NDArray[Any]) -> NDArray[Any]:
    """For numpy: a view of the derivatives of the duals that lie along an array's last axis."""
    return duals[..., 1:].view(np.float32)


def addresses(context: Any, builder: Any, array_type: Any, array: Any, at: Any, parts: Any = _PARTS.elements) -> Any:
    """Pointers to these parts, which lie one after another from `array[at]`."""
    address, found = builder.gep(context.make_array(array_type)(context, builder, array).data, [at]), []
    for part in parts:
        found.append(address := builder.bitcast(address, part.as_pointer()))
        address = builder.gep(address, [at.type(1)])
    return found


def vectors_of(builder: Any, number: Any) -> list[Any]:
    return [builder.extract_value(number, part) for part in (1, 2)]


def join(builder: Any, first: Any, vectors: Any) -> Any:
    number = _PARTS(None)
    for at, part in enumerate((first, *vectors)):
        number = builder.insert_value(number, part, at)
    return number


def scaled(builder: Any, vector: Any, factor: Any) -> Any:
    factor = factor if factor.type == vector.type.element else builder.fptrunc(factor, vector.type.element)
    one_lane = builder.insert_element(vector.type(None), factor, _FIRST)
    spread = builder.shuffle_vector(one_lane, one_lane, ir.VectorType(_FIRST.type, vector.type.count)(None))
    return builder.fmul(vector, spread)


def _times(builder: Any, number: Any, factor: Any) -> list[Any]:
    return [scaled(builder, vector, factor) for vector in vectors_of(builder, number)]


@primitive
def load(_: Any, array: Any, at: Any) -> Any:
    """The dual in `array[at : at + LANES]`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first, *vectors = (builder.load(each, align=8) for each in addresses(context, builder, array, *args))
        return join(builder, first, vectors)

    return DUAL(array, types.intp), build


@primitive
def store(_: Any, array: Any, at: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for part, address in enumerate(addresses(context, builder, array, *args[:2])):
            builder.store(builder.extract_value(args[2], part), address, align=8)

    return types.void(array, types.intp, DUAL), build


@primitive
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Asks the processor for all of `array[at]`, without waiting."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, *[word] * 3])
        )
        start = builder.bitcast(addresses(context, builder, array, *args)[0], byte)
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        offsets = list(range(0, size, _CACHE_LINE))
        if size > 8:  # a record may straddle one more line
            offsets.append(size - 1)
        for offset in offsets:
            builder.call(hint, [builder.gep(start, [word(offset)]), word(1), word(3), word(1)])

    return types.void(array, types.intp), build


@primitive
def constant(_: Any, number: Any) -> Any:
    """A dual whose derivatives are all zero."""
    return DUAL(types.float64), lambda _, builder, __, args: builder.insert_value(_PARTS(None), args[0], 0)


@primitive
def value(_: Any, number: Any) -> Any:
    """A dual's value, or a float as it is."""
    if number == DUAL:
        return types.float64(DUAL), lambda _, builder, __, args: builder.extract_value(args[0], 0)
    return types.float64(types.float64), lambda _, __, ___, args: args[0]


@primitive
def flushed(_: Any, number: Any) -> Any:
    """The dual with its negligible derivatives set to zero. Left to fade, they would become subnormal, which is slow."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def flush(vector: Any) -> Any:
            above = builder.fcmp_ordered(">", vector, vector.type([_NEGLIGIBLE] * vector.type.count))
            below = builder.fcmp_ordered("<", vector, vector.type([-_NEGLIGIBLE] * vector.type.count))
            return builder.select(builder.or_(above, below), vector, vector.type(None))

        return join(builder, builder.extract_value(args[0], 0), map(flush, vectors_of(builder, args[0])))

    return DUAL(DUAL), build


@primitive
def _chain(_: Any, result: Any, slope: Any, inner: Any) -> Any:
    """The chain rule: `result`, with `slope` times the derivatives of `inner`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return join(builder, args[0], _times(builder, args[2], args[1]))

    return DUAL(types.float64, types.float64, DUAL), build


def _binary(rule: Rule, *operators: Rule) -> None:
    """Teaches numba an operator, from a rule that gives its result and its derivative by each operand."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        operands = list(zip(args, signature.args, strict=True))
        values = (
            builder.extract_value(each, 0) if kind == DUAL else context.cast(builder, each, kind, types.float64)
            for each, kind in operands
        )
        result, *slopes = rule(builder, *values)
        parts = [_times(builder, each, by) for (each, kind), by in zip(operands, slopes, strict=True) if kind == DUAL]
        return join(builder, result, parts[0] if len(parts) == 1 else map(builder.fadd, *parts))

    for each in operators:
        type_callable(each)(lambda _: lambda a, b: DUAL if DUAL in (a, b) else None)
        for kinds in ((DUAL, DUAL), (DUAL, types.Number), (types.Number, DUAL)):
            lower_builtin(each, *kinds)(build)


def _unary(rule: Rule) -> Callable[[Dual], Dual]:
    """A function of a dual or a float, from a rule that gives its result and its derivative."""
    rule = step(rule)

    def of_float(a: Any) -> Any:
        return rule(a)[0]

    def of_dual(a: Any) -> Any:
        result, slope = rule(value(a))
        return _chain(result, slope, a)

    overload(of_float, jit_options=INLINED, strict=False)(lambda a: of_dual if a == DUAL else of_float)
    return of_float


_binary(lambda do, a, b: (do.fadd(a, b), _ONE, _ONE), operator.add, operator.iadd)
_binary(lambda do, a, b: (do.fsub(a, b), _ONE, do.fneg(_ONE)), operator.sub, operator.isub)
_binary(lambda do, a, b: (do.fmul(a, b), b, a), operator.mul, operator.imul)
_binary(lambda do, a, b: (do.fdiv(a, b), do.fdiv(_ONE, b), do.fdiv(do.fneg(a), do.fmul(b, b))), operator.truediv)


@_unary
def exp(a: float) -> tuple[float, float]:
    result = math.exp(a)
    return result, result


@_unary
def inverse_root(a: float) -> tuple[float, float]:
    result = 1 / math.sqrt(a)
    return result, -0.5 * result * result * result


@_unary
def logistic(a: float) -> tuple[float, float]:
    result = 1 / (1 + math.exp(-a))
    return result, result * (1 - result)
