"""Turn a call's arguments into tensors that take no memory."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch

from graphtool.errors import GraphtoolError
from graphtool.exporters.torch import private
from graphtool.exporters.torch.sizes import Sizes, SymbolicSize
from graphtool.exporters.torch.trees import identifier, map_leaves
from graphtool.exporters.torch.values import element_type
from graphtool.usercode.binding import Argument
from graphtool.usercode.inputs import Given, given_by
from graphtool.usercode.shapes import ArraySpec


def evaluate_inputs(inputs: Any, reference: str) -> Given:
    return given_by(inputs, reference, _run_abstractly)


def _run_abstractly(make: Callable[[], Any], reference: str) -> Any:
    if isinstance(make, torch.nn.Module):
        return make
    try:
        with torch.device("meta"):
            return make()
    except Exception as error:
        # It needs values. If it is simply broken, the second run fails too, and with a plainer error.
        needs_values = type(error).__name__
    inputs = make()
    print(f"Note: {reference} cannot run abstractly ({needs_values}), so its tensors were allocated.", file=sys.stderr)
    return inputs


class _TensorSlot(NamedTuple):
    label: str
    source: Any
    """An `ArraySpec` or a tensor."""
    shape: tuple[int | SymbolicSize, ...]


class _Key(str):
    """Stands in an argument where a tensor will be."""


class TensorArguments:
    """The tensors among the arguments. Any other leaf stays static."""

    def __init__(self, arguments: Sequence[Argument]) -> None:
        self.sizes = Sizes()
        self.slots: dict[str, _TensorSlot] = {}
        self._mode = private.fake_mode()
        self._arguments = [replace(each, value=map_leaves(self._take, each.name, each.value)) for each in arguments]

    def _take(self, path: str, leaf: Any) -> Any:
        if isinstance(leaf, ArraySpec):
            if leaf.is_ref or not isinstance(getattr(torch, leaf.dtype, None), torch.dtype):
                what = "refs" if leaf.is_ref else f"type {element_type(leaf.dtype)}"
                raise GraphtoolError(f"bad shape for {path}: PyTorch has no {what}", "Give an array, as in f32[2,3].")
            shape = tuple(size if isinstance(size, int) else self.sizes.parse(size) for size in leaf.dimensions)
        elif isinstance(leaf, torch.Tensor):
            shape = tuple(leaf.shape)
        else:
            return leaf
        key = identifier(path)
        while key in self.slots:
            key += "_"
        self.slots[key] = _TensorSlot(path, leaf, shape)
        return _Key(key)

    def examples(self, device: Any) -> dict[str, Any]:
        """Each is new, since export would take a tensor that is passed twice for one input."""
        examples = {}
        for key, (_, source, shape) in self.slots.items():
            if isinstance(source, ArraySpec):
                dtype = getattr(torch, source.dtype)
                with self._mode:
                    examples[key] = torch.empty(list(map(self.sizes.example, shape)), dtype=dtype, device=device)
            else:
                examples[key] = self._like(source, device) if source.layout == torch.strided else source
        return examples

    def parameters(self) -> list[int | None]:
        """For each tensor that is a `Parameter`, as those of `functional_call` are, the first position that it has."""
        first: dict[int, int] = {}
        return [
            first.setdefault(id(slot.source), position) if isinstance(slot.source, torch.nn.Parameter) else None
            for position, slot in enumerate(self.slots.values())
        ]

    def dimensions(self) -> dict[str, Any]:
        return self.sizes.dimensions({key: slot.shape for key, slot in self.slots.items()})

    def arguments(self, tensors: Mapping[str, Any]) -> list[Argument]:
        def fill(_: str, leaf: Any) -> Any:
            return tensors[leaf] if isinstance(leaf, _Key) else leaf

        return [replace(each, value=map_leaves(fill, each.name, each.value)) for each in self._arguments]

    def place_weights(self, root: Any, device: Any) -> None:
        """Weights on the meta device would clash with any tensor that `forward` makes, so they become fake ones."""
        fakes: dict[Any, Any] = {}
        for module in root.modules():
            plain = {name: value for name, value in vars(module).items() if isinstance(value, torch.Tensor)}
            parameters = dict(module.named_parameters(recurse=False, remove_duplicate=False))
            buffers = dict(module.named_buffers(recurse=False, remove_duplicate=False))
            for name, tensor in (parameters | buffers | plain).items():
                if private.has_values(tensor):
                    continue
                if tensor not in fakes:
                    fake = self._like(tensor, device)
                    is_parameter = isinstance(tensor, torch.nn.Parameter)
                    fakes[tensor] = torch.nn.Parameter(fake, tensor.requires_grad) if is_parameter else fake
                if name in plain:
                    # With no values it cannot be a constant.
                    delattr(module, name)
                    module.register_buffer(name, fakes[tensor], persistent=False)
                else:
                    setattr(module, name, fakes[tensor])

    def _like(self, tensor: Any, device: Any) -> Any:
        place = device if tensor.is_meta else tensor.device
        shape, strides, dtype, requires_grad = tensor.shape, tensor.stride(), tensor.dtype, tensor.requires_grad
        with self._mode:
            return torch.empty_strided(shape, strides, dtype=dtype, device=place, requires_grad=requires_grad)
