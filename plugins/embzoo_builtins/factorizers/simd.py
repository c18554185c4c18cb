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
from numba.extending import models, overload, register_model

from embzoo.plugin.kernels import element_pointer, intrinsic

LANES = 16
"""The floats in a cache line. Rows are padded to a multiple of it."""


class Vector(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        self.ir = ir.VectorType(ir.FloatType(), width)
        super().__init__(f"Vector{width}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.ir)


def padded(width: int) -> int:
    return -(-width // LANES) * LANES


def shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def spread(builder: Any, scalar: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, ir.IntType(32)(0))
    return shuffle(builder, single, single, [0] * width)


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    shape = ir.FunctionType(kind, [kind] * len(vectors))
    function = cgutils.get_or_insert_function(
        builder.module, shape, f"llvm.{name}.v{kind.count}f32"
    )
    return builder.call(function, vectors)


@intrinsic
def load(_: Any, array: Any, index: Any, width: Any) -> Any:
    """`width` floats from a flat index. The width must be a constant."""
    vector = Vector(width.literal_value)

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
    vector = Vector(width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return spread(builder, arguments[0], vector.width)

    return vector(types.float32, width), generate


def lanewise(operands: Any, build: Callable[..., Any]) -> Any:
    """An intrinsic's typing and code, for operands of which any may be a scalar."""
    vector = next(operand for operand in operands if isinstance(operand, Vector))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value if value.type == vector.ir else spread(builder, value, vector.width)
            for value in arguments
        ]
        return build(builder, *vectors)

    return vector(*(o if isinstance(o, Vector) else types.float32 for o in operands)), generate


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c."""
    return lanewise((a, b, c), lambda builder, *abc: call_llvm(builder, "fmuladd", *abc))


def _define_operator(symbol: Callable[[Any, Any], Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return lanewise((a, b), lambda builder, x, y: getattr(builder, instruction)(x, y))

    def choose(a, b):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        if isinstance(a, Vector) or isinstance(b, Vector):
            return lambda a, b: apply(a, b)
        return None

    overload(symbol)(choose)


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")
