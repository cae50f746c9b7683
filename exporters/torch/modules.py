"""Find the modules that a call can use. Export names the weights and the layers only of those that it is given."""

import functools
from collections.abc import Callable, Sequence
from types import FrameType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import torch

from graphtool.support.unique_names import UniqueNames
from graphtool.usercode.binding import Argument
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.layers import CallTree
from graphtool.usercode.module_paths import is_module
from graphtool.usercode.reach import DEFAULTS, Reach

SELF = "self"
_HOLDERS = (dict, list, tuple, MethodType, FunctionType, functools.partial)


def modules_of(function: Callable[..., Any], arguments: Sequence[Argument], frames: FrameMaker) -> dict[str, Any]:
    """Each under the name that the user's code has for it."""

    def enters(path: str, value: Any) -> bool:
        if path == DEFAULTS or isinstance(value, (torch.nn.Module, ModuleType, SimpleNamespace)):
            return False
        return isinstance(value, _HOLDERS) or reach.is_users(value)

    reach = Reach(frames.is_users, (type, torch.Tensor), enters, max_items=1_000, max_objects=50_000, dotted_keys=True)
    found: dict[str, Any] = {}
    inner: set[int] = set()
    names = UniqueNames()
    for path, value, _ in reach.walk_named([(SELF, function), *((each.name, each.value) for each in arguments)]):
        if isinstance(value, torch.nn.Module) and id(value) not in inner:
            found[names.take(path)] = value
            inner |= {id(each) for each in value.modules() if each is not value}
    return {path: module for path, module in found.items() if id(module) not in inner or path == SELF}


def call_tree(
    outermost: FrameType, function: Callable[..., Any], name: str, modules: dict[str, Any], frames: FrameMaker
) -> CallTree:
    """Paths start from the target, or from the only module. Where there are several, each starts with its name."""
    tree = CallTree(frames, outermost, name)
    owner = getattr(function, "__self__", function)
    if is_module(owner, frames):
        tree.paths.add_model(owner, whole=modules)
    for label, module in modules.items():
        tree.paths.add_model(module, label.removeprefix(f"{SELF}.") if len(modules) > 1 else "", whole=modules)
    return tree
