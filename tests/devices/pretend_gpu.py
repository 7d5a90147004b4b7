"""A device that computes on the CPU, but is as strict as CUDA about what lies where.

Its tensors refuse NumPy, and refuse to meet CPU tensors other than scalars and indices.
"""

import torch
from torch.utils import _device, backend_registration
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
_CROSSING = aten.copy_, aten._to_copy
_INDEXING = aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_


class Away(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    @staticmethod
    def __new__(cls, inner):
        place = {"strides": inner.stride(), "storage_offset": inner.storage_offset()}
        kind = {"dtype": inner.dtype, "device": "pretend:0"}
        self = torch.Tensor._make_wrapper_subclass(cls, inner.shape, **place, **kind)
        torch._C._set_conj(self, inner.is_conj())
        self.inner = inner
        return self

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return _dispatched(operation, arguments, options or {})

    def tolist(self):
        return self.inner.tolist()

    def __repr__(self):
        return f"Away({self.inner})"


class Pretending(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        return _dispatched(operation, arguments, options or {})


def _dispatched(operation, arguments, options):
    device, kind = options.get("device"), operation.overloadpacket
    tensors = [one for one in tree_leaves((arguments, options)) if isinstance(one, torch.Tensor)]
    is_away = any(isinstance(one, Away) for one in tensors)
    if not is_away and (device is None or device.type != "pretend"):
        return operation(*arguments, **options)
    if is_away and kind not in _CROSSING:
        if kind in _INDEXING and isinstance(arguments[0], Away):
            tensors = tree_leaves(arguments[2:3])
        if any(not isinstance(one, Away) and one.ndim for one in tensors):
            raise RuntimeError(f"{operation} was given tensors on two devices")
    inner, plain = tree_map(lambda x: x.inner if isinstance(x, Away) else x, (arguments, options))
    out = operation(*inner, **plain | ({"device": torch.device("cpu")} if device else {}))
    if kind is aten.copy_:
        return arguments[0]
    if device and device.type == "cpu":
        return out
    out = tree_map(lambda x: Away(x) if isinstance(x, torch.Tensor) else x, out)
    if not is_away:
        return out
    return return_and_correct_aliasing(operation, arguments, options, out)


def install():
    """For the rest of this process."""
    backend_registration._setup_privateuseone_for_python_backend("pretend")
    torch.pretend.get_amp_supported_dtype = lambda: [torch.bfloat16, torch.float32]
    torch.autograd.set_multithreading_enabled(False)
    _device._device_constructors()  # `with torch.device(...)` must remember the originals
    # These make tensors outside of the dispatcher.
    for name in ("tensor", "as_tensor"):
        setattr(torch, name, _made_then_moved(getattr(torch, name)))
    Away.new_tensor = lambda self, values: torch.tensor(values, dtype=self.dtype).to(self.device)
    Pretending().__enter__()


def _made_then_moved(make):
    return lambda *values, device=None, **options: make(*values, **options).to(device)
