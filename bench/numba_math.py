"""Elementary functions and random streams that LLVM can vectorize, as NumPy's stop it where Numba has no SVML."""

from collections.abc import Callable
from typing import Any

import numpy as np
from instances import Floats
from numba import int32, int64, njit, types, uint64
from numba.extending import intrinsic
from numpy.typing import NDArray

Streams = NDArray[np.uint64]  # xoshiro256++: four rows, and a column for each replicate

jit = njit(fastmath=True, error_model="numpy")
inline = njit(fastmath=True, error_model="numpy", inline="always")


def bitcast(source: types.Type, target: types.Type) -> Callable[..., Any]:
    def typer(_context, _value):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202 (Numba's protocol)
        return target(source), lambda context, llvm, _, args: llvm.bitcast(args[0], context.get_value_type(target))

    return intrinsic(typer)


from_bits: Callable[[int], float] = bitcast(types.int64, types.float64)
to_bits: Callable[[float], int] = bitcast(types.float64, types.int64)


@inline
def exp(x: float) -> float:
    """For x ≤ 0, to about 10⁻¹⁵."""
    x = max(x, -700.0)
    k = np.floor(x * 1.4426950408889634 + 0.5)
    r = x - k * 0.6931471805599453
    p = 1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r / 479001600))))
    p = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720 + r * p))))))
    return p * from_bits(to_bits(k + (2.0**52 + 1023)) << 52)


@inline
def log(x: float) -> float:
    """For normal x > 0, to about 10⁻¹⁵."""
    bits = to_bits(x) + (0x3FF0000000000000 - 0x3FE6A09E667F3BCD)
    m = from_bits((bits & 0xFFFFFFFFFFFFF) + 0x3FE6A09E667F3BCD)
    k = float(int32(int32(uint64(bits) >> uint64(52)) - 1023))
    s = (m - 1) / (m + 1)
    z = s * s
    p = 1 / 9 + z * (1 / 11 + z * (1 / 13 + z * (1 / 15 + z / 17)))
    return k * 0.6931471805599453 + 2 * s * (1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * p))))


@inline
def rotate(x: np.uint64, by: int) -> np.uint64:
    return (x << uint64(by)) | (x >> uint64(64 - by))


@jit
def fill_uniform(streams: Streams, out: Floats) -> None:
    a, b, c, d = streams[0], streams[1], streams[2], streams[3]
    for r in range(len(out)):
        s0, s1, s2, s3 = a[r], b[r], c[r] ^ a[r], d[r] ^ b[r]
        word = rotate(s0 + d[r], 23) + s0
        a[r], b[r], c[r], d[r] = s0 ^ s3, s1 ^ s2, s2 ^ (s1 << uint64(17)), rotate(s3, 45)
        out[r] = from_bits(int64(word >> uint64(12)) | 0x3FF0000000000000) - 1


@jit
def fill_normals(streams: Streams, x: Floats, y: Floats) -> None:
    """Two rows of normals, by Box and Muller."""
    fill_uniform(streams, x)
    fill_uniform(streams, y)
    for r in range(len(x)):
        x[r] = np.sqrt(-2 * log(1 - x[r]))
    for r in range(len(x)):
        t = np.pi / 2 * (y[r] - 0.5)  # a quarter of the angle, doubled twice below
        z = t * t
        s = 1 / 362880 + z * (-1 / 39916800 + z * (1 / 6227020800 - z / 1307674368000))
        s = t * (1 + z * (-1 / 6 + z * (1 / 120 + z * (-1 / 5040 + z * s))))
        c = 1 / 40320 + z * (-1 / 3628800 + z * (1 / 479001600 - z / 87178291200))
        c = 1 + z * (-1 / 2 + z * (1 / 24 + z * (-1 / 720 + z * c)))
        s, c = 2 * s * c, c * c - s * s
        x[r], y[r] = x[r] * 2 * s * c, x[r] * (c * c - s * s)
