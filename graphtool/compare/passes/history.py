"""What XLA's passes did to some ops, and to the ops that were made from them."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from graphtool.compare.changes import ADDED, CHANGED, REMOVED
from graphtool.compare.passes.lineage import Lineage
from graphtool.compare.passes.state import PassState, Source
from graphtool.errors import shorten
from graphtool.exporters.hlo.inventory import Instruction
from graphtool.exporters.hlo.shapes import read_shape
from graphtool.ir import Frame
from graphtool.support import brackets

FUSED = "fused"
# Every sharding starts with the same.
_MESH = re.compile(r"mesh\[[^\]]*\], ")


class TrackedOp(NamedTuple):
    op: str
    name: str
    """XLA's own."""
    type: str
    line: Frame | None
    fusion: str


class PassEvent(NamedTuple):
    pass_: str
    event: str
    op: TrackedOp
    """As it was before the pass, if it was there."""
    detail: str


class History(NamedTuple):
    events: list[PassEvent]
    left: list[TrackedOp]
    """After the last pass."""


def history_of_ops(passes: Sequence[str], states: Sequence[PassState], at: int, names: Collection[str]) -> History:
    """`names` are in `states[at]`. There is a state on each side of every pass."""
    steps = [Lineage(*pair) for pair in pairwise(states)]
    state = states[at]
    plumbing = {name: state.source(name) for name in names if state.is_plumbing(state.instructions[name])}
    names = [source.instruction.name if (source := plumbing.get(name)) else name for name in names]
    fusions = [state.instructions[name] for name in names if state.instructions[name].op == "fusion"]
    followed = [{*names, *(name for each in fusions for name in state.inside(each))}]
    for step in reversed(steps[:at]):
        followed.insert(0, set(filter(None, map(step.earlier, followed[0]))))
    for step in steps[at:]:
        followed.append(_offspring(step, followed[-1]))
    return _history(passes, steps, states[-1], followed, with_fusions=bool(fusions))


def history_of_line(passes: Sequence[str], states: Sequence[PassState], is_line: Callable[[Frame], bool]) -> History:
    """An op belongs to each line in its stack. One that has none belongs with the op that it was made from, or for."""

    def on_line(state: PassState, names: Collection[str]) -> set[str]:
        return {name for name in names if any(map(is_line, state.origin(state.instructions[name]).stack))}

    steps = [Lineage(*pair) for pair in pairwise(states)]
    followed = [on_line(states[0], states[0].instructions)]
    for step in steps:
        new = step.new
        kept = {
            name
            for name in _offspring(step, followed[-1])
            if (step.earlier(name) and name not in step.inlined_from) or not new.origin(new.instructions[name]).stack
        }
        kept |= on_line(new, step.fresh)
        serving = (name for name, user in step.made_for.items() if user in kept and name in step.made_from)
        followed.append(kept | {name for name in serving if not new.origin(new.instructions[name]).stack})
    return _history(passes, steps, states[-1], followed, with_fusions=False)


def _offspring(step: Lineage, names: set[str]) -> set[str]:
    found = {name for name in names if name in step.new.instructions}
    found |= {name for table in (step.renamed, step.made_from) for name, parent in table.items() if parent in names}
    return found | {name for name, calls in step.inlined_from.items() if not names.isdisjoint(calls)}


def _history(
    passes: Sequence[str], steps: Sequence[Lineage], last: PassState, followed: Sequence[set[str]], with_fusions: bool
) -> History:
    def shown(state: PassState, names: set[str]) -> list[Instruction]:
        found = [each for name, each in state.instructions.items() if name in names] if names else []
        ops = (each for each in found if each.op != "parameter" or state.home[each.name] == state.entry)
        return [each for each in ops if (with_fusions or each.op != "fusion") and not state.is_plumbing(each)]

    events = [
        PassEvent(name, *event)
        for name, step, (before, after) in zip(passes, steps, pairwise(followed), strict=True)
        for event in _PassEvents(step).events(shown(step.old, before), shown(step.new, after))
    ]
    return History(events, [_op(last, each) for each in shown(last, followed[-1])])


class _PassEvents:
    def __init__(self, step: Lineage) -> None:
        self._step, self._old, self._new = step, step.old, step.new

    @cached_property
    def _heirs(self) -> dict[str, str]:
        return {old: new for new, old in self._step.renamed.items()}

    def events(
        self, before: Sequence[Instruction], after: Sequence[Instruction]
    ) -> Iterator[tuple[str, TrackedOp, str]]:
        for was in before:
            if was.name not in self._new.instructions and was.name not in self._heirs:
                yield self._ending(was)
        known = {each.name: each for each in before}
        for now in after:
            earlier = self._step.earlier(now.name)
            if earlier in known:
                yield from self._change(known[earlier], now)
            elif earlier != now.name:
                yield ADDED, _op(self._new, now), self._beginning(now)

    def _ending(self, was: Instruction) -> tuple[str, TrackedOp, str]:
        op = _op(self._old, was)
        if was.op == "fusion" and (result := self._old.source(was.name, element=(0,))):
            heir = self._heirs.get(result.instruction.name, result.instruction.name)
            if heir in self._new.instructions and (fusion := self._new.fusion_of(heir)):
                return FUSED, op, f"into {fusion.name}"
        if was.callees and any(was.name in calls for calls in self._step.inlined_from.values()):
            return REMOVED, op, "inlined"
        replacement = self._step.replaced_by.get(was.name)
        return REMOVED, op, f"replaced by {replacement}" if replacement else ""

    def _beginning(self, now: Instruction) -> str:
        step = self._step
        if calls := step.inlined_from.get(now.name):
            return f"inlined from {calls[0]}"
        if earlier := step.earlier(now.name):
            return f"as a copy of {earlier}"
        if step.made_for.get(now.name):
            return f"between {step.made_from[now.name]} and {step.made_for[now.name]}"
        return f"from {step.made_from[now.name]}" if now.name in step.made_from else ""

    def _change(self, was: Instruction, now: Instruction) -> Iterator[tuple[str, TrackedOp, str]]:
        left, entered = self._old.fusion_of(was.name), self._new.fusion_of(now.name)
        is_renamed, op = was.name != now.name, _op(self._old, was)
        if entered and not (left and self._step.earlier(entered.name) == left.name):
            yield FUSED, op, f"into {entered.name}" + (f", as {now.name}" if is_renamed else "")
        elif is_renamed and was.name in self._new.instructions:
            yield ADDED, _op(self._new, now), self._beginning(now)
        else:
            details = [f"now {now.name}"] if is_renamed else []
            if left and not entered:
                details.append(f"taken out of {left.name}")
            if now.name in self._step.inlined_from:
                details.append(self._beginning(now))
            elif was.op != "fusion":
                details += self._other_operands(was, now)
            if details := [*details, *_differences(was, now)]:
                yield CHANGED, op, "; ".join(details)

    def _other_operands(self, was: Instruction, now: Instruction) -> list[str]:
        before = [each.instruction.name for each in self._old.operands(Source(was)) if each]
        after = [each.instruction.name for each in self._new.operands(Source(now)) if each]
        if len(before) != len(after):
            return [f"operands {len(before)} → {len(after)}"]
        pairs = {old: new for old, new in zip(before, after, strict=True) if self._step.earlier(new) != old}
        return [shorten(f"reads {', '.join(pairs.values())} for {', '.join(pairs)}", 100)] if pairs else []


def _op(state: PassState, instruction: Instruction) -> TrackedOp:
    line = next((frame for frame in state.origin(instruction).stack if not frame.library), None)
    fusion = state.fusion_of(instruction.name)
    return TrackedOp(instruction.op, instruction.name, _facts(instruction)["type"], line, fusion.name if fusion else "")


def _facts(instruction: Instruction) -> dict[str, str]:
    facts = {"type": instruction.shape, "value": instruction.literal}
    # Text that the parser would refuse is shown as it stands.
    with contextlib.suppress(ValueError):
        facts["type"] = read_shape(instruction.shape)[0]
        if not instruction.shape.startswith("("):
            facts["layout"] = "".join(instruction.shape.partition("{")[1:])
        facts |= dict(each.partition("=")[::2] for each in brackets.split(instruction.attributes) if each)
    return facts


def _brief(value: str | None) -> str:
    return shorten(_MESH.sub("", value or "none"), 40)


def _differences(was: Instruction, now: Instruction) -> list[str]:
    if was is now:
        return []
    old, new = _facts(was), _facts(now)
    if old["type"] != new["type"]:
        old["layout"] = new["layout"] = ""
    differing = [key for key in old | new if old.get(key, "") != new.get(key, "")]
    found = [f"{key} {_brief(old.get(key))} → {_brief(new.get(key))}" for key in differing]
    return ["layout of an element"] if was.shape != now.shape and not found else found
