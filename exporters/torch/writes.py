"""Find which writes each op reads, where its operands do not lead back to them.

    out[:, :8] = y; out.relu()    is    s = slice(out); c = copy_(s, y); relu(out)

`relu` reads what `copy_` wrote. The converter says so with an op of our own: `relu(updated(out, c))`.
"""

import operator
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import torch

from graphtool.exporters.torch.arguments import arguments_of
from graphtool.exporters.torch.calls import Callee, callees_of
from graphtool.exporters.torch.mutation import Mutations, maker_of


class StorageWrite(NamedTuple):
    writer: Any
    target: Any
    """The operand that it changes."""


class Writes:
    """Of a graph and all that it calls."""

    def __init__(self, graph: Any, mutations: Mutations) -> None:
        self.met_by: dict[Any, dict[Any, list[StorageWrite]]] = defaultdict(dict)
        """For each reader and each of its operands, the writes since that operand was made or last read."""
        self.read_later: dict[Any, dict[Any, None]] = defaultdict(dict)
        """For each writer, the targets whose new elements something meets in that way."""
        self.handed_back: dict[Any, list[Any]] = {}
        """For each called graph, the parameters that it must also return, since its caller reads them afterwards."""
        self._mutations = mutations
        self._walk(graph, [])

    def _walk(self, graph: Any, handed_back: list[Any]) -> None:
        self.handed_back[graph] = handed_back
        writes: dict[Hashable, list[StorageWrite]] = defaultdict(list)
        # For each value, how many of its storage's writes it already holds.
        held: dict[tuple[Any, Hashable], int] = {}
        # It can reach elements that its operand does not have.
        is_bounded = not any("as_strided" in str(node.target) for node in graph.nodes)
        for node in graph.nodes:
            if node.target is not operator.getitem:
                for operand in [*node.all_input_nodes, *(handed_back if node.op == "output" else ())]:
                    for storage in self._mutations.storages(operand):
                        recent = writes[storage][held[operand, storage] :]
                        held[operand, storage] = len(writes[storage])
                        self._meet(node, operand, recent, is_bounded)
            # `t_` and `unsqueeze_` change a shape and no element.
            if torch.Tag.inplace_view not in getattr(node.target, "tags", ()):
                for target in self._mutations.changed.get(node, ()):
                    for storage in self._mutations.storages(target):
                        writes[storage].append(StorageWrite(node, target))
            for storage in self._mutations.storages(node):
                held[node, storage] = held.get((maker_of(node), storage), len(writes[storage]))
        for node in graph.nodes:
            if node.op == "call_function":
                for callee in callees_of(node, arguments_of(node)):
                    self._walk(callee.module.graph, self._parameters_read_later(node, callee))

    def _meet(self, reader: Any, operand: Any, recent: Sequence[StorageWrite], is_bounded: bool) -> None:
        for write in recent:
            if not (is_bounded and _are_apart(operand.meta["val"], write.target.meta["val"])):
                self.met_by[reader].setdefault(operand, []).append(write)
                self.read_later[write.writer][write.target] = None

    def _parameters_read_later(self, node: Any, callee: Callee) -> list[Any]:
        if not can_hand_back(callee):
            return []
        parameters = callee.module.graph.find_nodes(op="placeholder")
        receiver = {item: each for each, (item, _) in zip(parameters, callee.passed, strict=True)}
        return [receiver[target] for target in self.read_later.get(node, ())]


def can_hand_back(callee: Callee) -> bool:
    return callee.role in ("call", "branch")


def _are_apart(one: Any, other: Any) -> bool:
    """Whether two views of one storage surely share no element, as two rows or two columns of a matrix do not."""
    views = one, other
    if not all(isinstance(each, torch.Tensor) and each.layout == torch.strided for each in views):
        return False
    numbers = [number for each in views for number in (*each.shape, *each.stride(), each.storage_offset())]
    if one.dtype != other.dtype or not all(isinstance(number, int) for number in numbers):
        return False
    for period in {0, *one.stride(), *other.stride()}:
        first, second = _span(one, period), _span(other, period)
        if first and second and (first.stop <= second.start or second.stop <= first.start):
            return True
    return False


def _span(view: Any, period: int) -> range | None:
    """Where its elements lie in each `period` of the storage, or in the whole for 0. None if they wrap round."""
    axes = zip(view.shape, view.stride(), strict=True)
    reach = sum((size - 1) * stride for size, stride in axes if not period or stride % period)
    start = view.storage_offset() % period if period else view.storage_offset()
    return range(start, start + reach + 1) if not period or start + reach < period else None
