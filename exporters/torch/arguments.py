"""Split an op's arguments into operands and attributes, so that none is lost.

cat([a, b], 1)    has the operands a and b, and the attributes tensors=[%0, %1] and dim=1
"""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch

from graphtool.exporters import constants
from graphtool.exporters.torch import private
from graphtool.exporters.torch.values import NUMBERS, setting_text
from graphtool.ir import Attributes, Operand

# An op computes with an argument of these types. A number of any other, such as an axis, is a setting.
_COMPUTED = ("Tensor", "Optional[Tensor]", "number", "Optional[number]")


class Given(NamedTuple):
    name: str
    value: Any
    is_computed: bool = False
    is_default: bool = False
    is_keyword: bool = False


def arguments_of(node: Any) -> list[Given]:
    """With those that the call left out, in the order of the op's schema."""
    schema = private.schema_of(node.target)
    if schema is None:
        is_arithmetic = not private.is_higher_order(node.target)
        names = [] if is_arithmetic else _parameter_names(node.target)
        names += [f"arg{position}" for position in range(len(names), len(node.args))]
        positional = [Given(name, value, is_arithmetic) for name, value in zip(names, node.args, strict=False)]
        return positional + [Given(name, value, is_keyword=True) for name, value in sorted(node.kwargs.items())]
    passed = dict(zip((each.name for each in schema.arguments), node.args, strict=False)) | dict(node.kwargs)
    arguments = []
    for each in schema.arguments:
        value = passed.get(each.name, each.default_value)
        is_default = each.name not in passed or (each.has_default_value() and repr(value) == repr(each.default_value))
        is_default = is_default and not any(nodes_in(value))
        is_computed = str(each.type) in _COMPUTED and not each.kwarg_only
        arguments.append(Given(each.name, value, is_computed, is_default, each.kwarg_only))
    return arguments


def _parameter_names(target: Any) -> list[str]:
    parameters = inspect.signature(type(target).__call__).parameters.values()
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)][1:]


def nodes_in(value: Any) -> Iterator[Any]:
    found: list[Any] = []
    torch.fx.map_arg(value, found.append)
    return iter(found)


class OperandsAndAttributes:
    """`resolve` gives the operand for a node or a number, or a list of them for a node that has several results."""

    def __init__(self, arguments: list[Given], resolve: Callable[[Any], Any]) -> None:
        self.operands: list[Operand] = []
        self.places: dict[str, range] = {}
        """Which operands each argument gave."""
        self._resolve = resolve
        stated, defaults = [], []
        for each in arguments:
            start = len(self.operands)
            is_number = each.is_computed and not each.is_default and isinstance(each.value, NUMBERS)
            text = self._operand(resolve(each.value)) if is_number else self._text(each.value)
            self.places[each.name] = range(start, len(self.operands))
            if each.is_default:
                defaults.append((each.name, text))
            # After an argument that was left out, an operand's position no longer says which it is.
            elif text != f"%{start}" or defaults or each.is_keyword:
                stated.append((each.name, constants.abridged(text)))
        self.attributes: Attributes = tuple(stated)
        self.defaults: Attributes = tuple(defaults)

    def _text(self, value: Any) -> str:
        if isinstance(value, torch.fx.Node):
            return self._operand(self._resolve(value))
        if isinstance(value, (list, tuple)):
            return f"[{', '.join(map(self._text, value))}]"
        if isinstance(value, dict):
            return f"{{{', '.join(f'{key}: {self._text(value[key])}' for key in sorted(value, key=str))}}}"
        return setting_text(value)

    def _operand(self, resolved: Any) -> str:
        if isinstance(resolved, list):
            return f"[{', '.join(map(self._operand, resolved))}]"
        if resolved is None or isinstance(resolved, torch.fx.GraphModule):
            return "None" if resolved is None else "program"
        self.operands.append(resolved)
        return f"%{len(self.operands) - 1}"
