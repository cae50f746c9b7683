"""One thing that was done, at one place."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from graphtool.compare.pairing.modules import (
    upwards,
)
from graphtool.compare.pairing.sides import Vertex
from graphtool.program.module_calls import ModuleCall

MOST_NAMES = 3


@dataclass(eq=False)
class Edit:
    kind: str
    subject: str
    detail: str = ""
    vertices: list[Vertex] = field(default_factory=list)
    """Those that the subject names. They say where it lies."""
    calls: list[ModuleCall] = field(default_factory=list)
    """If the subject is whole calls, these."""
    scopes: list[ModuleCall] = field(default_factory=list)
    """Whatever changes in the derivative of these calls follows from it."""
    signature: str = ""
    """A lone op's operands and type, which are shown if all edits of an entry share them."""
    times: int = 1
    weights: int = 0
    """How many it brings, or takes if negative."""
    lengths: tuple[int, int] | None = None
    """Of the list of layers that it adds to or takes from."""
    followers: list[Vertex] = field(default_factory=list)
    bytes: int = 0
    """What it is ranked by, beside the cost of its vertices."""


def first_of(names: Iterable[str], most: int = MOST_NAMES) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join([*distinct[:most], "…"] if len(distinct) > most else distinct)


def shared_call(vertices: Sequence[Vertex]) -> ModuleCall:
    """The deepest call that holds them all."""
    calls = {vertex.call for vertex in vertices}
    return next(call for call in upwards(vertices[0].call) if all(map(call.holds, calls)))
