"""Find what a traced loop carries from one trip to the next."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from jax.extend.core import subjaxprs

from graphtool.control_flow import common_form, faults, limits
from graphtool.control_flow.arithmetic import fits, possible_values, stand_for
from graphtool.control_flow.common_form import MismatchError, Slot
from graphtool.control_flow.conversion import current
from graphtool.control_flow.faults import Held
from graphtool.control_flow.limits import Drift, Limits
from graphtool.control_flow.memory import NumpyBuffer, Sharing, Writes
from graphtool.control_flow.number_checks import limits_of
from graphtool.control_flow.staging import BlockRun, stage
from graphtool.control_flow.variables import MISSING, Variable
from graphtool.support.unique_names import UniqueNames

# Types only widen, so they settle in a few rounds, or in one for each variable where they pass from one to the next.
_MAX_ROUNDS = 100
_GROWING = ("mul", "integer_pow", "square", "shift_left")


class Carry:
    """The variables that a body changes, in forms that are the same before and after it."""

    def __init__(
        self, body: Callable[..., None], roots: Sequence[object], rows: Sequence[Any] = (), trips: int | None = None
    ) -> None:
        """`trips` is None if it is not known while tracing."""
        conversion = current()
        self.forms: dict[Variable, Any] = {}
        self._first: dict[Variable, Any] = {}
        self._lost: set[Variable] = set()
        self._trips, self._may_lose = trips, trips is None
        self._shared: dict[tuple[Variable, int], Sharing] = {}
        self._made: dict[tuple[Variable, int, bool], NumpyBuffer] = {}
        self._before = dict(conversion.memories.writes)
        self._writes: Writes = {}
        self._started = conversion.memories.mark(
            (each for _, each, _ in conversion.reach.walk(roots)) if conversion.is_watching else ()
        )
        sums = conversion.compounding_sums
        was_probing, conversion.is_probing = conversion.is_probing, True
        try:
            for _ in range(_MAX_ROUNDS):
                muted, checks = conversion.muted_prints, len(conversion.last_checks)
                seen, self._run = dict(self.forms), self._trip(body, roots, rows)
                self._last = self._run.frozen(self._run.values)
                widened = [variable for variable in self._last if self._widen(variable)]
                if not (conversion.is_watching and self._widen_sharing()) and not widened:
                    break
                del conversion.last_checks[checks:]
            else:
                raise conversion.fail(
                    conversion.refusal("the types in this loop do not settle", "Give them before it.")
                )
        finally:
            conversion.is_probing = was_probing
        self._compounds = conversion.compounding_sums > sums
        settled, self.forms = self.forms, self._narrowed(self.forms)
        is_narrower = not all(map(common_form.is_same, settled.values(), self.forms.values()))
        if conversion.muted_prints > muted and not was_probing:
            self._trip_again(body, roots, rows)
        elif is_narrower and any(faults.checks_in(self._run.program.jaxpr)):
            # Some checks may now be needless. The samples stay those of the last round, so as to refuse nothing new.
            final, self.forms = self.forms, self._narrowed(seen)
            conversion.is_probing = True
            try:
                self._trip_again(body, roots, rows)
            finally:
                self.forms, conversion.is_probing = final, was_probing

    def _trip_again(self, body: Callable[..., None], roots: Sequence[object], rows: Sequence[Any]) -> None:
        self._run = self._trip(body, roots, rows)
        self._last = self._run.frozen(self.forms)

    def _unbounded(self, variable: Variable, slot: Slot, position: int) -> Slot:
        """Later trips may take a number anywhere."""
        anywhere = Limits(drift=Drift((id(self), variable, position)))
        return replace(slot, possible=slot.possible.unbounded(), limits=slot.limits and anywhere)

    def _narrowed(self, forms: dict[Variable, Any]) -> dict[Variable, Any]:
        """With the limits that hold on all trips, going by what one trip makes of any number."""

        def narrowed(variable: Variable, slot: Slot, position: int) -> Slot:
            if not slot.limits:
                return slot
            ends = (common_form.in_slots(forms[variable], each[variable]) for each in (self._first, self._last))
            first, last = (limits_of(each[position]) for each in ends)
            drift = last and last.drift
            if first and drift and drift.carried == (id(self), variable, position) and self._trips is not None:
                return replace(slot, limits=first.after_trips(drift, self._trips))
            return replace(slot, limits=limits.union(first, last and Limits(last.low, last.high)))

        return {variable: common_form.with_slots(form, partial(narrowed, variable)) for variable, form in forms.items()}

    def _trip(self, body: Callable[..., None], roots: Sequence[object], rows: Sequence[Any]) -> BlockRun:
        """Any trip, so it comes after the writes of the one before."""
        memories = current().memories
        with memories.apart():
            memories.merge(self._writes)
            return stage(body, roots, self.forms, rows, list(self._shared.values()), can_unroll=not self._may_lose)

    def _widen_sharing(self) -> bool:
        """Each carried array shares memory with its first value, and with its last of any trip."""
        memories, before = current().memories, self._shared
        renamed: dict[NumpyBuffer, NumpyBuffer] = {}
        self._shared = {}
        for variable, form in self.forms.items():
            ends = (common_form.in_slots(form, each[variable]) for each in (self._first, self._last))
            for position, (first, last) in enumerate(zip(*ends, strict=True)):
                slot, end = (variable, position), memories.handed_on(last, self._run.writes)
                # What a trip makes is new in each round, so it goes by the first slot that holds it.
                for each in end.memories:
                    if not self._lasts(each):
                        key = (*slot, each.is_foreign)
                        renamed.setdefault(each, self._made.setdefault(key, NumpyBuffer(each.is_foreign)))
                        memories.stand_in(renamed[each], each)
                kept = frozenset(renamed.get(each, each) for each in end.memories)
                start = before.get(slot, Sharing()).union(memories.handed_on(first, self._before))
                self._shared[slot] = start.union(Sharing(kept, missed=end.missed))
        written = len(self._writes)
        self._writes |= {
            each: write
            for each, write in self._run.writes.items()
            if self._lasts(each) and write != self._before.get(each)
        }
        return len(self._writes) > written or self._shared != before

    def _lasts(self, memory: NumpyBuffer) -> bool:
        return memory.number < self._started or memory in self._made.values()

    def _widen(self, variable: Variable) -> bool:
        if variable in self._lost:
            return False
        first = self._first.setdefault(variable, common_form.frozen(variable.get()))
        before = self.forms.get(variable, first)
        try:
            joined = common_form.join(before, self._last[variable], from_zero=self._may_lose)
            self.forms[variable] = common_form.with_slots(joined, partial(self._unbounded, variable))
        except MismatchError as mismatch:
            conversion = current()
            problem = (
                f"{variable.label} is {mismatch.one} before a traced loop, and {mismatch.other} after a trip of it"
            )
            hint = (
                "Set it before the loop."
                if first is MISSING
                else "A loop in a graph keeps each variable's shape and structure."
            )
            if not (self._may_lose and variable.is_local):
                raise conversion.fail(conversion.refusal(problem, hint)) from None
            conversion.lost[variable.label], self.forms[variable] = conversion.refusal(problem, hint), MISSING
            self._lost.add(variable)
            return first is not MISSING
        return not common_form.is_same(before, self.forms[variable])

    def may_overflow(self, trips: int, besides: Variable) -> bool:
        slots = [
            slot for variable, form in self.forms.items() if variable != besides for slot in common_form.slots(form)
        ]
        ints = [each for each in slots if each.is_python and each.dtype.kind == "i"]
        if ints and _multiplies_ints(self._run.program.jaxpr):
            return True
        # No trip adds more than the spread of the values that were seen, unless the sums feed each other.
        for slot in (each for each in ints if each.possible.values):
            seen = slot.possible
            growth = 2 ** min(trips, 64) if self._compounds else trips
            if not fits(seen.largest + (seen.values[-1] - seen.values[0]) * growth, slot.dtype):
                return True
        return False

    def start(self) -> Held:
        return self._held(self._first, lambda leaf: leaf)

    def step(self, carry: Held, row: Sequence[Any] = ()) -> Held:
        return self._held(self._last, self._run.replay(*carry.values(), *row))

    def _held(self, values: dict[Variable, Any], live: Callable[[Any], Any]) -> Held:
        """Under the variables' names, which the graph then shows."""
        names, held = UniqueNames(), Held()
        for variable, form in self.forms.items():
            name = re.sub(r"\W+", "_", variable.label).strip("_")
            held.update((names.take(name), each) for each in common_form.fitted(form, values[variable], live))
        return held

    def values(self, carry: Held) -> dict[Variable, Any]:
        given = iter(carry.values())
        return {variable: common_form.filled(form, given) for variable, form in self.forms.items()}

    def finish(self, carry: Held, fault: faults.Fault | None) -> None:
        slots = [slot for form in self.forms.values() for slot in common_form.slots(form)]
        if current().is_loose and any(each.limits and each.dtype.kind == "i" for each in slots):
            problem = "a Python int could overflow in this loop, which runs after the converted call has returned"
            raise current().refusal(problem, "Pass this function to graphtool.autograph too.")
        carry = current().after_check(fault, carry)
        if current().is_watching:
            current().memories.merge(self._run.writes)
            carry = Held(zip(carry, current().memories.results(carry.values(), self._shared.values()), strict=True))
        for variable, value in self.values(carry).items():
            # After a loop that is sure to run, a count is no longer at its first value.
            last = possible_values(self._last.get(variable))
            if last and not self._may_lose and (possible := possible_values(value)):
                stand_for(value, possible.having(last.values))
            variable.set(value)


def _multiplies_ints(jaxpr: Any) -> bool:
    """Weakly typed ones, which come of Python's."""
    products = (each.outvars[0].aval for each in jaxpr.eqns if each.primitive.name in _GROWING)
    return any(each.weak_type and each.dtype.kind == "i" for each in products) or any(
        map(_multiplies_ints, subjaxprs(jaxpr))
    )
