"""New sizes and element types, told once, at the input or the op where they start."""

import math
import re
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress

from graphtool.compare.changes import CHANGED, Difference
from graphtool.compare.differences import describe
from graphtool.compare.flat.outline import Outline, Stage, Step
from graphtool.compare.flat.units import unnumbered
from graphtool.compare.report.deltas import Delta
from graphtool.compare.report.events import Event, first_of
from graphtool.compare.report.places import MOST_SERIES, shortest_paths, spans
from graphtool.errors import count, shorten
from graphtool.ir.dialects.attributes import SHAPE_ATTRIBUTES
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.types import bytes_of, element_name
from graphtool.program.flow import PORT
from graphtool.support.reachability import components, reachable

Swap = tuple[str, str]
TYPE_ATTRIBUTES = SHAPE_ATTRIBUTES | {"dtype", "new_dtype", "preferred_element_type"}
_WORD = re.compile(r"\w+")
_WORD_OR_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?|[a-zA-Z_]\w*")
_BETWEEN_SIZES = re.compile(r"(?<=\d)[x_](?=\d)")
_MOST_SWAPS = 4
# From a size to a constant that was worked out from it, as in `sum(x) / n`.
_STEPS_TO_A_SIZE = 3
# bfloat16 keeps less than three digits.
_ROUNDING = 0.01


def swaps_in(differences: Iterable[Difference]) -> list[Swap]:
    """`f32[4,8]` against `f16[4,9]` has two."""
    swaps: list[Swap] = []
    for what, old, new in differences:
        before, after = _WORD.findall(old), _WORD.findall(new)
        if what == "type":
            swaps += zip(before, after, strict=True) if len(before) == len(after) else [(old, new)]
    return [pair for pair in dict.fromkeys(swaps) if pair[0] != pair[1]]


def swaps_text(swaps: Sequence[Swap]) -> str:
    ordered = sorted(swaps[:_MOST_SWAPS], key=lambda swap: swap[0].isdecimal())
    first_size = next((swap for swap in ordered if swap[0].isdecimal()), None)
    texts = [
        f"{'size ' if swap == first_size else ''}{shorten(swap[0], 30)} → {shorten(swap[1], 30)}" for swap in ordered
    ]
    rest = len(swaps) - len(ordered)
    return ", ".join(texts) + (f" and {rest} more" if rest else "")


class Retyping:
    def __init__(self, new: Outline, deltas: Mapping[Step, Delta]) -> None:
        self._new, self._deltas = new, deltas
        self.steps = {step: None for step, delta in deltas.items() if delta.types}
        self.swaps = self._swaps_of(self.steps)
        self._inputs = [step for step in new.inputs if step in self.steps]
        self._swaps_of_inputs = self._swaps_of(self._inputs)
        self.from_inputs = reachable(self._inputs, lambda step: self.steps.keys() & step.neighbours())
        self._told: dict[Swap, Event] = {}

    def _swaps_of(self, steps: Iterable[Step]) -> list[Swap]:
        return swaps_in(dict.fromkeys(each for step in steps for each in self._deltas[step].types))

    def own_settings(self, step: Step) -> list[Difference]:
        """Without those that follow from new types. For a step where a new type starts, that type."""
        types, settings, _ = self._deltas[step]
        # A broadcast or an iota may have the size of an input that it does not read.
        if types and self._starts_at(step) and not all(follows_from(each, self._swaps_of_inputs) for each in types):
            return [each for each in settings if each.what not in TYPE_ATTRIBUTES] or types
        if not settings or not self.steps:
            return settings
        is_near = not self.steps.keys().isdisjoint(reachable([step], Step.neighbours, _STEPS_TO_A_SIZE))
        is_retyped = not self.steps.keys().isdisjoint([step, *step.sources])
        return [
            each
            for each in settings
            if not (is_retyped and each.what in TYPE_ATTRIBUTES)
            and not ((is_near or (step.op.region.parent and each.new.isdecimal())) and follows_from(each, self.swaps))
        ]

    def _starts_at(self, step: Step) -> bool:
        assert step.partner
        has_new_source = any(not each.partner for side in (step, step.partner) for each in side.sources)
        return bool(step.op.node) and not has_new_source and self.steps.keys().isdisjoint(step.sources)

    def casts_among(self, strays: Sequence[Step]) -> set[Step]:
        """Those that came or went beside a value of a new type, once an input has one."""
        layouts = [step for step in strays if step.op.kind in (Kind.LAYOUT, PORT)] if self._inputs else []
        found: set[Step] = set()
        for group in components(layouts, Step.neighbours):
            around = {each for step in group for each in step.neighbours()}.difference(group)
            is_beside = any(each in self.steps or each.partner in self.steps for each in around)
            if is_beside and all(each.partner for each in around):
                found.update(group)
        return found

    def input_events(self) -> list[Event]:
        """Inputs that share a new size are one event, as are those with one new sharding."""
        links: dict[Step, list[Step]] = {step: [] for step in self._inputs}
        first: dict[Hashable, Step] = {}
        for step in self._inputs:
            # A weight that is split in another way also has another size on each device.
            for mark in self._details_of([step]) or self._swaps_of([step]):
                links[step].append(first.setdefault(mark, step))
                links[first[mark]].append(step)
        events = []
        for group in components(links, links.__getitem__):
            detail = first_of(map(describe, self._details_of(group)), 2) or swaps_text(self._swaps_of(group))
            size = sum(bytes_of(each.op.type) or 0 for each in group)
            events.append(Event(CHANGED, self._named(group), detail, followers=group, bytes=size))
            self._told |= dict.fromkeys(self._swaps_of(group), events[-1])
        return events

    def event_for(self, step: Step) -> Event | None:
        """That of the inputs whose new sizes it has."""
        events = [self._told.get(swap) for swap in self._swaps_of([step])]
        return events[0] if events and all(events) else None

    def _details_of(self, steps: Iterable[Step]) -> list[Difference]:
        return [each for step in steps for each in self._deltas[step].types if each.what != "type"]

    def _named(self, group: list[Step]) -> str:
        """An optimiser's state goes without saying."""
        new = self._new
        read = [step for step in group if any(user.stage == Stage.OWN for user in step.users)] or group
        names = {step.name for step in read if step.op in new.graph.weights.arrays}
        owners = {
            unit: None for unit in new.units.root.walk() if not (unit.is_function or names.isdisjoint(unit.weights))
        }
        leaves = [unit for unit in owners if unit.path and owners.keys().isdisjoint(unit.children)]
        owned = {name for unit in leaves for name in unit.weights}
        paths = [unit.path for unit in leaves]
        is_short = len(set(map(unnumbered, paths))) <= MOST_SERIES
        parts = [f"the weights of {spans(paths) if is_short else count(len(set(paths)), 'module')}"] if paths else []
        if others := [step for step in read if step.name not in owned]:
            parts.append(f"input {spans(shortest_paths(new, others))}")
        return " and ".join(parts)


def follows_from(difference: Difference, swaps: Collection[Swap]) -> bool:
    """Whether a setting or a constant was worked out from what changed, as a mean's divisor or a padding is."""
    before, after = (_WORD_OR_NUMBER.findall(_BETWEEN_SIZES.sub(" ", each)) for each in difference[1:])
    pairs = zip(before, after, strict=False)
    return (
        len(before) == len(after)
        and before != after
        and all(one == other or _is_derived(one, other, swaps) for one, other in pairs)
    )


def _is_derived(old: str, new: str, swaps: Collection[Swap]) -> bool:
    if (element_name(old), element_name(new)) in swaps:
        return True
    with suppress(ValueError, ArithmeticError):
        one, other = float(old), float(new)
        sizes = [(int(before), int(after)) for before, after in swaps if before.isdecimal() and after.isdecimal()]
        if len(sizes) < len(swaps) and math.isclose(one, other, rel_tol=_ROUNDING):
            return True
        if any((one, other) in ((before - 1, after - 1), (before // 2, after // 2)) for before, after in sizes):
            return True
        ratios = [(after / before) ** power for before, after in sizes for power in (1, -1, 0.5, -0.5, 2, -2)]
        return any(math.isclose(other / one, ratio, rel_tol=_ROUNDING) for ratio in ratios)
    return False
