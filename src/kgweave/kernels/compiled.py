"""What the Numba kernels share: compiler settings and arithmetic that vectorises."""

from typing import Any

import numba
import numpy as np
import torch
from numba.extending import intrinsic

# Everything but the assumption that no value is NaN or infinite: kernels test for both.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
_OPTIONS: dict[str, Any] = {"cache": True, "fastmath": _FAST, "error_model": "numpy"}

serial = numba.njit(**_OPTIONS)
parallel = numba.njit(**_OPTIONS, parallel=True)
# Numba optimises a parallel kernel once more for its cache. Where that may reorder arithmetic, the
# run that compiled it can round differently from later runs.
ordered = numba.njit(**_OPTIONS | {"fastmath": {"nsz", "contract"}}, parallel=True)
inlined = numba.njit(**_OPTIONS, inline="always")

f32 = np.float32


def array(tensor: torch.Tensor) -> np.ndarray:
    """A CPU tensor as a contiguous array; bfloat16, which NumPy lacks, as its bits."""
    tensor = tensor.detach().contiguous()
    return (tensor.view(torch.int16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def thread_count() -> int:
    return torch.get_num_threads()


def follow_torch_threads() -> None:
    """Give Numba as many threads as PyTorch has, so that one setting governs both."""
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)  # they may share an OpenMP runtime, which Numba resets


@intrinsic
def float_from_bits(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(numba.float32))

    return numba.float32(numba.int32), generate


@intrinsic
def bits_of_float(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(numba.int32))

    return numba.int32(numba.float32), generate


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    """max() of values that are not NaN, in the form that the compiler can vectorise."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        flags = ("nnan", "nsz")
        return builder.select(builder.fcmp_ordered(">", *arguments, flags), *arguments, flags=flags)

    return numba.float32(numba.float32, numba.float32), generate


@inlined
def exp(x: np.float32) -> np.float32:
    """e**x for x <= 0, to 4e-6; 0 below -60, which keeps slow subnormals out of later sums."""
    power = larger(x, f32(-61)) * f32(1.442695041)
    whole = np.rint(power)
    t = power - whole
    series = f32(0.0555041087) + t * (f32(0.0096181291) + t * f32(0.0013333558))
    series = f32(1) + t * (f32(0.6931471806) + t * (f32(0.2402265070) + t * series))
    scale = float_from_bits(np.int32((np.int32(whole) + 127) << 23))
    return f32(0) if x < f32(-60) else series * scale


@inlined
def clear(values: np.ndarray) -> None:
    """`values[:] = 0` for a row; Numba does not vectorise that form."""
    for j in range(len(values)):
        values[j] = 0


@serial
def summed(values: np.ndarray) -> np.float32:
    total = f32(0)
    for j in range(len(values)):
        total += values[j]
    return total


@serial
def dot(one: np.ndarray, other: np.ndarray) -> np.float32:
    total = f32(0)
    for j in range(len(one)):
        total += one[j] * other[j]
    return total


@inlined
def largest(values: np.ndarray) -> np.float32:
    top = f32(-np.inf)
    for j in range(len(values)):
        top = larger(values[j], top)
    return top
