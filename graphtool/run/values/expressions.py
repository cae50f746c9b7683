"""Which ops come from one expression. A line is too coarse: `argmax(log(x))` has two calls on one."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property

from jax.extend.core import Literal

from graphtool.exporters import private
from graphtool.ir import Frame
from graphtool.program.phases import BACKWARD
from graphtool.run.values.plan import Body, PlannedOp

_PREPARING = frozenset({"convert_element_type", "broadcast_in_dim", "reshape", "pvary"})
# Arithmetic on the matrix comes before these.
_DECOMPOSITIONS = frozenset({"eig", "eigh", "svd"})


def _caller_of_jax(step: PlannedOp) -> Frame | None:
    """There is none inside a function that JAX itself has jitted."""
    return next((each for each in step.instance.node.origin.stack if not each.library or each.package != "jax"), None)


def _expression(step: PlannedOp) -> Hashable:
    """The instruction that called JAX, or else the whole traceback."""
    traceback, caller = step.equation.source_info.traceback, _caller_of_jax(step)
    if not traceback:
        return step
    frames = tuple(zip(*private.raw_frames(traceback), strict=True))
    return next((each for each in frames if caller and each[0].co_qualname == caller.function), frames)


def library_call(step: PlannedOp) -> Hashable:
    """The same for all the ops that one call of a library makes. None for an op that the user's code calls directly."""
    called = next(filter(_caller_of_jax, step.outwards()), None)
    if called is None or not (frames := called.instance.frames):
        return None
    if (caller := _caller_of_jax(called)) and caller.library:
        return caller.package, frames
    routine = called.instance.node.origin.routine
    return (routine, _expression(called), frames) if routine else None


def takes_a_maximum(step: PlannedOp, plan: Body) -> bool:
    """Whether its last operand is the maximum of an array, as a softmax subtracts."""
    bodies = step.caller.bodies if step.caller else [plan]
    makers = {made: each for body in bodies for each in body.steps for made in each.equation.outvars}
    atoms = step.equation.invars[-1:]
    while maker := next((makers[each] for each in atoms if not isinstance(each, Literal) and each in makers), None):
        if maker.op not in _PREPARING | {"stop_gradient", "max"}:
            return maker.op == "reduce_max"
        atoms = maker.equation.invars
    return False


class DerivativeSources:
    """The ops of a derivative come from the expression of the op that was differentiated."""

    def __init__(self, plan: Body) -> None:
        self._plan = plan

    @cached_property
    def _steps(self) -> dict[Hashable, list[PlannedOp]]:
        steps = defaultdict(list)
        for body in (self._plan, *(body for step in self._plan.walk() for body in step.bodies)):
            # A gradient alone leaves the op itself dead.
            for step in body.steps:
                steps[_expression(step)].append(step)
        return steps

    def primal(self, step: PlannedOp) -> str:
        """The op that the step is, or is part of the derivative of. Empty if only its derivative is in the graph."""
        steps = [each for each in self._steps[_expression(step)] if each.op not in _PREPARING and not each.bodies]
        if decomposition := next((each.op for each in steps if each.op in _DECOMPOSITIONS), None):
            return decomposition
        if not steps or any(each.instance.node.origin.phase == BACKWARD for each in steps[0].outwards()):
            return ""
        return steps[0].op
