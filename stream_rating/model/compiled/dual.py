"""Numbers that carry their derivatives by the tuned parameters (forward-mode differentiation).

In a kernel a `Dual` is used like a float, so each step of the model is written once and its derivatives follow by the
rules at the foot of this file. It is ten SIMD lanes: the value in lane 0, and a derivative in each of the others.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from stream_rating.model.compiled.jit import OPTIONS, step

LANES = 10
Dual: TypeAlias = float
Rule = Callable[..., Any]

# In two vectors, because LLVM takes one whose length is no power of two apart into scalars.
_PARTS = ir.LiteralStructType([ir.VectorType(ir.DoubleType(), lanes) for lanes in (2, LANES - 2)])
_FIRST = ir.IntType(32)(0)
_INLINE = {**OPTIONS, "forceinline": True}


class _DualType(types.Type):  # type: ignore[misc]
    pass


_DUAL = _DualType("Dual")
register_model(_DualType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _PARTS))


def _primitive(definition: Rule) -> Rule:
    made: Rule = intrinsic(definition)
    return made


def _addresses(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> list[Any]:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [at])
    starts = (first, builder.gep(first, [at.type(_PARTS.elements[0].count)]))
    return [builder.bitcast(start, part.as_pointer()) for start, part in zip(starts, _PARTS.elements, strict=True)]


def _split(builder: Any, number: Any) -> list[Any]:
    return [builder.extract_value(number, part) for part in (0, 1)]


def _join(builder: Any, parts: list[Any], first_lane: Any = None) -> Any:
    head = parts[0] if first_lane is None else builder.insert_element(parts[0], first_lane, _FIRST)
    return builder.insert_value(builder.insert_value(_PARTS(None), head, 0), parts[1], 1)


def _times(builder: Any, number: Any, factor: Any) -> list[Any]:
    def spread(kind: Any) -> Any:
        one_lane = builder.insert_element(kind(None), factor, _FIRST)
        return builder.shuffle_vector(one_lane, one_lane, ir.VectorType(_FIRST.type, kind.count)(None))

    return [builder.fmul(part, spread(part.type)) for part in _split(builder, number)]


@_primitive
def load(_: Any, array: Any, at: Any) -> Any:
    """The dual in `array[at : at + LANES]`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _join(builder, [builder.load(each, align=8) for each in _addresses(context, builder, array, *args)])

    return _DUAL(array, types.intp), build


@_primitive
def store(_: Any, array: Any, at: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        for part, address in zip(_split(builder, args[2]), _addresses(context, builder, array, *args[:2]), strict=True):
            builder.store(part, address, align=8)

    return types.void(array, types.intp, _DUAL), build


@_primitive
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Asks the processor for `array[at]` and what follows it, up to a dual row of a duel, without waiting."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        hint = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, *[word] * 3])
        )
        start = builder.bitcast(_addresses(context, builder, array, *args)[0], byte)
        for offset in (0, 64, 128, 159):
            builder.call(hint, [builder.gep(start, [word(offset)]), word(1), word(3), word(1)])

    return types.void(array, types.intp), build


@_primitive
def constant(_: Any, number: Any) -> Any:
    """A dual whose derivatives are all zero."""
    return _DUAL(types.float64), lambda _, builder, __, args: _join(builder, _split(builder, _PARTS(None)), args[0])


@_primitive
def value(_: Any, number: Any) -> Any:
    """A dual's value, or a float as it is."""
    if number == _DUAL:
        return types.float64(_DUAL), lambda _, builder, __, args: builder.extract_element(
            _split(builder, args[0])[0], _FIRST
        )
    return types.float64(types.float64), lambda _, __, ___, args: args[0]


@_primitive
def rounded(_: Any, number: Any) -> Any:
    """The dual with its derivatives rounded to 32 bits, as they are stored, so that a restart changes no result."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = _split(builder, args[0])
        short = [builder.fptrunc(part, ir.VectorType(ir.FloatType(), part.type.count)) for part in parts]
        return _join(
            builder, list(map(builder.fpext, short, _PARTS.elements)), builder.extract_element(parts[0], _FIRST)
        )

    return _DUAL(_DUAL), build


@_primitive
def _chain(_: Any, result: Any, slope: Any, inner: Any) -> Any:
    """The chain rule: `result`, with `slope` times the derivatives of `inner`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _join(builder, _times(builder, args[2], args[1]), args[0])

    return _DUAL(types.float64, types.float64, _DUAL), build


@_primitive
def _chain_both(_: Any, result: Any, by_a: Any, a: Any, by_b: Any, b: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = map(builder.fadd, _times(builder, args[2], args[1]), _times(builder, args[4], args[3]))
        return _join(builder, list(parts), args[0])

    return _DUAL(types.float64, types.float64, _DUAL, types.float64, _DUAL), build


def _binary(rule: Rule, *operators: Rule) -> None:
    """Teaches numba an operator, from a rule that gives its result and its derivative by each operand."""
    rule = step(rule)

    def choose(a: Any, b: Any) -> Rule | None:
        def both(a: Any, b: Any) -> Any:
            result, by_a, by_b = rule(value(a), value(b))
            return _chain_both(result, by_a, a, by_b, b)

        def left(a: Any, b: Any) -> Any:
            result, by_a, _ = rule(value(a), value(b))
            return _chain(result, by_a, a)

        def right(a: Any, b: Any) -> Any:
            result, _, by_b = rule(value(a), value(b))
            return _chain(result, by_b, b)

        return {(True, True): both, (True, False): left, (False, True): right}.get((a == _DUAL, b == _DUAL))

    for each in operators:
        overload(each, jit_options=_INLINE)(choose)


def _unary(rule: Rule) -> Callable[[Dual], Dual]:
    """A function of a dual or a float, from a rule that gives its result and its derivative."""
    rule = step(rule)

    def of_float(a: Any) -> Any:
        return rule(a)[0]

    def of_dual(a: Any) -> Any:
        result, slope = rule(value(a))
        return _chain(result, slope, a)

    overload(of_float, jit_options=_INLINE, strict=False)(lambda a: of_dual if a == _DUAL else of_float)
    return of_float


_binary(lambda a, b: (a + b, 1.0, 1.0), operator.add, operator.iadd)
_binary(lambda a, b: (a - b, 1.0, -1.0), operator.sub, operator.isub)
_binary(lambda a, b: (a * b, b, a), operator.mul, operator.imul)
_binary(lambda a, b: (a / b, 1 / b, -a / (b * b)), operator.truediv)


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
