"""The calls of modules and functions on one side, and which call on the other side each of them is."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from graphtool.compare.pairing.matching import by_key
from graphtool.ir import Layer, LayerForm
from graphtool.program.flow import Op
from graphtool.program.graph import InlinedGraph

_NUMBER = re.compile(r"\d+")
_PROGRAM = Layer("", "", LayerForm.FUNCTION)


def unnumbered(text: str) -> str:
    return _NUMBER.sub("", text)


@dataclass(eq=False)
class Unit:
    """One call, with its derivative. The outermost is the program."""

    layer: Layer = _PROGRAM
    parent: Unit | None = None
    path: str = ""
    weights: list[str] = field(default_factory=list)
    """The names of the inputs that it reads as weights."""
    children: list[Unit] = field(default_factory=list)
    ops: list[tuple[str, int]] = field(default_factory=list)
    """The name of each op that it makes itself, with a hash of its settings and types."""
    partner: Unit | None = None

    def upwards(self) -> Iterator[Unit]:
        unit: Unit | None = self
        while unit:
            yield unit
            unit = unit.parent

    def walk(self) -> Iterator[Unit]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def is_function(self) -> bool:
        return self.layer.form == LayerForm.FUNCTION

    @property
    def label(self) -> Hashable:
        """A call that has no name is known by its weights."""
        return (self.layer.name, self.layer.number) if self.layer.is_named else (self.layer.kind, *self.weights[:1])

    @cached_property
    def content(self) -> int:
        return hash((*sorted(self.ops), *(child.content for child in self.children)))

    @cached_property
    def rough_content(self) -> int:
        """Blind to types."""
        return hash((*sorted(name for name, _ in self.ops), *(child.rough_content for child in self.children)))


class Units:
    def __init__(self, graph: InlinedGraph) -> None:
        self._tree = tree = graph.modules
        self.root = Unit()
        self._of_calls = {tree.root: self.root}
        for caller in (tree.root, *tree.walk()):
            parent = self._of_calls[caller]
            for call in tree.calls_in(caller):
                assert call.layer
                self._of_calls[call] = Unit(call.layer, parent, tree.path(call), graph.weights.names(tree.ops_in(call)))
                parent.children.append(self._of_calls[call])

    def of(self, op: Op) -> Unit:
        return self._of_calls[self._tree.module_of(op) or self._tree.root]


def pair_units(old: Unit, new: Unit) -> None:
    old.partner, new.partner = new, old
    ones, others = old.children, new.children
    while ones and others:
        _pair_siblings(ones, others)
        ones, others = _unpaired(ones), _unpaired(others)
        if not any(each.children for each in (*ones, *others)):
            break
        # What is left may only wrap calls that the other side makes directly.
        ones, others = ([inner for each in side for inner in each.children or [each]] for side in (ones, others))


def _pair_siblings(ones: list[Unit], others: list[Unit]) -> None:
    for before, after in by_key(ones, others, _family, _family):
        if {each.label for each in before} == {each.label for each in after}:
            _pair_by(before, after, lambda unit: unit.label)
        # With as many as before, a new number is only a new place in a list.
        for key in () if len(before) == len(after) else _WITHIN_A_FAMILY:
            _pair_by(before, after, key)
        _pair_by(before, after, _family)
    for key in _ACROSS_FAMILIES:
        _pair_by(ones, others, key)


def _pair_by(ones: list[Unit], others: list[Unit], key: Callable[[Unit], Hashable]) -> None:
    for before, after in by_key(_unpaired(ones), _unpaired(others), key, key):
        for one, other in zip(before, after, strict=False):
            pair_units(one, other)


def _unpaired(units: list[Unit]) -> list[Unit]:
    return [each for each in units if not each.partner]


def _family(unit: Unit) -> Hashable:
    return unnumbered(unit.layer.name), unit.layer.kind


_WITHIN_A_FAMILY: tuple[Callable[[Unit], Hashable], ...] = (
    lambda unit: (unit.label, unit.content),
    lambda unit: unit.content,
    lambda unit: (unit.label, unit.rough_content),
    lambda unit: unit.rough_content,
    lambda unit: unit.label,
)
_ACROSS_FAMILIES: tuple[Callable[[Unit], Hashable], ...] = (
    lambda unit: (unit.layer.kind, unit.content),
    lambda unit: unit.content,
    lambda unit: (unit.layer.kind, unit.rough_content),
    # Another class under one name, with the same parts.
    lambda unit: (unit.layer.name, frozenset(each.layer.name for each in unit.children) or unit),
)
