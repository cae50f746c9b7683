"""Run a loop trip by trip, and hand the trips of a long one to its compiled form while they bring nothing new.

Nothing is new in a trip whose results are finite and in which no NaN decides anything, whatever it masked on the way.
Nor is it in a trip that repeats the last: the same elements are wrong for the same reasons, as happens once a NaN has
settled in the carry.
"""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np

from graphtool.run.values import refs
from graphtool.run.values.compiled import STRETCH, CompiledLoop, can_compile
from graphtool.run.values.held import Array, Decided, RunValue, are_equal, compact, first_parting, joined, part, tidied
from graphtool.run.values.ledger import Ledger, Moment, Runner
from graphtool.run.values.plan import PlannedOp, placeholder
from graphtool.run.values.trips import Loop

# About as many trips as take the time of compiling one. A comparison sees no compiled trip, so it waits longer.
PATIENCE = 200
_PATIENCE_WHEN_COMPARING = 2 * STRETCH


class _Trip(NamedTuple):
    """One that was run op by op."""

    number: int
    before: list[RunValue]
    carry: list[RunValue]
    rows: list[RunValue]
    counts: Array
    """How many NaNs and infinities each op made."""
    first_tag: int


class Loops:
    def __init__(self, ledger: Ledger, run_body: Runner) -> None:
        self._ledger, self._run_body = ledger, run_body
        self._compiled: dict[PlannedOp, CompiledLoop | None] = {}

    def run(self, step: PlannedOp, operands: Sequence[RunValue], moment: Moment) -> list[RunValue]:
        loop = Loop.of(step)
        of_condition, constants, carry, sliced = loop.split(operands)
        stacks: list[list[RunValue]] = [[] for _ in step.equation.outvars[len(carry) :]]
        on_device: list[Any] = []
        by_condition: Decided = {}
        trip, next_try, pause = 0, 0, 1
        while trip != loop.length:
            now = moment.on_trip(trip)
            compiled = self._compiled_form(step, loop) if trip >= next_try else None
            counts, first_tag = self._counts(compiled), self._ledger.births.next_tag
            going = self._run_body(loop.condition, [*of_condition, *carry], now)[0] if loop.condition else None
            if going and going.decided:
                by_condition = compact([*by_condition.items(), *going.decided.items()])
            if going and not np.any(going.array):
                carry = [each.with_parting(first_parting([going, each])) for each in carry] if going.parting else carry
                break
            rows = [part(each, partial(_row, index=loop.row(trip))) for each in sliced]
            results = self._run_body(loop.body, [*constants, *carry, *rows], now)
            before, carry, rows = carry, results[: len(carry)], results[len(carry) :]
            if going and going.array.ndim:
                carry = [joined(pair, partial(_chosen, going.array)) for pair in zip(carry, before, strict=True)]
            for stack, row in zip(stacks, rows, strict=True):
                stack.append(part(row, lambda array: array[None]))
            self._ledger.trips[step] += 1
            trip += 1
            if compiled:
                on_device = on_device or [jax.device_put(each.array) for each in (*of_condition, *constants, *sliced)]
                last = _Trip(trip - 1, before, carry, rows, self._counts(compiled) - counts, first_tag)
                done, carry = self._skip(compiled, last, on_device, constants, sliced, stacks, len(moment.trips))
                trip += done
                pause = 1 if done else min(2 * pause, PATIENCE)
                next_try = trip + pause - 1
        if by_condition:
            carry = [each.with_decided(_by_example(by_condition, each.array.shape)) for each in carry]
            refs.mark_decided(step, operands, {key: layer.max() for key, layer in by_condition.items()}, self._ledger)
        stacked = zip(stacks, step.equation.outvars[len(carry) :], strict=True)
        return [*carry, *(_stacked(stack, variable.aval, loop.is_reversed) for stack, variable in stacked)]

    def _compiled_form(self, step: PlannedOp, loop: Loop) -> CompiledLoop | None:
        if step not in self._compiled:
            done = self._ledger.trips[step]
            if done < _PATIENCE_WHEN_COMPARING if self._ledger.watcher else done + (loop.length or 0) < PATIENCE:
                return None
            self._compiled[step] = CompiledLoop(step) if can_compile(step) else None
        return self._compiled[step]

    def _counts(self, compiled: CompiledLoop | None) -> Array:
        ranges = map(self._ledger.ranges.get, compiled.watched if compiled else ())
        return np.array([(each.nan, each.inf) if each else (0, 0) for each in ranges]).reshape(-1, 2)

    def _skip(
        self,
        compiled: CompiledLoop,
        last: _Trip,
        fixed: Sequence[Any],
        constants: Sequence[RunValue],
        sliced: Sequence[RunValue],
        stacks: Sequence[list[RunValue]],
        depth: int,
    ) -> tuple[int, list[RunValue]]:
        """How many trips after `last` could be run compiled, and the carry after them."""
        loop, start = compiled.loop, last.number + 1
        # Both versions of a comparison stop at the same trips.
        stop = min(-(-start // STRETCH) * STRETCH, start + STRETCH if loop.length is None else loop.length)
        results = [*last.carry, *last.rows]
        pattern = None
        if not _decided_in([*constants, *sliced]) <= _decided_in(results):
            # A later trip may read what this one dropped, and nothing in its numbers would show that.
            return 0, last.carry
        if any(each.is_tainted or each.decided for each in results):
            if not all(map(_have_equal_tags, last.before, last.carry)):
                return 0, last.carry
            stop = min([stop, *(_end_of_equal_rows(each, loop, last.number, stop) for each in sliced)])
            pattern = [each.array for each in results], last.counts
        if stop <= start:
            return 0, last.carry
        done, arrays, rows, ranges = compiled.run(fixed, [each.array for each in last.carry], start, stop, pattern)
        if not done:
            return 0, last.carry
        self._ledger.has_gaps = True
        for step, found in ranges.items():
            self._ledger.widen(step, found)
        for stack, array, like in zip(stacks, rows, last.rows, strict=True):
            stack.append(part(RunValue(array, parting=like.parting), lambda array: array[:done]))
            repeated = partial(self._repeated, count=done, first_tag=last.first_tag, depth=depth)
            if like.is_tainted:
                stack[-1].taint = tidied({each: repeated(like.tags(each)) for each in like.taint}, stack[-1].range)
            stack[-1].decided = compact((key, repeated(like.decided_tags(key))) for key in like.decided)
        carry = [RunValue(array, parting=like.parting) for array, like in zip(arrays, last.carry, strict=True)]
        if pattern:
            for value, like in zip(carry, last.carry, strict=True):
                value.taint, value.decided = like.taint, like.decided
        return done, carry

    def _repeated(self, tags: Array, count: int, first_tag: int, depth: int) -> Array:
        """What the last trip made, each of the next made again."""
        layer = np.repeat(tags[None], count, 0)
        for tag in np.unique(tags[(tags > 0) & (tags <= first_tag)]):
            if self._ledger.births.find(int(tag))[0].trips:
                again = self._ledger.births.repeat(int(tag), depth, count, first_tag)
                layer.reshape(count, -1)[:, (tags == tag).ravel()] = again[:, None]
        return layer


def _decided_in(values: Sequence[RunValue]) -> set[Hashable]:
    return {culprit for each in values for culprit, _ in each.decided}


def _have_equal_tags(one: RunValue, other: RunValue) -> bool:
    return are_equal(one.taint, other.taint) and are_equal(one.decided, other.decided)


def _by_example(decided: Decided, shape: tuple[int, ...]) -> Decided:
    """Under `vmap` a condition's axes are the first of the carry's."""
    layers = {key: np.expand_dims(layer, tuple(range(layer.ndim, len(shape)))) for key, layer in decided.items()}
    return {key: np.broadcast_to(layer, shape) for key, layer in layers.items()}


def _row(array: Array, index: int) -> Array:
    return array[index, ...]


def _chosen(going: Any, arrays: Sequence[Array]) -> Array:
    """Under `vmap` each example has its own condition, and those that have ended keep their values."""
    return np.where(np.expand_dims(going, tuple(range(going.ndim, arrays[0].ndim))), *arrays)


def _stacked(stack: Sequence[RunValue], aval: Any, is_reversed: bool) -> RunValue:
    if not stack:
        return RunValue(placeholder(aval))
    return joined(stack, lambda arrays: np.concatenate(arrays)[:: -1 if is_reversed else 1])


def _end_of_equal_rows(value: RunValue, loop: Loop, trip: int, stop: int) -> int:
    """The first trip whose row has other tags than this one's."""
    if not (value.is_tainted or value.decided):
        return stop
    rows = part(value, lambda array: array[[loop.row(each) for each in range(trip, stop)]])
    differs = np.zeros(stop - trip, bool)
    for layer in [*map(rows.tags, rows.taint), *map(rows.decided_tags, rows.decided)]:
        tags = layer.reshape(len(differs), -1)
        differs |= (tags != tags[0]).any(1)
    return trip + int(differs.argmax()) if differs.any() else stop
