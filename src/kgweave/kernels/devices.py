"""Choosing the device that PyTorch computes on."""

import torch

from kgweave.errors import InputError
from kgweave.kernels.compiled import follow_torch_threads
from kgweave.kernels.memory import recycle_buffers


def open_device(name: str) -> torch.device:
    """Check that the device works, and ready this process for the kernels."""
    recycle_buffers()
    follow_torch_threads()
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0][:120]
        raise InputError(f"Cannot use the device {name!r} ({cause}). Try --device cpu.") from None
    return device
