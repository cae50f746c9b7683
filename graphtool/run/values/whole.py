"""Run the traced program as JAX itself would, compiled or eagerly, with stand-ins for some of its ops."""

import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Primitive, jaxpr_as_fun
from jax.interpreters import mlir
from jax.sharding import AbstractMesh, Mesh

from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.parameters import is_program
from graphtool.run.values.held import is_key
from graphtool.run.values.plan import Body, PlannedOp

StandIns = Callable[[PlannedOp], Callable[..., Any] | None]
"""What to run instead of a step, if anything. It takes the step's operands, and gives a list of its results."""


def _run_stand_in(*operands: Any, function: Callable[..., Any], step: PlannedOp) -> Any:
    with jax.enable_x64(step.has_x64):
        return function(*operands)


def _results_of_stand_in(*operands: Any, function: Callable[..., Any], step: PlannedOp) -> Any:
    return [each.aval for each in step.equation.outvars], step.equation.effects


_STAND_IN = Primitive("stand_in")
_STAND_IN.multiple_results = True
_STAND_IN.def_impl(_run_stand_in)
_STAND_IN.def_effectful_abstract_eval(_results_of_stand_in)
mlir.register_lowering(_STAND_IN, mlir.lower_fun(_run_stand_in), cacheable=False)


def _substituted(body: Body, stand_ins: StandIns) -> Any:
    """The body's program. Every other equation stays as it is, so XLA is given what the user would give it."""
    equations = [_equation(step, stand_ins) if step.is_live else step.equation for step in body.steps]
    if all(new is step.equation for new, step in zip(equations, body.steps, strict=True)):
        return body.program
    jaxpr = body.jaxpr.replace(eqns=equations)
    return jaxpr if body.program is body.jaxpr else ClosedJaxpr(jaxpr, body.program.consts)


def _equation(step: PlannedOp, stand_ins: StandIns) -> Any:
    if function := stand_ins(step):
        return step.equation.replace(primitive=_STAND_IN, params={"function": function, "step": step})
    programs = {body.program: _substituted(body, stand_ins) for body in step.bodies}
    if all(new is old for old, new in programs.items()):
        return step.equation
    params = dict(step.equation.params)
    for key, value in params.items():
        if is_program(value):
            params[key] = programs.get(value, value)
        elif isinstance(value, tuple) and any(map(is_program, value)):
            params[key] = jax.tree.map(lambda each: programs.get(each, each), value)
    return step.equation.replace(params=params)


class WholeProgram:
    """Each run has new refs, which start from the values that the user's have. What they end with are results too."""

    def __init__(self, plan: Body, inputs: Sequence[Any], shardings: Sequence[Any], stand_ins: StandIns) -> None:
        self._plan, self._inputs, self._shardings = plan, inputs, shardings
        self._program = _substituted(plan, stand_ins)
        self._mesh = None if any(shardings) else _abstract_mesh_in(plan)
        self._compiled: Future[Any] | None = None

    def start_compiling(self) -> "Future[Any]":
        """XLA works in a thread of its own meanwhile. A failure is raised by `compiled`."""
        if self._compiled is None:
            future: Future[Any] = Future()
            self._compiled = future
            try:
                with self._on_devices():
                    with jax.enable_x64(self._plan.has_x64):
                        traced = jax.jit(self._call).trace(*self._arguments())
                    threading.Thread(target=_compile, args=(traced.lower(), future)).start()
            except Exception as error:
                future.set_exception(error)
        return self._compiled

    def compiled(self) -> list[Any]:
        return self._results(self.start_compiling().result())

    def eager(self) -> list[Any]:
        """As a call with no `jax.jit` around it: only the functions that are jitted inside it are compiled."""
        with jax.enable_x64(self._plan.has_x64):
            return self._results(self._call)

    def _results(self, function: Callable[..., Any]) -> list[Any]:
        """The outputs, then each input that is a ref, and then each captured ref."""
        with self._on_devices():
            arguments, captured = self._arguments()
            outputs = jax.block_until_ready(function(arguments, captured))
        jax.effects_barrier()
        return [*outputs, *(each[...] for each in (*arguments, *captured) if isinstance(each, jax.Ref))]

    def _on_devices(self) -> contextlib.AbstractContextManager[Any]:
        return jax.set_mesh(_with_devices(self._mesh)) if self._mesh else contextlib.nullcontext()

    def _call(self, arguments: list[Any], captured: list[Any]) -> Any:
        copies = iter(captured)
        constants = [next(copies) if isinstance(each, jax.Ref) else each for each in self._plan.constants.values()]
        return jaxpr_as_fun(ClosedJaxpr(self._program.jaxpr, constants))(*arguments)

    def _arguments(self) -> tuple[list[Any], list[Any]]:
        arguments = []
        for array, sharding, variable in zip(self._inputs, self._shardings, self._plan.jaxpr.invars, strict=True):
            # NumPy's view of it is on no device, and so suits any mesh.
            placed = array if is_key(array) else np.asarray(array)
            if sharding:
                placed = jax.device_put(placed, jax.NamedSharding(_with_devices(sharding.mesh), sharding.spec))
            is_ref = not isinstance(variable.aval, jax.core.ShapedArray)
            arguments.append(jax.new_ref(placed if is_key(placed) else jax.numpy.array(placed)) if is_ref else placed)
        return arguments, [jax.new_ref(each[...]) for each in self._plan.captured_refs]


def _abstract_mesh_in(plan: Body) -> Any:
    """One that the program uses, if nothing says which devices it is to run on."""
    values = [value for step in plan.walk() for value in step.equation.params.values()]
    named = (getattr(each, "mesh", each) for each in jax.tree.leaves(values))
    meshes = [each for each in named if isinstance(each, (Mesh, AbstractMesh)) and not each.empty]
    if not jax.sharding.get_abstract_mesh().empty or any(isinstance(each, Mesh) for each in meshes):
        return None
    return next(iter(meshes), None)


def _with_devices(mesh: Any) -> Any:
    if isinstance(mesh, Mesh):
        return mesh
    if mesh.size > jax.device_count():
        raise GraphtoolError(f"its mesh needs {mesh.size} devices", f"Add --devices {mesh.size}.")
    return Mesh(np.array(jax.devices()[: mesh.size]).reshape(mesh.axis_sizes), mesh.axis_names, mesh.axis_types)


def _compile(lowered: Any, future: "Future[Any]") -> None:
    try:
        future.set_result(lowered.compile())
    except Exception as error:
        future.set_exception(error)
