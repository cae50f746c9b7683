"""What the pairing of whole programs says about the nodes of two computations."""

from collections import Counter

from graphtool.compare.changes import ADDED, CHANGED, REMOVED, Change, Difference
from graphtool.compare.flat.ends import are_in_place
from graphtool.compare.flat.outline import Step
from graphtool.compare.flat.pairing import Outlines
from graphtool.program.invocations import Instance, Invocation

Pairs = tuple[tuple[int, int], ...]


class Leads:
    def __init__(self, outlines: Outlines) -> None:
        self._outlines = outlines
        self._nodes: dict[tuple[Invocation, Invocation], dict[str, str]] = {}
        for step in outlines.old.steps:
            if step.partner and step.op.node and step.partner.op.node:
                self._note(step.op.instance, step.partner.op.instance)
        # Of the calls that share a computation, the one that is most alike speaks for all.
        self._by_names = {
            (old.computation.name, new.computation.name): nodes
            for (old, new), nodes in sorted(self._nodes.items(), key=lambda item: len(item[1]))
        }
        self.inputs = _positions(outlines.old.inputs, outlines.new.inputs)
        self.outputs = _positions(outlines.old.outputs, outlines.new.outputs)
        self.output_counts = len(outlines.old.outputs), len(outlines.new.outputs)
        self.are_inputs_in_place = are_in_place(outlines.old.inputs, outlines.new.inputs)

    def _note(self, old: Instance, new: Instance) -> None:
        if old.invocation.depth != new.invocation.depth or old.node.op != new.node.op:
            return
        callers = old.invocation.caller, new.invocation.caller
        if (old.invocation, new.invocation) not in self._nodes and callers[0] and callers[1]:
            self._note(callers[0], callers[1])
        self._nodes.setdefault((old.invocation, new.invocation), {}).setdefault(old.node.name, new.node.name)

    def nodes(self, old: str, new: str) -> dict[str, str]:
        """From old names to new ones, one to one."""
        first = {after: before for before, after in reversed(self._by_names.get((old, new), {}).items())}
        return {before: after for after, before in first.items()}

    def with_ops_followed(self, found: Counter[Change]) -> Counter[Change]:
        """An op that went into a fusion, out of one or into another has moved, and was neither removed nor added."""
        if not self._outlines.is_compiled:
            return found
        steps = {id(step.op.node): step for side in self._outlines[:2] for step in side.steps if step.op.node}
        result, told = Counter[Change](), set[Step]()
        for change, times in found.items():
            step = steps.get(id(change.node)) if change.kind in (ADDED, REMOVED) else None
            if not (step and step.partner):
                result[change] = times
            elif (new := step if step.is_new else step.partner) not in told:
                told.add(new)
                result[_moved(new)] = times
        return result


def _moved(new: Step) -> Change:
    assert new.partner
    node = new.op.instance.node
    homes = [each.op.instance.invocation.computation.name for each in (new.partner, new)]
    differences = [Difference("computation", *homes), Difference("type", new.partner.op.type, new.op.type)]
    site = new.op.instance.site
    return Change(
        CHANGED,
        node.op,
        node.name,
        homes[1],
        node,
        new.op.type,
        tuple(each for each in differences if each.old != each.new or each.what == "computation"),
        *site,
    )


def _positions(old: list[Step], new: list[Step]) -> Pairs:
    positions = {step: position for position, step in enumerate(new)}
    return tuple((position, positions[step.partner]) for position, step in enumerate(old) if step.partner)
