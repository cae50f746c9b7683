"""Find the events: first what the user's code does differently, then what follows, then whatever is left."""

from collections.abc import Iterable

from graphtool.compare.changes import CHANGED, Change, Comparison, Difference
from graphtool.compare.flat.outline import Stage, Step
from graphtool.compare.flat.pairing import Outlines
from graphtool.compare.report import interface
from graphtool.compare.report.consequences import Causes
from graphtool.compare.report.deltas import deltas_of
from graphtool.compare.report.events import Event
from graphtool.compare.report.moves import move_events
from graphtool.compare.report.op_entries import described
from graphtool.compare.report.remainder import Told, compiler_event, remaining_changes
from graphtool.compare.report.retyping import Retyping, swaps_in, swaps_text
from graphtool.compare.report.structure import Structure
from graphtool.compare.report.wrappers import wrapper_events
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import common_name
from graphtool.ir.types import is_float, size_of
from graphtool.program.flow import OUTPUT, PORT

_BOOKKEEPING = ("add", "add_any", "dynamic_slice", "dynamic_update_slice")


def find_events(comparison: Comparison, outlines: Outlines) -> tuple[list[Event], list[Change]]:
    """With the changes that no event accounts for."""
    finder = _Finder(outlines)
    events = finder.events()
    donations = list(interface.donation_events(outlines))
    renames = interface.rename_event(outlines, is_alone=not events and not donations)
    compiled = compiler_event(outlines) if outlines.is_compiled else None
    new_ends, new_shape = finder.has_new_ends or bool(renames), finder.has_new_shape or bool(renames or compiled)
    left = remaining_changes(comparison, outlines, Told(finder.retyping.swaps, new_ends, new_shape, bool(donations)))
    return [*events, *donations, *filter(None, [renames, compiled])], list(left)


class _Finder:
    def __init__(self, outlines: Outlines) -> None:
        self._outlines = outlines
        self._structure, self._causes = Structure(outlines), Causes()
        self._deltas = deltas_of(outlines)
        self.retyping = Retyping(outlines.new, self._deltas)
        self._strays = [step for side in outlines[:2] for step in side.steps if not step.partner]
        self._settings = {step: own for step in self._deltas if (own := self.retyping.own_settings(step))}
        self._moved = [step for step, delta in self._deltas.items() if delta.moves]
        self._wrappers = wrapper_events(outlines)
        # Another optimiser nests its state in another way.
        self.has_new_ends = any(each.is_end or each.stage == Stage.UPDATE for each in self._strays)
        self.has_new_shape = bool(self._strays or self._moved or self._wrappers)
        self._casts = self.retyping.casts_among(self._strays)
        # Whatever caused a collective, it is worth an entry, and it is itself the cause of nothing.
        self._collectives = [step for step in self._strays if step.op.kind == Kind.COLLECTIVE and step.unit.partner]
        self._apart = self._casts.union(self._collectives)

    def events(self) -> list[Event]:
        causes = self._causes
        causes.add([*self._wrappers, *self._structure.weight_events()])
        for stage in (Stage.OWN, Stage.UPDATE):
            self._tell(stage, self._apart)
            self._follow()
        of_inputs = self.retyping.input_events()
        incidental = self._casts | (self._bookkeeping() if causes.events or of_inputs or self._collectives else set())
        self._tell(Stage.DERIVED, incidental | self._apart)
        self._follow()
        causes.add(of_inputs)
        causes.spread(lambda step, _: step in self._deltas)
        for step in causes.unexplained(self.retyping.steps):
            if event := self.retyping.event_for(step):
                causes.attach(step, event)
        causes.add(event for step in self._collectives for event in self._structure.events([step]))
        causes.attach_to_nearest(incidental)
        causes.add(
            self._setting_event(each, self._deltas[each].types) for each in causes.unexplained(self.retyping.steps)
        )
        causes.add(self._structure.events(causes.unexplained(step for step in self._strays if not step.is_end)))
        causes.attach_by_path(step for step in self._strays if step.is_end)
        causes.add(interface.end_events(self._outlines, causes.unexplained(self._strays)))
        return causes.events

    def _bookkeeping(self) -> set[Step]:
        """A backward pass sums, stacks, reshapes and orders its terms as the forward pass dictates."""
        found = {step for step in self._moved if step not in self._settings}
        found.update(step for step in self._strays if _only_arranges(step) and step not in self._apart)
        return {step for step in found if _stage_of(step) == Stage.DERIVED and not step.is_end}

    def _tell(self, stage: Stage, incidental: set[Step]) -> None:
        def left(steps: Iterable[Step]) -> list[Step]:
            of_stage = [each for each in steps if _stage_of(each) == stage and each not in incidental]
            # A step may be in a new checkpoint and have a new setting too.
            return of_stage if stage == Stage.OWN else self._causes.unexplained(of_stage)

        strays = [each for each in self._causes.unexplained(left(self._strays)) if not each.is_end]
        settings, moved = left(self._settings), left(self._moved)
        self._causes.add(self._structure.events(strays))
        self._causes.add(self._setting_event(step, self._settings[step]) for step in settings)
        self._causes.add(move_events(moved, self._deltas))

    def _setting_event(self, step: Step, differences: list[Difference]) -> Event:
        is_type = all(each.what == "type" for each in differences)
        detail = swaps_text(swaps_in(differences)) if is_type else described(differences)
        return Event(CHANGED, f"output {step.name}" if step.op.kind == OUTPUT else step.name, detail, [step])

    def _follow(self) -> None:
        differing = [step for step in (*self._strays, *self._settings, *self._moved) if step not in self._apart]
        self._causes.attach_by_place(step for step in differing if _stage_of(step) == Stage.DERIVED)
        self._causes.spread(self._may_follow)

    def _may_follow(self, step: Step, event: Event) -> bool:
        if step in self._apart:
            return False
        if step.partner:
            if step not in self._deltas or (step in self._settings and _stage_of(step) != Stage.DERIVED):
                return False
            return step not in self.retyping.from_inputs or bool(self._deltas[step].moves)
        if step.stage == Stage.UPDATE and not step.is_end:
            return bool(event.weights) and not self._structure.is_whole_routine(step)
        return step.is_end or step.stage == Stage.DERIVED


def _only_arranges(step: Step) -> bool:
    is_index = size_of(step.op.type) == 1 and not is_float(step.op.type)
    is_idle = not (step.users and step.sources)
    return step.op.kind in (Kind.LAYOUT, PORT) or common_name(step.name) in _BOOKKEEPING or is_index or is_idle


def _stage_of(step: Step) -> Stage:
    """An op that one side needs only for its derivative is derived on both."""
    if step.op.kind == OUTPUT and step.sources:
        return _stage_of(step.sources[0])
    return Stage.DERIVED if step.partner and step.partner.stage == Stage.DERIVED else step.stage
