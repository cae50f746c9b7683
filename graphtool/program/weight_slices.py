"""The weights that an op reads, and how many elements several such reads come to."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from graphtool.ir import Node
from graphtool.ir.types import size_of


class Array(NamedTuple):
    """An input that is a weight, or an array that the function closed over."""

    key: Hashable
    name: str
    type: str


class Piece(NamedTuple):
    array: Array
    size: int
    part: Hashable = None
    """Which slice, for less than all of it."""
    loops: tuple[Node, ...] = ()
    """Those that take another slice on each trip."""


def count_of(pieces: Iterable[Piece], within: Sequence[Node] = ()) -> int:
    """The elements, each once. For one trip of the loops `within`, and for all trips of any other."""
    inside = set(map(id, within))
    parts: dict[Array, dict[Hashable, int]] = {}
    for array, size, part, loops in pieces:
        for loop in loops:
            if id(loop) not in inside:
                size = size * loop.trips if loop.trips else size_of(array.type)
        sizes = parts.setdefault(array, {})
        sizes[part] = max(size, sizes.get(part, 0))
    return sum(min(size_of(array.type), sum(sizes.values())) for array, sizes in parts.items())
