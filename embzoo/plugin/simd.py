"""Vectors of float32 for Numba kernels.

Numba keeps no array in registers. A value of this type is an LLVM vector, which the compiler
spreads over as many registers as the processor needs, on any architecture. Arrays must be
contiguous float32, and are addressed by flat index without bounds checks.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.extending import models, overload, register_model

from embzoo.runtime.kernels import element_pointer, intrinsic

__all__ = ["REGISTER", "absolute", "copysign", "fma", "full", "join", "load", "minimum"]
__all__ += ["quarter", "store", "sum_runs", "total"]
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
REGISTER = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
"""The floats in one of this processor's registers."""


class _Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.ir = ir.VectorType(ir.FloatType(), width)
        super().__init__(f"Vector{width}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.ir)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, ir.IntType(32)(0))
    return _shuffle(builder, single, single, [0] * width)


def _call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    shape = ir.FunctionType(kind, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(
        builder.module, shape, f"llvm.{name}.v{kind.count}f32"
    )
    return builder.call(function, vectors)


@intrinsic
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`width` floats from a flat index. The width must be a constant power of two."""
    vector = _Vector(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = element_pointer(context, builder, array, *arguments[:2])
        return builder.load(builder.bitcast(pointer, vector.ir.as_pointer()), align=4)

    return vector(array, types.intp, width), generate


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = element_pointer(context, builder, array, *arguments[:2])
        builder.store(arguments[2], builder.bitcast(pointer, vector.ir.as_pointer()), align=4)

    return types.void(array, types.intp, vector), generate


@intrinsic
def full(_: Any, scalar: Any, width: Any) -> Any:
    """A vector with the same value in each lane."""
    vector = _Vector(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _spread(builder, arguments[0], vector.width)

    return vector(types.float32, width), generate


def _lanewise(operands: Any, build: Callable[..., Any]) -> Any:
    """An intrinsic's typing and code, for operands of which any may be a scalar."""
    vector = next(operand for operand in operands if isinstance(operand, _Vector))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value if value.type == vector.ir else _spread(builder, value, vector.width)
            for value in arguments
        ]
        return build(builder, *vectors)

    return vector(*(o if isinstance(o, _Vector) else types.float32 for o in operands)), generate


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return _lanewise((a, b, c), lambda builder, *abc: _call_llvm(builder, "fmuladd", *abc))


def _define_operator(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _lanewise((a, b), lambda builder, x, y: getattr(builder, instruction)(x, y))

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        if isinstance(a, _Vector) or isinstance(b, _Vector):
            return lambda a, b: apply(a, b)
        return None

    overload(symbol)(choose)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


def _define_function(name: str) -> Callable[..., Any]:
    def unary(_: Any, a: Any) -> Any:
        return _lanewise((a,), lambda builder, x: _call_llvm(builder, name, x))

    def binary(_: Any, a: Any, b: Any) -> Any:
        return _lanewise((a, b), lambda builder, x, y: _call_llvm(builder, name, x, y))

    return intrinsic(unary if name == "fabs" else binary)


absolute, minimum, copysign = map(_define_function, ("fabs", "minnum", "copysign"))


@intrinsic
def join(_: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Four vectors end to end."""

    def generate(context: Any, builder: Any, signature: Any, parts: Any) -> Any:
        pair = list(range(2 * a.width))
        halves = [_shuffle(builder, parts[at], parts[at + 1], pair) for at in (0, 2)]
        return _shuffle(builder, halves[0], halves[1], list(range(4 * a.width)))

    return _Vector(4 * a.width)(a, b, c, d), generate


@intrinsic
def quarter(_: Any, vector: Any, place: Any) -> Any:
    """One of the four parts of a vector. The place must be a constant."""
    width = vector.width // 4
    lanes = [place.literal_value * width + lane for lane in range(width)]

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _shuffle(builder, arguments[0], arguments[0], lanes)

    return _Vector(width)(vector, place), generate


@intrinsic
def sum_runs(_: Any, vector: Any, runs: Any) -> Any:
    """The sum of each of a constant number of equal runs of lanes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        whole = arguments[0]
        parts = [
            _shuffle(builder, whole, whole, list(range(start, start + REGISTER)))
            for start in range(0, vector.width, REGISTER)
        ]
        while len(parts) * REGISTER > runs.literal_value:
            evens, odds = (list(range(first, 2 * REGISTER, 2)) for first in (0, 1))
            parts = [
                builder.fadd(_shuffle(builder, a, b, evens), _shuffle(builder, a, b, odds))
                for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        while len(parts) > 1:
            both = list(range(2 * parts[0].type.count))
            parts = [
                _shuffle(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)
            ]
        return parts[0]

    return _Vector(runs.literal_value)(vector, runs), generate


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of all lanes, in a fixed order."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value,) = arguments
        while (half := value.type.count // 2) > 0:
            low, high = (list(range(start, start + half)) for start in (0, half))
            value = builder.fadd(
                _shuffle(builder, value, value, low), _shuffle(builder, value, value, high)
            )
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(vector), generate
