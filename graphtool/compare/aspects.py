"""What of a node counts in a comparison: never its names or its place, and not what `--ignore` drops."""

import re
from collections.abc import Collection
from functools import cache

from graphtool.ir import SLICE, Attributes, Literal, Module, Node, Value
from graphtool.ir.dialects.annotations import (
    COMPACT,
    EXACT,
    FROM_PROTO,
    RESULT_NAMES,
    RESULT_TREE,
    RULE,
    RULE_PARAMETERS,
    STATIC_INTEGERS,
    TRACED_CALLS,
    UNUSED_INPUTS,
)
from graphtool.ir.dialects.attributes import SHAPE_ATTRIBUTES, with_sorted_keys
from graphtool.ir.dialects.ops import common_name
from graphtool.support import brackets

_LAYOUT = re.compile("layout")
_SHARDING = re.compile(r"shard|mesh|partitions|sdy\.|^(?:in|out)_specs$")
_SIZES = re.compile(r"\[[^\[\]]*\]")
# XLA numbers channels as it goes. Only a send and its receive are joined by the number.
_COUNTERS = frozenset({"channel_id", "channel_handle"})
# The first three are for `interfaces` to compare. The next tell `recorded` what a module can lack.
_NOT_OF_THE_GRAPH = frozenset({RESULT_NAMES, RESULT_TREE, UNUSED_INPUTS, FROM_PROTO, COMPACT, TRACED_CALLS})


class Aspects:
    def __init__(self, ignore: Collection[str] = ()) -> None:
        self._ignore = frozenset(ignore)
        self.attributes = cache(self._attributes)
        self.type = cache(self._type)

    def _type(self, type_: str) -> str:
        return _SIZES.sub("", type_) if "shapes" in self._ignore else type_

    def _attributes(self, attributes: Attributes) -> Attributes:
        kept = []
        for key, value in sorted(_exactly(attributes)):
            if key == "backend_config":
                value = with_sorted_keys(value)
            if (
                key == "frontend_attributes"
                and "shardings" in self._ignore
                and not (value := _without_shardings(value))
            ):
                continue
            if not (
                ("layouts" in self._ignore and _LAYOUT.search(key))
                or ("shardings" in self._ignore and _SHARDING.search(key))
                or ("constants" in self._ignore and key == "value")
                # They are most often sizes.
                or ("shapes" in self._ignore and key == STATIC_INTEGERS)
            ):
                kept.append((key, self._without_sizes(key, value) if "shapes" in self._ignore else value))
        return tuple(kept)

    def _without_sizes(self, key: str, value: str) -> str:
        if key == "sharding":
            return re.sub(r"\d+(?=[@,\]])", "", value) if "@" in value else value
        # Where a slice starts is no part of its shape.
        if key == "slice":
            return re.sub(r"(?<=\[)(\d+):\d+", r"\1:", value)
        if key not in SHAPE_ATTRIBUTES or key == "start_indices":
            return value
        return _SIZES.sub("", value) if key.endswith(("avals", "layout", "constraints")) else ""

    def of_module(self, module: Module) -> Attributes:
        return self.attributes(tuple(pair for pair in module.attributes if pair[0] not in _NOT_OF_THE_GRAPH))

    def value(self, value: Value) -> tuple[str, Attributes]:
        return self.type(value.type), self.attributes(value.details) if value.details else ()

    def literal(self, literal: Literal) -> Literal:
        if not self._ignore:
            return literal
        return Literal(self.type(literal.type), "" if "constants" in self._ignore else literal.value, literal.weak)

    def settings(self, node: Node) -> Attributes:
        """The node's attributes, with its trip count and its effects."""
        attributes = node.attributes
        if node.calls:
            dropped = {"name"} if common_name(node.op) != "composite" else set()
            # The digest of a rule says more than its names, and stays when they change.
            if any(key == RULE for key, _ in attributes):
                dropped.update(RULE_PARAMETERS, ["out_trees"])
            # How far a scan runs along its input is that input's shape.
            if "shapes" in self._ignore and any(each.mode == SLICE for each in node.calls[0].bindings):
                dropped.add("length")
            attributes = tuple(each for each in attributes if each[0].removesuffix(EXACT) not in dropped)
            # A count that was worked out from the loop's constants changes only when they do.
            if node.trips is not None and not self._ignore and not any(key == "length" for key, _ in attributes):
                attributes += (("trips", str(node.trips)),)
        if node.effects:
            attributes += (("effects", ", ".join(node.effects)),)
        elif any(key in _COUNTERS for key, _ in attributes):
            attributes = tuple((key, _unnumbered(value) if key in _COUNTERS else value) for key, value in attributes)
        return self.attributes(attributes) if attributes else ()


def _exactly(attributes: Attributes) -> Attributes:
    """Each exact text in the place of the readable one."""
    exact = {key.removesuffix(EXACT): value for key, value in attributes if key.endswith(EXACT)}
    if not exact:
        return attributes
    return (*(pair for pair in attributes if pair[0].removesuffix(EXACT) not in exact), *exact.items())


def _without_shardings(settings: str) -> str:
    try:
        return ", ".join(
            each for each in brackets.split(settings[1:-1]) if not _SHARDING.search(each.partition("=")[0])
        )
    except brackets.BracketError:
        return settings


def _unnumbered(channel: str) -> str:
    return re.sub(r"[1-9]\d*", "N", channel, count=1)
