"""Float32 vector algebra and counter-based random numbers for the kernels.

Numba types a float literal as float64, so these functions narrow their scalar arguments to keep vectors in float32.
"""

import math
from typing import Any

from numpy import float32, uint32

from .backend import device_function

type Vector = tuple[Any, Any, Any]
type Scalar = Any

ZERO = float32(0)
ONE = float32(1)
PI = float32(math.pi)


@device_function
def make_vector(x: Scalar, y: Scalar, z: Scalar) -> Vector:
    return float32(x), float32(y), float32(z)


@device_function
def get_xyz(values: Any) -> Vector:
    return values[0], values[1], values[2]


@device_function
def append_w(a: Vector, w: Scalar) -> tuple[Any, Any, Any, Any]:
    return a[0], a[1], a[2], float32(w)


@device_function
def add(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@device_function
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@device_function
def multiply(a: Vector, b: Vector) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@device_function
def scale(a: Vector, factor: Scalar) -> Vector:
    narrowed = float32(factor)
    return a[0] * narrowed, a[1] * narrowed, a[2] * narrowed


@device_function
def add_scaled(a: Vector, b: Vector, factor: Scalar) -> Vector:
    return add(a, scale(b, factor))


@device_function
def lerp(a: Vector, b: Vector, fraction: Scalar) -> Vector:
    return add_scaled(a, subtract(b, a), fraction)


@device_function
def dot(a: Any, b: Any) -> Scalar:
    """Return the inner product of the first three components."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@device_function
def cross(a: Any, b: Any) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@device_function
def normalize(a: Vector) -> Vector:
    return scale(a, ONE / math.sqrt(dot(a, a) + float32(1e-30)))


@device_function
def reflect(direction: Vector, normal: Vector) -> Vector:
    return add_scaled(direction, normal, float32(-2) * dot(direction, normal))


@device_function
def clamp(value: Scalar, low: Scalar, high: Scalar) -> Scalar:
    return min(max(float32(value), float32(low)), float32(high))


@device_function
def get_fraction(value: Scalar) -> Scalar:
    narrowed = float32(value)
    return narrowed - float32(math.floor(narrowed))


@device_function
def exponentiate(value: Scalar) -> Scalar:
    return math.exp(float32(value))


@device_function
def hash_integer(value: Scalar) -> Scalar:
    """Return a uint32 from two xorshift-multiply rounds on the low 32 bits of `value`."""
    bits = uint32(value)
    bits = uint32(uint32(bits ^ (bits >> uint32(16))) * uint32(0x7FEB352D))
    bits = uint32(uint32(bits ^ (bits >> uint32(15))) * uint32(0x846CA68B))
    return uint32(bits ^ (bits >> uint32(16)))


@device_function
def derive_seed(seed: Scalar, index: Scalar) -> Scalar:
    return hash_integer(uint32(seed) + uint32(index + 1) * uint32(0x9E3779B9))


@device_function
def sample_uniform(seed: Scalar, index: Scalar) -> Scalar:
    """Return number `index` of the sequence `seed`, in [0, 1)."""
    return float32(uint32(derive_seed(seed, index) >> uint32(8))) * float32(1 / 16777216)


@device_function
def sample_sphere(seed: Scalar) -> Vector:
    """Return a uniformly distributed unit vector."""
    z = float32(2) * sample_uniform(seed, 0) - ONE
    angle = float32(2) * PI * sample_uniform(seed, 1)
    radius = math.sqrt(max(ONE - z * z, ZERO))
    return make_vector(radius * math.cos(angle), radius * math.sin(angle), z)
