"""Give each step its partner on the other side: first within calls and routines that correspond, then across them."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import NamedTuple

from graphtool.compare.canonical import Canonical
from graphtool.compare.flat import ends
from graphtool.compare.flat.outline import Outline, Stage, Step, is_compiled
from graphtool.compare.flat.units import Unit, pair_units
from graphtool.compare.matching import UNMATCHED, Matching
from graphtool.compare.vertices import LITERAL, Graph
from graphtool.ir import Literal
from graphtool.ir.dialects.facts import Kind
from graphtool.program.phases import BACKWARD

# Any two norms share a few ops. With less than this in common, one has replaced the other.
_MOST_OF_IT = 0.8


class Outlines(NamedTuple):
    old: Outline
    new: Outline
    is_compiled: bool
    """Whether either is."""


def paired_outlines(before: Canonical, after: Canonical) -> Outlines:
    is_loose = is_compiled(before.module) or is_compiled(after.module)
    old, new = Outline(before, False, is_loose), Outline(after, True, is_loose)
    pair_units(old.units.root, new.units.root)
    ends.pair_inputs(old, new)
    ends.pair_outputs_by_name(old, new)
    # A snapshot of format 1 has neither calls nor routines.
    are_recorded = (before.module.version > 1) == (after.module.version > 1)
    _match(old, new, partial(_place_and_name, old.scopes & new.scopes) if are_recorded else _name)
    if are_recorded and all(any(not (each.partner or each.is_end) for each in side.steps) for side in (old, new)):
        strays = {each for side in (old, new) for each in side.steps if not each.partner}
        _match(old, new, _name)
        _part_chance_pairs(_of_one_side_only(old, new) if is_loose else (*old.steps, *new.steps), strays)
    ends.pair_outputs_by_source(old, new)
    return Outlines(old, new, is_loose)


def _home_of(unit: Unit, is_new: bool) -> Unit:
    """The nearest call that both sides make, as the new side has it."""
    shared = next(each for each in unit.upwards() if each.partner)
    return shared if is_new else shared.partner or shared


def _name(step: Step) -> Hashable:
    return step.name, step.op.phase == BACKWARD


def _place_and_name(shared_scopes: set[tuple[str, ...]], step: Step) -> Hashable:
    unit = step.unit
    if not unit.partner:
        # A helper that has come or gone leaves its ops in the call around it.
        is_helper = unit.is_function or any(each.partner for each in unit.walk())
        if not is_helper:
            return step.name, unit
    # Where one function makes every layer, only a scope tells the ops of a new layer from those of an old one.
    scope = step.scope if unit.is_function and step.scope not in shared_scopes else ()
    return step.name, step.op.phase == BACKWARD, _home_of(unit, step.is_new), step.routine, scope


def _match(old: Outline, new: Outline, key: Callable[[Step], Hashable]) -> None:
    seeds = [(each.index, each.partner.index) for each in old.steps if each.partner]
    matching = Matching(_Steps(old, key), _Steps(new, key), seeds)
    # The matching may undo a seed for a better fit, but an earlier round knew more.
    for step, position in zip(old.steps, matching.to_new, strict=True):
        if position != UNMATCHED and not (step.partner or new.steps[position].partner):
            step.partner, new.steps[position].partner = new.steps[position], step


def _of_one_side_only(old: Outline, new: Outline) -> list[Step]:
    """A compiler rewrites the insides of a routine that both sides call, and lends an op the record of another."""

    def place(step: Step) -> Hashable:
        return _home_of(step.unit, step.is_new), step.routine

    shared = set(map(place, old.steps)) & set(map(place, new.steps))
    return [each for each in (*old.steps, *new.steps) if not each.unit.partner or place(each) not in shared]


def _part_chance_pairs(steps: Iterable[Step], strays: set[Step]) -> None:
    """A module or a routine that came or went keeps its new partners only if most of it has found some."""
    groups: dict[Hashable, list[Step]] = {}
    for step in steps:
        if step.routine or not step.unit.partner:
            groups.setdefault((step.unit, step.routine), []).append(step)
    pending = list(groups)
    while pending:
        group = groups[pending.pop()]
        judged = [each for each in group if each.stage != Stage.DERIVED] or group
        if sum(bool(each.partner) for each in judged) < _MOST_OF_IT * len(judged):
            disturbed = set()
            for step in group:
                if step in strays and (other := step.partner):
                    step.partner = other.partner = None
                    disturbed.add((other.unit, other.routine))
            pending += disturbed & groups.keys()


class _Steps(Graph):
    def __init__(self, outline: Outline, key: Callable[[Step], Hashable]) -> None:
        self._steps = steps = outline.steps
        self.first_node, self.first_output = len(outline.inputs), len(steps) - len(outline.outputs)
        number = outline.canonical.numbering.number
        self.ops = [None if step.is_end else number(key(step)) for step in steps]
        self.labels = [number((op, step.label)) for op, step in zip(self.ops, steps, strict=True)]
        self.places = [(step.op.origin.scope, step.stage) for step in steps]
        self.inputs = [
            [LITERAL if isinstance(each, Literal) else each[0].index for each in step.reads] for step in steps
        ]
        self.users = [[] for _ in steps]
        for user, sources in enumerate(self.inputs):
            for port, source in enumerate(sources):
                if source != LITERAL:
                    self.users[source].append((user, port))

    def is_layout(self, vertex: int) -> bool:
        return self._steps[vertex].op.kind == Kind.LAYOUT
