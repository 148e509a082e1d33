"""SIMD vectors of sixteen floats for kernels, which LLVM maps to the processor's widest registers.

Numba does not vectorise `log` or `exp`, nor keep a tile of a matrix product in registers. These
intrinsics do both. Wherever one takes a vector, a plain number stands for that number in all lanes.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
# With AVX-512 the registers hold 32 vectors. With AVX2 or NEON they hold only 8.
MANY_REGISTERS = "+avx512f" in codegen.get_host_cpu_features()
Vector = Any  # exists only in compiled code
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class _VectorType(types.Type):
    def __init__(self) -> None:
        super().__init__("Vector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


_VECTOR = _VectorType()


def _constant(kind: ir.VectorType, value: float) -> ir.Constant:
    return ir.Constant(kind, [value] * WIDTH)


def _shuffle(builder: Any, vector: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INTEGERS, indices))


def _widen(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_constant(_FLOATS, 0), number, ir.IntType(32)(0))
    return _shuffle(builder, first, [0] * WIDTH)


def _call(builder: Any, name: str, *operands: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, operands)


def _lanewise(emit: Callable[..., Any], *kinds: Any, result: Any = _VECTOR) -> Any:
    """Define an intrinsic whose LLVM code `emit` writes, given its operands as vectors."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *[_widen(context, builder, *pair) for pair in pairs])

    return result(*kinds), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(data, [offset], inbounds=True)


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    """Load WIDTH floats, starting at an offset into the flattened array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (_VECTOR(array, offset), generate) if _is_floats(array) else None


@intrinsic
def broadcast(typing: Any, array: Any, offset: Any) -> Any:
    """Load one float of the flattened array into all lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = builder.load(_address(context, builder, signature, values))
        return _widen(context, builder, number, types.float32)

    return (_VECTOR(array, offset), generate) if _is_floats(array) else None


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Store WIDTH floats, starting at an offset into the flattened array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (types.void(array, offset, _VECTOR), generate) if _is_floats(array) else None


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start loading a cache line that is needed soon."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])

    return types.void(array, offset), generate


@intrinsic
def atomic_increment(typing: Any, counter: Any) -> Any:
    """Add 1 to `counter[0]` and return its old value. Threads share a work queue this way."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(counter)(context, builder, values[0]).data
        return builder.atomic_rmw("add", data, ir.IntType(64)(1), "monotonic")

    return types.int64(counter), generate


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """Return a vector with this number in all lanes."""
    return _lanewise(lambda builder, vector: vector, number)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a · b + c."""
    return _lanewise(lambda builder, *vectors: _call(builder, "fmuladd", *vectors), a, b, c)


@intrinsic
def sqrt(typing: Any, a: Any) -> Any:
    return _lanewise(lambda builder, vector: _call(builder, "sqrt", vector), a)


def _pick(builder: Any, test: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(test, a, b), a, b)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda builder, x, y: _pick(builder, ">", x, y), a, b)


@intrinsic
def where_above(typing: Any, a: Any, threshold: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where a > threshold, and `otherwise` in the rest."""

    def emit(builder: Any, x: Any, y: Any, *choices: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", x, y), *choices)

    return _lanewise(emit, a, threshold, then, otherwise)


@intrinsic
def mask_at_least(typing: Any, a: Any, threshold: Any) -> Any:
    """Return an integer with a bit set for each lane that is not below the threshold."""

    def emit(builder: Any, x: Any, y: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_unordered(">=", x, y), ir.IntType(WIDTH))
        return builder.zext(bits, ir.IntType(64))

    return _lanewise(emit, a, threshold, result=types.int64)


@intrinsic
def masked(typing: Any, bits: Any, vector: Any) -> Any:
    """Zero the lanes whose bit is clear in the low WIDTH bits of an integer."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        flags = builder.trunc(values[0], ir.IntType(WIDTH))
        mask = builder.bitcast(flags, ir.VectorType(ir.IntType(1), WIDTH))
        return builder.select(mask, values[1], _constant(_FLOATS, 0))

    return _VECTOR(bits, _VECTOR), generate


def _fold(builder: Any, vector: Any, merge: Callable[[Any, Any], Any]) -> Any:
    for step in (8, 4, 2, 1):
        vector = merge(vector, _shuffle(builder, vector, [i ^ step for i in range(WIDTH)]))
    return builder.extract_element(vector, ir.IntType(32)(0))


@intrinsic
def reduce_max(typing: Any, a: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        return _fold(builder, vector, lambda x, y: _pick(builder, ">", x, y))

    return _lanewise(emit, a, result=types.float32)


@intrinsic
def reduce_sum(typing: Any, a: Any) -> Any:
    return _lanewise(lambda builder, x: _fold(builder, x, builder.fadd), a, result=types.float32)


def _approximate(
    builder: Any, x: Any, function: Callable[..., Any], span: tuple[float, float], degree: int
) -> Any:
    """Emit a polynomial that follows `function` over `span`, fitted while compiling."""
    fitted = np.polynomial.Chebyshev.interpolate(function, degree, span)
    *lower, highest = map(float, fitted.convert(kind=np.polynomial.Polynomial).coef)
    result = _constant(_FLOATS, highest)
    for coefficient in reversed(lower):
        result = _call(builder, "fmuladd", result, x, _constant(_FLOATS, coefficient))
    return result


@intrinsic
def log2(typing: Any, a: Any) -> Any:
    """Return the base-2 logarithm of positive numbers, to within 4e-6."""

    def emit(builder: Any, vector: Any) -> Any:
        bits, shift = builder.bitcast(vector, _INTEGERS), _constant(_INTEGERS, 23)
        root_half = _constant(_INTEGERS, int(np.float32(0.5**0.5).view(np.int32)))
        exponent = builder.ashr(builder.sub(bits, root_half), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _FLOATS)
        excess = builder.fsub(mantissa, _constant(_FLOATS, 1.0))
        rest = _approximate(builder, excess, lambda x: np.log2(1 + x), (-0.293, 0.415), 6)
        return builder.fadd(builder.sitofp(exponent, _FLOATS), rest)

    return _lanewise(emit, a)


@intrinsic
def exp2(typing: Any, a: Any) -> Any:
    """Return 2**a to a relative 1e-6. `a` is clipped to ±60, so products stay normal floats."""

    def emit(builder: Any, vector: Any) -> Any:
        vector = _pick(builder, ">", vector, _constant(_FLOATS, -60.0))
        vector = _pick(builder, "<", vector, _constant(_FLOATS, 60.0))
        whole = _call(builder, "rint", vector)
        rest = _approximate(builder, builder.fsub(vector, whole), np.exp2, (-0.5, 0.5), 5)
        exponent = builder.shl(builder.fptosi(whole, _INTEGERS), _constant(_INTEGERS, 23))
        return builder.bitcast(builder.add(builder.bitcast(rest, _INTEGERS), exponent), _FLOATS)

    return _lanewise(emit, a)


@intrinsic
def arcsine(typing: Any, a: Any) -> Any:
    """Return the arcsine of numbers from 0 to 0.5, to a relative 1e-6."""

    def emit(builder: Any, vector: Any) -> Any:
        square = builder.fmul(vector, vector)
        ratio = _approximate(builder, square, lambda x: np.arcsin(x**0.5) / x**0.5, (0, 0.25), 4)
        return builder.fmul(vector, ratio)

    return _lanewise(emit, a)


def _overload_operator(operation: Any, instruction: str) -> None:
    """Make a Python operator work on vectors in compiled code."""

    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y), a, b)

    @overload(operation, jit_options={"forceinline": True, "no_cpython_wrapper": True})
    def _(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if _VECTOR in (a, b) else None


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")


def padded(size: int, multiple: int = WIDTH) -> int:
    """Round `size` up to a multiple."""
    return -(-size // multiple) * multiple


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """Return a float32 matrix that starts on a cache line, so that no vector load straddles two."""
    spare = np.zeros(rows * width + WIDTH, np.float32)
    skip = -spare.ctypes.data // 4 % WIDTH
    return spare[skip : skip + rows * width].reshape(rows, width)
