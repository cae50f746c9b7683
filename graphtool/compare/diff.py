"""The outcome of comparing two modules."""

from dataclasses import dataclass, field
from functools import cached_property

from graphtool.analyses.cost.traced_calls import total_weights
from graphtool.analyses.cost_change import CostChange
from graphtool.analyses.stats import Stats
from graphtool.compare.changes import Change, Counterpart
from graphtool.compare.pairing.ops import Pairing
from graphtool.ir import Module


@dataclass
class Diff:
    old: Module
    new: Module
    """These two are reduced to what both recorded."""
    unreduced: Module
    """The new one as it was given."""
    changes: list[Change] = field(default_factory=list)
    counterparts: dict[str, Counterpart] = field(default_factory=dict)
    """By the name of the new computation."""
    notes: list[str] = field(default_factory=list)
    pairing: Pairing | None = None
    """The two programs vertex by vertex, if they differ."""

    @property
    def same(self) -> bool:
        return not self.changes

    @cached_property
    def cost(self) -> CostChange:
        assert self.pairing
        old, new = self.pairing[:2]
        weights = total_weights(old.program), total_weights(new.program)
        return CostChange(Stats(self.old, old.program), Stats(self.new, new.program), weights)

    @property
    def other_producer(self) -> str:
        """A note for graphs that differ, and that two versions or two frameworks made."""
        old, new = self.old.producer, self.new.producer
        if self.same or old == new or not (old and new):
            return ""
        return f"The old graph was made by {old}, and the new by {new}."
