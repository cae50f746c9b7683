"""Pair each equation of a jaxpr with its instance in the `Program`, so that what runs has a line and a module."""

import contextlib
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from graphtool.exporters.jax.parameters import is_program
from graphtool.program.invocations import Instance, Invocation
from graphtool.usercode.shapes import is_wide

# Everything runs on one device, where these do nothing.
PLACING = frozenset(
    {"sharding_constraint", "reshard", "device_put", "layout_constraint", "relayout", "with_memory_space_constraint"}
    | {"pvary", "preduced", "reduced_vary_cast", "reduced_vary_cast_p", "pin", "unpin"}
)
_FILLING = frozenset({"convert_element_type", "broadcast_in_dim", "stop_gradient", "pvary"})
_SHARDING_PARAMETERS = ("sharding", "out_sharding")
_NO_MESH = jax.sharding.AbstractMesh((), ())
_SOLVE = "custom_linear_solve"


@dataclass(eq=False)
class PlannedOp:
    equation: Any
    instance: Instance
    op: str
    is_live: bool
    caller: "PlannedOp | None"
    has_x64: bool
    """An equation does not record `jax.enable_x64`, but its types show where that was on."""
    is_watched: bool = False
    """Whether it makes floats whose range is news."""
    bodies: list["Body"] = field(default_factory=list)
    last_uses: list[Any] = field(default_factory=list)

    @cached_property
    def params(self) -> dict[str, Any]:
        given = self.equation.params
        return {key: None if key in _SHARDING_PARAMETERS else value for key, value in given.items()}

    @property
    def title(self) -> str:
        return self.op + "".join(f" at {frame}" for frame in self.instance.frames[:1])

    @property
    def takes_and_makes_arrays(self) -> bool:
        atoms = (*self.equation.invars, *self.equation.outvars)
        return all(isinstance(each.aval, jax.core.ShapedArray) for each in atoms)

    def outwards(self) -> Iterator["PlannedOp"]:
        """Itself, and then each of its callers."""
        step: PlannedOp | None = self
        while step:
            yield step
            step = step.caller

    @contextlib.contextmanager
    def settings(self) -> Iterator[None]:
        """Those that it was traced under, but for the mesh: it runs on one device."""
        with self.equation.ctx.manager, jax.sharding.use_abstract_mesh(_NO_MESH), jax.enable_x64(self.has_x64):
            yield

    def bind(self, arrays: Sequence[Any], **changes: Any) -> list[Any]:
        if self.op in PLACING:
            return list(arrays)
        primitive = self.equation.primitive
        with self.settings():
            results = primitive.bind(*arrays, **primitive.get_bind_params(self.params | changes))
        return list(results) if primitive.multiple_results else [results]

    def passed(self, operands: Sequence[Any]) -> list[Any]:
        """The operands that a call hands to its body. A linear solve also takes the constants of its other programs."""
        if self.op != _SOLVE:
            return list(operands)
        lengths = self.params["const_lengths"]
        start = lengths.matvec + lengths.vecmat
        return [*operands[start : start + lengths.solve], *operands[sum(lengths) :]]


@dataclass(eq=False)
class Body:
    program: Any
    jaxpr: Any
    constants: dict[Any, Any]
    steps: list[PlannedOp]
    caller: PlannedOp | None

    @cached_property
    def has_x64(self) -> bool:
        """Whether anything in it needs 64-bit types."""
        atoms = (*self.jaxpr.invars, *self.jaxpr.outvars)
        return any(step.has_x64 for step in self.walk()) or any(_is_wide(each.aval) for each in atoms)

    @property
    def captured_refs(self) -> list[Any]:
        return [each for each in self.constants.values() if isinstance(each, jax.Ref)]

    def walk(self) -> Iterator[PlannedOp]:
        """The live steps, each before those that it calls."""
        for step in self.steps:
            if step.is_live:
                yield step
                for body in step.bodies:
                    yield from body.walk()


def is_inexact(aval: Any) -> bool:
    return isinstance(aval, jax.core.ShapedArray) and bool(jnp.issubdtype(aval.dtype, jnp.inexact))


def placeholder(aval: Any) -> Any:
    """What a dead op is taken to give. Only other dead ops read it."""
    if isinstance(aval.dtype, np.dtype):
        return np.broadcast_to(np.zeros((), aval.dtype), aval.shape)
    return jnp.zeros(aval.shape, aval.dtype)


def plan_of(
    program: Any, invocation: Invocation, caller: PlannedOp | None = None, fillers: Collection[int] = ()
) -> Body:
    """`fillers` are the inputs that are a NaN or an infinity written in the code.

    `jnp.var` holds one for the case of no elements. Spreading it over an array is no part of a line's range.
    """
    jaxpr = getattr(program, "jaxpr", program)
    filling = {jaxpr.invars[position] for position in fillers}

    def is_filler(atom: Any) -> bool:
        if isinstance(atom, Literal):
            return (
                is_inexact(atom.aval) and not np.ndim(atom.val) and not math.isfinite(abs(np.asarray(atom.val).item()))
            )
        return atom in filling

    steps, is_x64_on = [], jax.config.values["jax_enable_x64"]
    for equation, node in zip(jaxpr.eqns, invocation.computation.nodes, strict=True):
        instance = Instance(invocation, node)
        makes_arrays = all(isinstance(each.aval, jax.core.ShapedArray) for each in equation.outvars)
        is_live = instance.is_live or not makes_arrays
        has_x64 = is_x64_on or any(_is_wide(each.aval) for each in (*equation.invars, *equation.outvars))
        step = PlannedOp(equation, instance, equation.primitive.name, is_live, caller, has_x64)
        steps.append(step)
        if step.is_live and (programs := _programs(step)):
            is_plain = node.calls[0].role == "call"
            given = [i for i, atom in enumerate(equation.invars) if is_plain and is_filler(atom)]
            calls = [call for call in node.calls if step.op != _SOLVE or call.role == "solve"]
            step.bodies = [
                plan_of(each, invocation.enter(node, call), step, given)
                for each, call in zip(programs, calls, strict=True)
            ]
        elif step.op in _FILLING and is_filler(equation.invars[0]):
            filling.update(equation.outvars)
        else:
            step.is_watched = any(is_inexact(each.aval) for each in equation.outvars)
    _note_last_uses(jaxpr, steps)
    constants = dict(zip(jaxpr.constvars, getattr(program, "consts", ()), strict=True))
    return Body(program, jaxpr, constants, steps, caller)


def _is_wide(aval: Any) -> bool:
    return _is_wide_type(getattr(aval, "dtype", None))


@cache
def _is_wide_type(dtype: Any) -> bool:
    return is_wide(str(dtype))


def _programs(step: PlannedOp) -> list[Any]:
    """Those that are run step by step. Any other op runs as a whole, whatever it holds."""
    params, calls = step.equation.params, step.instance.node.calls
    if step.op == "while":
        return [params["cond_jaxpr"], params["body_jaxpr"]]
    if step.op == "cond":
        return list(params["branches"])
    if step.op == _SOLVE:
        return [params["jaxprs"].solve]
    if step.op == "scan" or (calls and calls[0].role == "call" and step.op not in ("xla_pmap", "run_state")):
        return list(filter(is_program, params.values()))
    return []


def _note_last_uses(jaxpr: Any, steps: Sequence[PlannedOp]) -> None:
    seen = {each for each in jaxpr.outvars if not isinstance(each, Literal)}
    for step in reversed(steps):
        for atom in (*step.equation.outvars, *step.equation.invars):
            if not isinstance(atom, Literal) and atom not in seen:
                seen.add(atom)
                step.last_uses.append(atom)
