"""Loops. One runs as Python for as long as Python can tell whether it goes on, and in the graph from then on."""

import itertools
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import CellType
from typing import Any

import jax
import jax.numpy as jnp

from graphtool.control_flow import faults
from graphtool.control_flow.arithmetic import stand_for
from graphtool.control_flow.branches import Thunk, both, cond, is_traced, not_, truth
from graphtool.control_flow.conversion import current
from graphtool.control_flow.iterables import Rows, as_rows, range_
from graphtool.control_flow.limits import Limits
from graphtool.control_flow.loop_carry import Carry
from graphtool.control_flow.memory import NumpyBuffer
from graphtool.control_flow.number_checks import limit
from graphtool.control_flow.possible_values import PossibleValues
from graphtool.control_flow.snapshot import StateSnapshot
from graphtool.control_flow.staging import stage
from graphtool.control_flow.variables import Variable
from graphtool.control_flow.views import require_current, watcher

# A scan runs every trip, if only to skip it, but unlike a while it can be differentiated.
_MAX_SKIPPED_TRIPS = 10_000
_MANY_TRIPS = 16

Body = Callable[[Any], None]


def _never() -> bool:
    return False


def while_(test: Thunk, body: Thunk, until: Thunk = _never) -> None:
    """`until` tells whether the body has broken out or returned."""
    goes_on = truth(test())
    while goes_on is True:
        body()
        goes_on = both(not_(until()), test)
    if goes_on is not False:
        _while(goes_on, body, lambda: both(not_(until()), test), [test, body, until])


def _while(goes_on: Any, body: Thunk, test: Thunk, roots: Sequence[object]) -> None:
    """The test ends the body, and its answer is carried, because it has already run once and may have effects."""
    again = CellType(goes_on)

    def trip() -> None:
        body()
        again.cell_contents = test()

    loop, variable = Carry(trip, [*roots, {"again": again}]), Variable.of_cell(again, "")

    def continues(carry: faults.Held) -> Any:
        return faults.while_sound(loop.values(carry).get(variable, goes_on), carry)

    with current().memories.paused():
        final, fault = faults.loop(partial(jax.lax.while_loop, continues), loop.step, loop.start())
    loop.finish(final, fault)


def for_(iterable: Any, body: Body, until: Thunk = _never, scratch: str = "") -> None:
    """`scratch` names the variables that the trips hand on, and nothing reads after a break or a return."""
    rows, looped_over = as_rows(iterable), current().looped_over
    looped_over.append(iterable if rows is None else rows.arrays)
    try:
        _for(iterable, rows, body, until, scratch.split())
    finally:
        looped_over.pop()


def _for(iterable: Any, rows: Rows | None, body: Body, until: Thunk, spare: Sequence[str]) -> None:
    if rows is None:
        _over_iterator(iterable, body, until, spare)
    elif is_traced(rows.length):
        _counted_while(rows, 0, body, until)
    elif not isinstance(rows.length, int):
        _scan(rows, 0, body, until)
    else:
        _over_rows(rows, body, until, spare)


def _over_rows(rows: Rows, body: Body, until: Thunk, spare: Sequence[str]) -> None:
    # A first trip often gives a variable its type, so a scan that fails gets a second try after one. Where that fails
    # too, the trips are unrolled, which is what JAX does with no conversion.
    tries = 2
    for position in range(rows.length):
        if (stop := until()) is True:
            return
        if tries and (rows.is_traced or is_traced(stop)):
            is_long = is_traced(stop) and not rows.arrays and rows.length - position > _MAX_SKIPPED_TRIPS
            if is_long:
                _counted_while(rows, position, body, until)
                return
            if not (obstacle := _obstacle(partial(_scan, rows, position, body, until), [body])):
                return
            tries -= 1
            if not tries and rows.length >= _MANY_TRIPS and not current().is_probing:
                file, line, _ = current().here()
                warnings.warn_explicit(f"this loop is unrolled, because {obstacle}", UserWarning, file, line)
        _unless(stop, partial(body, rows.at(position)), spare)


def _over_iterator(iterable: Any, body: Body, until: Thunk, spare: Sequence[str]) -> None:
    guarded, iterator = 0, iter(iterable)
    for item in iterator:
        _unless(until(), partial(body, item), spare)
        if (stop := until()) is True:
            return
        if is_traced(stop) and isinstance(iterator, itertools.count):
            start = next(iterator)
            _counted_while(range_(start, 2**31 - 1, next(iterator) - start), 0, body, until)
            if faults.are_checked():
                current().unless(not_(until()), "the count of this loop overflows int32", ())
            return
        guarded += is_traced(stop)
        if guarded > _MAX_SKIPPED_TRIPS // 10 or (guarded and _is_named(iterator)):
            problem = "a traced condition ends this loop, so how far its iterator gets is not known while tracing"
            raise current().fail(current().refusal(problem, "Loop over an array, a range or a short list."))


def _is_named(iterator: Iterator[Any]) -> bool:
    """Whether the function that loops could go on with the iterator afterwards."""
    frame = next(each for each, _ in traceback.walk_stack(sys._getframe()) if each.f_globals is not globals())
    return any(value is iterator for value in frame.f_locals.values())


def _unless(stop: Any, block: Thunk, spare: Sequence[str] = ()) -> None:
    if is_traced(stop):
        cond(stop, [stage(_never, []), stage(lambda: bool(block()), [block])], spare=spare)
    else:
        block()


def _obstacle(attempt: Thunk, roots: Sequence[object]) -> str:
    """Why the attempt failed and was undone. Empty if it worked."""
    conversion = current()
    snapshot = StateSnapshot(conversion.reach, roots)
    if not snapshot.can_restore:
        return "it may advance an iterator, or change something else that cannot be undone"
    failure, checks = conversion.failure, len(conversion.last_checks)
    try:
        attempt()
    except Exception as error:
        if snapshot.has_lasting_change:
            raise
        conversion.failure = failure
        del conversion.last_checks[checks:]
        return str(error).partition("\n")[0] or type(error).__name__
    return ""


def _scan(rows: Rows, start: int, body: Body, until: Thunk) -> None:
    counter, is_whole = CellType(start), isinstance(rows.length, int)

    def trip(*given: Any) -> None:
        if conversion := watcher():
            require_current(conversion, rows.arrays)
            for row, array in zip(given, rows.arrays, strict=True):
                conversion.memories.record(
                    row, conversion.memories.of(array).memories if row.shape else [NumpyBuffer()]
                )
        if is_whole:
            stand_for(counter.cell_contents, PossibleValues.of(range(start, rows.length)))
        _limit_position(counter.cell_contents, start, rows)
        _unless(until(), partial(body, rows.item(counter.cell_contents, iter(given))))
        if rows.counts:
            counter.cell_contents += 1

    for array in rows.arrays:
        current().note_numpy(array)
    row_types = [
        jax.eval_shape(lambda array: jax.lax.index_in_dim(array, 0, keepdims=False), each) for each in rows.arrays
    ]
    loop = Carry(trip, [body, until, {"position": counter}], row_types, rows.length - start if is_whole else None)
    if is_whole and loop.may_overflow(rows.length - start, besides=Variable.of_cell(counter, "")):
        raise OverflowError("a Python int in it could outgrow the graph's")
    arrays = [each if not start and each.shape[0] == rows.length else each[start : rows.length] for each in rows.arrays]
    length = None if arrays else rows.length - start
    # A lone array is passed bare, so that the graph names it `row`.
    is_lone = len(arrays) == 1

    def scan(trip: Callable[..., faults.Held], first: faults.Held) -> Any:
        def step(carry: Any, row: Any) -> tuple[Any, None]:
            return trip(carry, [row] if is_lone else row), None

        return jax.lax.scan(step, first, arrays[0] if is_lone else arrays, length)[0]

    with current().memories.paused():
        final, fault = faults.loop(scan, loop.step, loop.start(), row_types)
    loop.finish(final, fault)


def _limit_position(position: Any, start: int, rows: Rows) -> None:
    length = rows.length if isinstance(rows.length, int) else Limits.of_type(jnp.result_type(int)).high
    limit(position, Limits(start, length - 1))


def _counted_while(rows: Any, start: int, body: Body, until: Thunk) -> None:
    rows, counter = as_rows(rows), CellType(start)
    if any(len(array) == 0 for array in rows.arrays):
        return
    for array in rows.arrays:
        current().note_numpy(array)

    def trip() -> None:
        _limit_position(counter.cell_contents, start, rows)
        body(rows.at(counter.cell_contents))
        counter.cell_contents += 1

    def test() -> Any:
        return both(not_(until()), lambda: counter.cell_contents < rows.length)

    _while(test(), trip, test, [body, until, {"position": counter}])
