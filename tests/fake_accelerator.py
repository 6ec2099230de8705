"""An accelerator named "fake", whose tensors hold CPU tensors and refuse to mix with them.

Importing this registers the device for good, so only a process of its own may do that.
"""

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

aten = torch.ops.aten
# As with CUDA, copies may cross devices, and so may indices and single numbers from the CPU.
COPIES = (aten.copy_, aten._to_copy, aten._has_compatible_shallow_copy_type)
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Backend(backend_registration._DummyBackendModule):
    free = 10**10
    operations = 0
    manual_seed = staticmethod(lambda seed: None)  # it draws from the CPU's generator
    get_rng_state = staticmethod(lambda device=None: torch.get_rng_state())
    set_rng_state = staticmethod(lambda state, device=None: None)
    memory_reserved = memory_allocated = staticmethod(lambda: 0)
    mem_get_info = staticmethod(lambda: (Backend.free, Backend.free))
    get_amp_supported_dtype = staticmethod(lambda: [torch.bfloat16, torch.float16])
    device = staticmethod(lambda index: torch.device("cpu"))


backend_registration._setup_privateuseone_for_python_backend("fake", Backend())
DEVICE = torch.device("fake", 0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        tensor = cls._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=DEVICE)
        tensor.held = held
        return tensor

    def __tensor_flatten__(self):
        return ["held"], None

    @staticmethod
    def __tensor_unflatten__(parts, *rest):
        return OnDevice(parts["held"])

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return compute(operation, *args, **kwargs or {})


def compute(operation, *args, **kwargs):
    Backend.operations += 1
    kind = operation.overloadpacket
    checked = (args[0], args[2:]) if kind in INDEXING else (args, kwargs)
    for value in tree_leaves(checked) if kind not in COPIES else ():
        if isinstance(value, torch.Tensor) and value.is_cpu and value.ndim:
            raise RuntimeError(f"{operation} was given tensors on both fake:0 and cpu")
    held, named = tree_map(on_cpu, (args, kwargs))
    result = operation(*held, **named)
    if (kwargs.get("device") or DEVICE).type == "cpu":
        return result
    if kind is aten.copy_:
        return args[0]
    result = tree_map_only(torch.Tensor, OnDevice, result)
    if not any(isinstance(value, OnDevice) for value in args):
        return result
    return return_and_correct_aliasing(operation, args, kwargs, result)


def on_cpu(value):
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return value.held if isinstance(value, OnDevice) else value


LIBRARY = torch.library.Library("_", "IMPL")
LIBRARY.fallback(compute, "PrivateUse1")
