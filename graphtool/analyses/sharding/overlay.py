"""How values are spread over devices. `view/sharded.py` puts that into pictures."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from graphtool.analyses.overlay import Overlay
from graphtool.ir import Node, lookup
from graphtool.program.invocations import Instance, Member
from graphtool.program.liveness import Usage

if TYPE_CHECKING:
    from graphtool.analyses.sharding.table import ShardedArray, ShardingTable

_MAX_SHOWN = 3
_SHARDING, _CHANGE = "sharding", "sharding changes"

_Facts = tuple[tuple[str, str], ...]


class Shardings(Overlay[_Facts]):
    """A value is some distinct facts. One more of a kind than can be shown stands for all the rest."""

    colourings = ("sharding",)
    nothing = ()

    @cached_property
    def table(self) -> "ShardingTable":
        """Every command imports this file, and few programs are sharded."""
        from graphtool.analyses.sharding.table import ShardingTable

        return ShardingTable(self.program)

    def own(self, usage: Usage, node: Node) -> _Facts:
        """In any call of its computation."""
        if not self._may_have_one(node):
            return ()
        computation = usage.computation.name
        arrays = self.table.in_any_call(computation, node)
        return self._facts(Instance(self.program.root(computation), node), arrays)

    def over(self, members: Iterable[Member]) -> _Facts:
        """A call or a tuple that is only counted in another op's box adds none of its results."""
        facts = []
        for position, each in enumerate(members):
            if isinstance(each, Instance) and self._may_have_one(each.node):
                is_own = not position or not (each.node.calls or "tuple" in each.node.op)
                facts.append(self._facts(each, self.table.arrays(each) if is_own else None))
        return self.all_of(facts)

    def total(self, usage: Usage) -> _Facts:
        """A call is described by its own results, and not by the values inside it."""
        return self.nothing

    def both(self, one: _Facts, other: _Facts) -> _Facts:
        if not other:
            return one
        distinct = dict.fromkeys(one + other)
        by_kind = ([each for each in distinct if each[0] == kind] for kind in (_SHARDING, _CHANGE))
        return tuple(each for facts in by_kind for each in facts[: _MAX_SHOWN + 1])

    def facts(self, value: _Facts) -> list[tuple[str, str]]:
        by_kind = {kind: [text for key, text in value if key == kind] for kind, _ in value}
        return [
            (kind, "; ".join(texts if len(texts) <= _MAX_SHOWN else [*texts[:_MAX_SHOWN], "…"]))
            for kind, texts in by_kind.items()
        ]

    def _may_have_one(self, node: Node) -> bool:
        if self.program.module.report.placement:
            return True
        return any(each.details and lookup(each.details, "sharding") for each in node.results)

    def _facts(self, instance: Instance, arrays: "Iterable[ShardedArray] | None") -> _Facts:
        texts, table = [], self.table
        for array in arrays or ():
            if array.sharding:
                rank, category = table.category(array.sharding)
                is_evident = rank and not array.sharding.manual
                texts.append(table.text(array) if is_evident else f"{table.text(array)}, {category}")
        if not texts and arrays is not None:
            # What cannot be read is shown as it is written.
            texts = [lookup(each.details, "sharding") for each in instance.node.results]
        facts = [*((_SHARDING, each) for each in texts), (_CHANGE, table.change(instance))]
        return self.both((), tuple(each for each in facts if each[1]))
