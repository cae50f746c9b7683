"""Trace a block on its own, and leave Python's state as it was."""

import dis
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import jax
from jax.extend.core import jaxpr_as_fun

from graphtool.control_flow import common_form, outside, zero_sums
from graphtool.control_flow.conversion import Conversion, current, innermost
from graphtool.control_flow.memory import Sharing, Writes
from graphtool.control_flow.snapshot import StateSnapshot
from graphtool.control_flow.variables import Variable, holding
from graphtool.usercode.definitions import codes_in
from graphtool.usercode.failures import CodePlace

_GROWING = ("append", "extend", "insert", "pop", "remove", "clear", "add", "appendleft", "popleft")
_NO_RAISE = "Return a flag or a NaN, or use jax.experimental.checkify."


@dataclass
class BlockRun:
    """One run of a block. Its values hold tracers of a trace that has ended, which `replay` brings back to life."""

    values: dict[Variable, Any]
    """What it left in the variables that it changed or was given."""
    result: Any
    outside: dict[int, str]
    """The objects that were there before it, by id."""
    program: Any = None
    tracers: Sequence[Any] = ()
    writes: Writes = field(default_factory=dict)
    """To the items of arrays, before it and by it."""

    def frozen(self, variables: Iterable[Variable]) -> dict[Variable, Any]:
        with holding(self.values):
            return {variable: common_form.frozen(variable.get()) for variable in variables}

    def replay(self, *arrays: Any) -> Callable[[Any], Any]:
        """Put its ops into the current trace."""
        fresh = dict(zip(map(id, self.tracers), jaxpr_as_fun(self.program)(*arrays), strict=True))
        return lambda leaf: fresh.get(id(leaf), leaf)


def stage(
    block: Callable[..., Any],
    roots: Sequence[object],
    forms: Mapping[Variable, Any] = {},
    extra: Sequence[Any] = (),
    shared: Sequence[Sharing] = (),
    can_unroll: bool = False,
) -> BlockRun:
    """`roots` lead to all that the block can change. It sees each variable in its form, and gets `extra`.

    `shared` is for the arrays in the forms. With `can_unroll` a refusal only means that the block is run as Python.
    """
    conversion, runs, cached = current(), [], list[Any]()
    place, receivers, earlier_failure = conversion.here(), conversion.receivers(), conversion.failure

    def traced(arrays: list[Any], extra: Sequence[Any]) -> Sequence[Any]:
        given = iter(arrays)
        for array, sharing in zip(arrays, shared, strict=False):
            conversion.memories.record(array, sharing.memories, sharing.missed)
        with (
            holding({variable: common_form.filled(form, given) for variable, form in forms.items()}),
            outside.closed_off(conversion, place, sys._getframe()),
        ):
            snapshot = StateSnapshot(conversion.reach, [*roots, *receivers])
            conversion.under_condition.append(() if can_unroll else snapshot.objects)
            try:
                if change := snapshot.unseen_change:
                    raise conversion.refusal(f"{change} under a traced condition", "Move this out of the block.", place)
                with outside.unwritable(snapshot.open_files):
                    result = common_form.frozen(block(*extra))
                # The block may have caught a refusal.
                if conversion.failure and conversion.failure is not earlier_failure:
                    raise conversion.failure
                if change := snapshot.refused_change():
                    hint = "Keep the values in an array of fixed size, or move this out of the block."
                    raise conversion.refusal(
                        f"{change} under a traced condition", hint, *_growing(roots, change), place
                    )
                values = {variable: variable.get() for variable in (*forms, *snapshot.own.changes())}
                held = [
                    part
                    for each in (result, *map(common_form.frozen, values.values()))
                    for leaf in common_form.leaves(each)
                    for part in zero_sums.parts(leaf)
                ]
            except (Exception, SystemExit) as error:
                snapshot.restore_libraries()
                raise conversion.fail(_under_condition(error, conversion, place)) from None
            finally:
                conversion.under_condition.pop()
                snapshot.own.restore()
        tracers = {id(leaf): leaf for leaf in held if isinstance(leaf, jax.core.Tracer) and isinstance(leaf, jax.Array)}
        cached.extend(snapshot.newly_cached_arrays())
        runs.append(BlockRun(values, result, snapshot.objects, tracers=list(tracers.values())))
        return runs[0].tracers

    abstract = [slot.abstract for form in forms.values() for slot in common_form.slots(form)]
    with jax.check_tracer_leaks(False), conversion.memories.apart() as writes:
        program = jax.make_jaxpr(traced)(abstract, extra)
    if cached:
        _require_only_read(cached, lambda: stage(block, roots, forms, extra, shared, can_unroll), place)
    runs[0].program, runs[0].writes = program, writes
    return runs[0]


def _require_only_read(arrays: Sequence[Any], stage_again: Callable[[], BlockRun], place: CodePlace) -> None:
    """A block has cached these arrays, so no snapshot has them as they first were. A second run shows any write."""
    conversion = current()
    was_probing, conversion.is_probing = conversion.is_probing, True
    for array in arrays:
        array.flags.writeable = False
    try:
        stage_again()
    except ValueError:
        problem = "a cached array is changed in place under a traced condition"
        conversion.failure = conversion.refusal(problem, "Work on a copy.", place)
        raise conversion.failure from None
    finally:
        conversion.is_probing = was_probing
        for array in arrays:
            array.flags.writeable = True


def _under_condition(error: Exception | SystemExit, conversion: Conversion, place: CodePlace) -> Exception:
    if isinstance(error, SystemExit):
        return conversion.refusal("the program exits under a traced condition", _NO_RAISE, innermost(error), place)
    if isinstance(error, RecursionError):
        return conversion.refusal(
            "this recursion ends on a traced condition, so tracing it never ends", "Write it as a loop.", place
        )
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    is_raised = last and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    if not is_raised or not conversion.frames.is_users(innermost(error)[0]):
        return error
    problem = f"a raise of {type(error).__name__} stands under a traced condition, and a graph cannot raise"
    return conversion.refusal(problem, _NO_RAISE, innermost(error), place)


def _growing(roots: Sequence[object], change: str) -> Iterator[CodePlace]:
    """The line in the block itself that makes the change, if there is one."""
    for code in (code for root in roots if isinstance(root, FunctionType) for code in codes_in(root.__code__)):
        steps = list(dis.get_instructions(code))
        for before, step in itertools.pairwise(steps):
            if step.argval in _GROWING and f"{before.argval} is" in change and step.positions and step.positions.lineno:
                yield code.co_filename, step.positions.lineno, code.co_name
                return
