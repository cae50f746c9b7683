"""Which ops come from one expression. A line is too coarse: `argmax(log(x))` has two calls on one."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

from graphtool.exporters import private
from graphtool.ir import Frame
from graphtool.values.plan import Body, Step


def _caller_of_jax(step: Step) -> Frame | None:
    """There is none inside a function that JAX itself has jitted."""
    return next((each for each in step.instance.node.origin.stack if not each.library or each.package != "jax"), None)


def _expression(step: Step) -> Hashable:
    """The instruction that called JAX, or else the whole traceback."""
    traceback, caller = step.equation.source_info.traceback, _caller_of_jax(step)
    if not traceback:
        return step
    frames = tuple(zip(*private.raw_frames(traceback), strict=True))
    return next((each for each in frames if caller and each[0].co_qualname == caller.function), frames)


def routine_call(step: Step) -> Hashable:
    """The same for all the ops that one call of a function of JAX's makes. None for an op that is called directly."""
    called = next(filter(_caller_of_jax, step.outwards()), None)
    if called is None or not (routine := called.instance.node.origin.routine):
        return None
    return routine, _expression(called), called.instance.frames


def library_call(step: Step) -> Hashable:
    """The same for all the ops that another library makes for one line of the user's. None for the user's own op."""
    caller = next(filter(None, map(_caller_of_jax, step.outwards())), None)
    if caller is None or not caller.library or not step.instance.frames:
        return None
    return caller.package, step.instance.frames


class Derivatives:
    """The ops of a derivative come from the expression of the op that was differentiated."""

    def __init__(self, plan: Body) -> None:
        self._plan = plan

    @cached_property
    def _ops(self) -> dict[Hashable, set[str]]:
        ops: dict[Hashable, set[str]] = defaultdict(set)
        for body in (self._plan, *(body for step in self._plan.walk() for body in step.bodies)):
            # A gradient alone leaves the op itself dead.
            for step in body.steps:
                ops[_expression(step)].add(step.op)
        return ops

    def companions(self, step: Step) -> frozenset[str]:
        """The ops of the step's expression, its own among them."""
        return frozenset(self._ops[_expression(step)])
