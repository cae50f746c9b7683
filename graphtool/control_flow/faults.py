"""Raise an error when the graph runs, where Python would have raised or had another value.

A check is one `raise_if` op. It has no effect, since that would take a jitted call off JAX's fast path; it stays in the
graph because the values that it guards are selected by its result.

Inside a converted branch or loop the checks are gathered into one number, which leaves the block as a result and is
checked after it. So a loop holds no callback, and under `vmap` the number of a branch that is not taken is dropped.
"""

import contextlib
import functools
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import source_info_util
from jax.extend.core import Literal, Primitive, jaxprs_in_params
from jax.interpreters import ad, batching, mlir

from graphtool.errors import GraphtoolError

# Part of the key of JAX's caches, so that a jitted helper's trace without checks is never the one that runs.
_is_only_shown = jax.make_user_context(False)
_KEY = "first fault"
source_info_util.register_exclusion(__file__)

raise_if = Primitive("raise_if")
"""Takes 0, and gives True, or the code of one of its `problems`. If `is_lazy`, it counts only where it is used."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Fault:
    code: Any
    """That of the first problem that was met, or 0."""
    problems: tuple[str, ...] = field(metadata={"static": True})

    def check(self, is_lazy: bool = False) -> Any:
        if not isinstance(self.code, jax.core.Tracer):
            return _evaluate(self.code, problems=self.problems)
        return raise_if.bind(self.code, problems=self.problems, is_lazy=is_lazy)


def checking(will_run: bool) -> contextlib.AbstractContextManager[None]:
    """A graph that is only shown is traced without checks."""
    return contextlib.nullcontext() if will_run else _is_only_shown(True)


def are_checked() -> bool:
    return not _is_only_shown.value


def fault_where(is_wrong: Any, problem: str) -> Fault:
    is_wrong = jnp.any(is_wrong) if np.ndim(is_wrong) else is_wrong
    return Fault(jax.lax.select(is_wrong, np.int32(code_of(problem)), np.int32(0)), (problem,))


def code_of(problem: str) -> int:
    """It depends only on the text, so faults from anywhere can be merged."""
    return zlib.crc32(problem.encode()) >> 1 | 1


def after(passed: Any, value: Any) -> Any:
    """The same value, which cannot be had without the check that gave `passed`."""
    return jax.lax.select(passed, value, jax.lax.full_like(value, 0)) if passed is not True else value


def after_all(passed: Sequence[Any], result: Any) -> Any:
    """Python raises even where the value is not used, and JAX drops a check that no result needs."""
    passed = [each for each in passed if isinstance(each, jax.core.Tracer)]
    if not passed:
        return result
    all_passed, guarded = functools.reduce(jnp.logical_and, passed), []

    def guard(value: Any) -> Any:
        if type(value) in (tuple, list):
            return type(value)(map(guard, value))
        if type(value) is dict:
            return {key: guard(each) for key, each in value.items()}
        if not isinstance(value, jax.core.Tracer) or not isinstance(value, jax.Array):
            return value
        guarded.append(value)
        return after(all_passed, value)

    checked = guard(result)
    if guarded:
        return checked
    # Only an effect can keep them now.
    jax.debug.callback(lambda _: None, all_passed)
    return result


def raise_on_fault(code: Any, problems: dict[int, str]) -> Any:
    """Give True, or raise where Python would have raised or had another value.

    A cond would call back on every run under vmap. A loop does so only if some element needs it.
    """

    def stop(codes: Any) -> Any:
        raise RuntimeError(problems[int(np.max(codes))])

    def report(code: Any) -> Any:
        return code - jax.pure_callback(stop, jax.ShapeDtypeStruct((), np.int32), code, vmap_method="expand_dims")

    return jax.lax.while_loop(lambda code: code != 0, report, code) == 0


def by_code(problems: Sequence[str]) -> dict[int, str]:
    return {code_of(each): each for each in problems}


def _evaluate(code: Any, problems: Sequence[str], is_lazy: bool = False) -> Any:
    if number := np.asarray(code).item():
        raise GraphtoolError(by_code(problems)[number])
    return True


raise_if.def_impl(lambda code, **params: jnp.asarray(_evaluate(code, **params)))
raise_if.def_abstract_eval(lambda code, **_: code.update(dtype=np.dtype(bool)))
ad.defjvp(raise_if, None)
batching.primitive_batchers[raise_if] = lambda codes, _, **params: (
    raise_if.bind(jnp.max(codes[0], initial=0), **params),
    None,
)
mlir.register_lowering(
    raise_if, mlir.lower_fun(lambda code, problems, is_lazy: raise_on_fault(code, by_code(problems)), False)
)


def checks_in(jaxpr: Any) -> Iterator[Any]:
    """Those that can be gathered. One in a loop or a branch of JAX's own raises where it stands."""
    for equation in jaxpr.eqns:
        yield from _checks_of(equation)


def _checks_of(equation: Any) -> list[Any]:
    if equation.primitive.name == "jit":
        return list(checks_in(equation.params["jaxpr"].jaxpr))
    return [equation] if equation.primitive is raise_if else []


class _Gathering:
    """Evaluates programs with their checks taken out."""

    def __init__(self, programs: Sequence[Any]) -> None:
        checks = [each for program in programs for each in checks_in(program.jaxpr)]
        self.problems = tuple(dict.fromkeys(problem for each in checks for problem in each.params["problems"]))
        self._varying = frozenset[Any]().union(*(each.invars[0].aval.manual_axis_type.varying for each in checks))

    def typed(self, code: Any) -> Any:
        """Inside a `shard_map` both branches, and all trips, must agree on the axes along which it differs."""
        code = np.int32(0) if code is None else code
        missing = self._varying - jax.typeof(code).manual_axis_type.varying
        return jax.lax.pcast(code, tuple(sorted(missing)), to="varying") if missing else code

    def run(self, program: Any, arguments: Sequence[Any], code: Any = None) -> tuple[list[Any], Any]:
        """The results, and the first fault's code, of which `code` is the one so far."""
        jaxpr = program.jaxpr
        values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *arguments], strict=True))
        passed = set[Any]()

        def read(atom: Any) -> Any:
            return atom.val if isinstance(atom, Literal) else values[atom]

        for equation in _needed(jaxpr):
            operands, source = list(map(read, equation.invars)), equation.source_info
            names = source_info_util.current_name_stack() + source.name_stack
            with source_info_util.user_context(source.traceback, name_stack=names), equation.ctx.manager:
                if equation.primitive is raise_if:
                    code = operands[0] if code is None else jnp.where(code != 0, code, operands[0])
                    results = [np.True_]
                    passed.update(equation.outvars)
                elif equation.primitive.name == "select_n" and _variables(equation.invars[:1]) & passed:
                    results = operands[-1:]
                elif _checks_of(equation):
                    results, code = self.run(equation.params["jaxpr"], operands, code)
                elif code is not None and _may_not_end(equation):
                    results = _unless_faulty(code, equation, operands)
                else:
                    results = _bind(equation, operands)
            values.update(zip(equation.outvars, results, strict=True))
        return list(map(read, jaxpr.outvars)), code


def _variables(atoms: Sequence[Any]) -> set[Any]:
    return {each for each in atoms if not isinstance(each, Literal)}


def _needed(jaxpr: Any) -> list[Any]:
    """Python would raise even where it does not use the value, so a check is needed unless it is lazy."""
    used, needed = _variables(jaxpr.outvars), []
    for equation in reversed(jaxpr.eqns):
        is_eager = any(not each.params["is_lazy"] for each in _checks_of(equation))
        if is_eager or equation.effects or not used.isdisjoint(equation.outvars):
            needed.append(equation)
            used |= _variables(equation.invars)
    return needed[::-1]


def _bind(equation: Any, operands: Sequence[Any]) -> list[Any]:
    primitive = equation.primitive
    results = primitive.bind(*operands, **primitive.get_bind_params(equation.params))
    return list(results) if primitive.multiple_results else [results]


def _may_not_end(equation: Any) -> bool:
    return equation.primitive.name == "while" or any(
        _may_not_end(each) for inner in jaxprs_in_params(equation.params) for each in inner.eqns
    )


def _unless_faulty(code: Any, equation: Any, operands: Sequence[Any]) -> list[Any]:
    """On values that Python would never have had, a loop might not end, and the fault would never be told."""

    def skip() -> list[Any]:
        return [ad.zeros_like_aval(each.aval) for each in equation.outvars]

    return list(jax.lax.cond(code == 0, lambda: _bind(equation, operands), skip))


def gathered(function: Callable[..., list[Any]], *arrays: Any) -> tuple[list[Any], Fault | None]:
    """Call a function of arrays, and hand its fault back instead of raising it."""
    program = jax.make_jaxpr(function)(*arrays)
    gathering = _Gathering([program])
    results, code = gathering.run(program, arrays)
    return results, None if code is None else Fault(code, gathering.problems)


def cond(test: Any, *branches: Callable[[], list[Any]]) -> tuple[list[Any], Fault | None]:
    programs = [jax.make_jaxpr(each)() for each in branches] if are_checked() else []
    gathering = _Gathering(programs)
    if not gathering.problems:
        return jax.lax.cond(test, *branches), None

    def branch(program: Any) -> tuple[list[Any], Any]:
        results, code = gathering.run(program, [])
        return results, gathering.typed(code)

    results, code = jax.lax.cond(test, *(functools.partial(branch, each) for each in programs))
    return results, Fault(code, gathering.problems)


Held = OrderedDict[str, Any]


def loop(
    run: Callable[[Callable[..., Held], Held], Held], step: Callable[..., Held], start: Held, *row: Any
) -> tuple[Held, Fault | None]:
    """`run` makes the loop from a step and the first carry. `step` takes a carry and something like `row`."""
    programs = [jax.make_jaxpr(step)(start, *row)] if are_checked() else []
    gathering = _Gathering(programs)
    if not gathering.problems:
        return run(step, start), None

    def checked_step(carry: Held, *row: Any) -> Held:
        *arrays, code = carry.values()
        results, code = gathering.run(programs[0], [*arrays, *jax.tree.leaves(row)], code)
        return Held(zip(carry, [*results, gathering.typed(code)], strict=True))

    final = run(checked_step, Held([*start.items(), (_KEY, gathering.typed(None))]))
    return final, Fault(final.pop(_KEY), gathering.problems)


def while_sound(goes_on: Any, carry: Held) -> Any:
    """The test of a loop, which a fault ends."""
    return jnp.logical_and(goes_on, carry[_KEY] == 0) if _KEY in carry else goes_on
