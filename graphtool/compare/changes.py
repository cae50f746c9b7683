"""What a comparison finds."""

from dataclasses import dataclass
from typing import NamedTuple

from graphtool.analyses.changes import MARKS
from graphtool.ir import Frame, Node

ADDED, REMOVED, CHANGED, REWIRED = KINDS = *MARKS, "rewired"


class FieldChange(NamedTuple):
    what: str
    """`op`, `type`, `operand 1`, or an attribute's name."""
    old: str
    new: str


@dataclass(eq=False)
class Change:
    kind: str
    op: str
    """The node's op, or `input`, `output`, `computation` or `module`."""
    name: str
    computation: str
    """In the new module, even for a node that was removed from its counterpart."""
    node: Node | None = None
    type: str = ""
    differences: tuple[FieldChange, ...] = ()
    scope: tuple[str, ...] = ()
    """From the entry down, through the first call that leads here."""
    phase: str = ""
    source: tuple[Frame, ...] = ()
    times: int = 1
    """How many calls lead here."""
    holds: tuple[str, ...] = ()
    """The ops that an added or removed call brings or takes with it."""
    is_wrapper: bool = False
    """Whether such a call holds ops that the other side has too."""


class Counterpart(NamedTuple):
    computation: str
    nodes: dict[str, str]
    """From each new node's or parameter's name to the old one."""
