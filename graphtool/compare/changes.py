"""What a comparison finds."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from graphtool.analyses.changes import MARKS
from graphtool.analyses.cost.traced_calls import total_weights
from graphtool.analyses.cost_change import CostChange
from graphtool.analyses.stats import Stats
from graphtool.compare.flat.pairing import Outlines
from graphtool.ir import Frame, Module, Node

ADDED, REMOVED, CHANGED, REWIRED = KINDS = *MARKS, "rewired"


class Difference(NamedTuple):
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
    differences: tuple[Difference, ...] = ()
    scope: tuple[str, ...] = ()
    """From the entry down, through the first call that leads here."""
    phase: str = ""
    source: tuple[Frame, ...] = ()
    times: int = 1
    """How many calls lead here."""
    holds: tuple[str, ...] = ()
    """The ops that an added or removed call brings or takes with it."""


class Counterpart(NamedTuple):
    computation: str
    nodes: dict[str, str]
    """From each new node's or parameter's name to the old one."""


@dataclass
class Comparison:
    old: Module
    new: Module
    """These two are reduced to what both recorded."""
    unreduced: Module
    """The new one as it was given."""
    changes: list[Change] = field(default_factory=list)
    counterparts: dict[str, Counterpart] = field(default_factory=dict)
    """By the name of the new computation."""
    notes: list[str] = field(default_factory=list)
    outlines: Outlines | None = None
    """The two programs step by step, if they differ."""

    @property
    def same(self) -> bool:
        return not self.changes

    @cached_property
    def cost(self) -> CostChange:
        assert self.outlines
        old, new = self.outlines[:2]
        weights = total_weights(old.program), total_weights(new.program)
        return CostChange(Stats(self.old, old.program), Stats(self.new, new.program), weights)

    @property
    def other_producer(self) -> str:
        """A note for graphs that differ, and that two versions or two frameworks made."""
        old, new = self.old.producer, self.new.producer
        if self.same or old == new or not (old and new):
            return ""
        return f"The old graph was made by {old}, and the new by {new}."
