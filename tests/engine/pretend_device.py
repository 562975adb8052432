"""A device that computes on the CPU, and has CUDA's rules on mixing devices and on NumPy."""

import warnings
from contextlib import contextmanager

import pytest
import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

DEVICE = "meta"  # the only other name that torch accepts on any machine


class OnDevice(Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = held.shape, held.stride(), held.storage_offset()
        self = Tensor._make_wrapper_subclass(cls, *layout, dtype=held.dtype, device=DEVICE)
        self.held = held
        return self

    @classmethod
    def __torch_dispatch__(cls, function, types, arguments=(), options=None):
        return _compute(function, arguments, options or {})

    def tolist(self):
        return self.held.tolist()

    def new_tensor(self, data):
        return OnDevice(self.held.new_tensor(data))


class _Computing(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        return _compute(function, arguments, options or {})


def _tensors(*values):
    return [leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor)]


def _compute(function, arguments, options):
    if function is torch.ops.aten._efficientzerotensor.default:  # it has no values to hold
        function = torch.ops.aten.zeros.default
    given = {id(getattr(t, "held", t)): t for t in _tensors(arguments, options)}
    on_device = any(isinstance(t, OnDevice) for t in given.values())
    if on_device and function is not torch.ops.aten.copy_.default:
        takes_any_index = function.__name__.startswith(("index.", "index_put", "_index_put"))
        checked = _tensors(arguments[0], arguments[1 + takes_any_index :], options)
        strays = [t for t in checked if t.ndim and t.numel() and not isinstance(t, OnDevice)]
        assert not strays, f"{function} mixes devices"
    if options.get("device"):
        on_device, options = options["device"].type == DEVICE, options | {"device": "cpu"}
    arguments, options = tree_map_only(OnDevice, lambda t: t.held, (arguments, options))
    return tree_map_only(
        Tensor,
        lambda t: given[id(t)] if id(t) in given else OnDevice(t) if on_device else t,
        function(*arguments, **options),
    )


@torch.no_grad()
def _move(module, convert, recurse=True):
    """As on CUDA, a parameter stays the object that its optimiser holds."""
    for parameter in module.parameters():
        if (moved := convert(parameter)).device != parameter.device:
            torch.utils.swap_tensors(parameter, nn.Parameter(moved, parameter.requires_grad))
    for part in module.modules():
        part._buffers.update(tree_map_only(Tensor, convert, part._buffers))
    return module


@contextmanager
def pretending():
    def tensor(data, *, device=None, real=torch.tensor, **options):
        return real(data, **options).to(device)

    def unfused(*arguments, real=torch.optim.Adam.__init__, **options):
        real(*arguments, **options | {"fused": False})

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(), _Computing():
        warnings.filterwarnings("ignore", ".* to a meta parameter")
        patch.setattr(torch, "tensor", tensor)
        patch.setattr(torch.optim.Adam, "__init__", unfused)
        patch.setattr(nn.Module, "_apply", _move)
        yield
