"""Write the expression that builds a tree from its leaves."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import jax

from graphtool.control_flow.traced_string import TracedString
from graphtool.exporters.jax.tracing import HOLE, TreeLayout, layout_of
from graphtool.renderers.python.definitions import Definitions
from graphtool.renderers.python.literals import call, dict_of, list_of, spell, tuple_of
from graphtool.renderers.python.naming import identifier

PLAIN = (tuple, list, dict, type(None))


class Static:
    """A leaf that is no array. It is spelled only if it cannot be taken from an argument."""

    def __init__(self, value: Any) -> None:
        self.value = value


class TreeWriter:
    def __init__(self, definitions: Definitions, examples: Sequence[tuple[str, Any]] = ()) -> None:
        """`examples` are the custom pytrees among the arguments, each after the expression that gives it."""
        self._definitions = definitions
        self._examples = [(text, *jax.tree.flatten(tree)) for text, tree in examples]

    def write(self, structure: Any, leaves: Iterator[str | Static]) -> str:
        if structure.node_data() is None:
            leaf = next(leaves)
            return spell(leaf.value) if isinstance(leaf, Static) else leaf
        kind, data = structure.node_data()
        if kind not in PLAIN and (example := self._like_an_argument(structure, leaves)):
            return example
        children = [self.write(each, leaves) for each in structure.children()]
        if layout := layout_of(structure):
            return self.filled(layout, children)
        if kind is TracedString:
            return f"{spell(tuple(jax.tree.unflatten(structure, [0]).options))}[{children[0]}]"
        if kind is dict:
            return dict_of(zip(data, children, strict=True))
        if kind in PLAIN:
            return list_of(children) if kind is list else tuple_of(children) if kind is tuple else "None"
        return self._custom(kind, data, children)

    def filled(self, layout: TreeLayout, arrays: Sequence[str]) -> str:
        rest = iter(arrays)
        return self.write(layout.structure, (next(rest) if each is HOLE else Static(each) for each in layout.leaves))

    def _like_an_argument(self, structure: Any, leaves: Iterator[str | Static]) -> str | None:
        for text, own_leaves, own_structure in self._examples:
            if own_structure == structure:
                given = enumerate(itertools.islice(leaves, structure.num_leaves))
                changed = [
                    (at, spell(leaf.value) if isinstance(leaf, Static) else leaf)
                    for at, leaf in given
                    if not (isinstance(leaf, Static) and leaf.value is own_leaves[at])
                ]
                self._definitions.note(f"A result with the structure of {text} comes back as the same kind of tree.")
                return call("_like", text, dict_of(changed))
        return None

    def _custom(self, kind: Any, data: Any, children: list[str]) -> str:
        name = identifier(kind.__name__, "Result")
        if issubclass(kind, tuple) and hasattr(kind, "_fields"):
            self._definitions.note(f"{name} comes back as this module's own named tuple, with the same fields.")
            made = call("collections.namedtuple", repr(name), spell(list(kind._fields)), rename="True")
            return call(self._definitions.define(name, made), *children)
        if kind.__module__ == "collections" and kind.__name__ == "OrderedDict":
            return call("collections.OrderedDict", dict_of(zip(data, children, strict=True)))
        self._definitions.note(f"{name} comes back as a tuple of its children, so jax.tree.leaves gives the same list.")
        return tuple_of(children)
