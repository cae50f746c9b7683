"""A program as the steps worth writing, and a fingerprint that tells whether two would be written alike.

The written module has no weak types, so a conversion that only drops one is no step, and neither is a copy.
"""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend import core

from graphtool.exporters.jax.exact import ExactWriter
from graphtool.exporters.jax.parameters import ParameterWriter
from graphtool.exporters.jax.settings import changed_settings
from graphtool.exporters.jax.simplifying import simplified_program
from graphtool.exporters.jax.values import to_numpy
from graphtool.renderers.python.literals import NoSourceError, spell

_IDENTITIES = ("copy", "name", "device_put", "reshard", "layout_constraint")
_SYNONYMS = {"add_any": "add"}
# The types of the results say all that these do to the values.
_IMPLIED = ("sharding", "out_sharding", "weak_type", "preferred_element_type")


@dataclass(frozen=True, eq=False)
class Constant:
    value: Any
    """A NumPy array, an array of keys, or a ref."""
    aval: Any

    @property
    def is_number(self) -> bool:
        return isinstance(self.value, np.ndarray) and not self.value.ndim and self.value.dtype != jax.dtypes.float0

    @property
    def identity(self) -> Hashable:
        if isinstance(self.value, jax.Ref):
            return id(self.value)
        return type_of(self), hashlib.sha256(to_numpy(self.value).tobytes()).digest()


class Step(NamedTuple):
    op: str
    params: Mapping[str, Any]
    operands: list[Any]
    """Each is a variable or a `Constant`."""
    results: list[Any]
    equation: Any


class Steps(NamedTuple):
    inputs: list[Any]
    steps: list[Step]
    outputs: list[Any]


def steps_of(program: Any) -> Steps:
    jaxpr = getattr(program, "jaxpr", program)
    consts = getattr(program, "consts", ())
    known = {each: _constant(value, each.aval) for each, value in zip(jaxpr.constvars, consts, strict=True)}

    def read(atom: Any) -> Any:
        return _constant(atom.val, atom.aval) if isinstance(atom, core.Literal) else known.get(atom, atom)

    steps = []
    for equation in jaxpr.eqns:
        op, operands = equation.primitive.name, [read(each) for each in equation.invars]
        if op in _IDENTITIES:
            known.update(zip(equation.outvars, operands, strict=True))
        elif op == "convert_element_type" and (same := _converted(operands[0], equation.outvars[0].aval)):
            known[equation.outvars[0]] = same
        else:
            steps.append(Step(_SYNONYMS.get(op, op), equation.params, operands, equation.outvars, equation))
    outputs = [read(each) for each in jaxpr.outvars]
    return Steps(jaxpr.invars, _with_predicates(steps, outputs), outputs)


def _with_predicates(steps: list[Step], outputs: list[Any]) -> list[Step]:
    """`lax.cond` turns its predicate into an index, and will again."""
    predicates = {
        step.results[0]: step.operands[0]
        for step in steps
        if step.op == "convert_element_type" and step.operands[0].aval.dtype == bool
    }
    for step in steps:
        if step.op == "cond" and len(step.params["branches"]) == 2:
            step.operands[0] = predicates.get(step.operands[0], step.operands[0])
    unused = predicates.keys() - {*outputs, *(each for step in steps for each in step.operands)}
    return [step for step in steps if unused.isdisjoint(step.results)]


def _constant(value: Any, aval: Any) -> Constant:
    if isinstance(value, jax.core.Tracer):
        raise NoSourceError("a traced value that was closed over")
    is_opaque = isinstance(value, jax.Ref) or jnp.issubdtype(aval.dtype, jax.dtypes.extended)
    return Constant(value if is_opaque else np.asarray(value).astype(aval.dtype, copy=False), aval)


def _converted(operand: Any, aval: Any) -> Any:
    """The result, where no op is needed for it."""
    if operand.aval.dtype == aval.dtype:
        return operand
    if isinstance(operand, Constant) and operand.is_number and operand.value.dtype.kind != "c":
        with np.errstate(all="ignore"):
            value = operand.value.astype(aval.dtype)
        # NumPy and XLA round alike, but differ on what does not fit.
        if value.item() == operand.value.item() or (jnp.issubdtype(aval.dtype, jnp.floating) and np.isfinite(value)):
            return Constant(value, aval)
    return None


def type_of(value: Any) -> jax.ShapeDtypeStruct:
    if not hasattr(value.aval, "dtype"):
        raise NoSourceError(f"a value of type {value.aval}")
    return jax.ShapeDtypeStruct(value.aval.shape, value.aval.dtype)


def program_of(function: Callable[..., Any], *arguments: Any) -> Any:
    return simplified_program(jax.make_jaxpr(function)(*arguments))


def as_function(step: Step) -> Callable[..., list[Any]]:
    """The step alone, from its operands to its results."""
    equation = step.equation
    inputs = [core.Var(each.aval) for each in equation.invars]
    results = [core.Var(each.aval) for each in equation.outvars]
    if any(isinstance(each.aval, jax.ref.AbstractRef) for each in inputs):
        raise NoSourceError(f"{step.op} on a ref")
    alone = equation.replace(invars=inputs, outvars=results)
    frame = jax.make_jaxpr(lambda *operands: list(operands[:1]) * len(results))(*[0] * max(1, len(inputs))).jaxpr
    jaxpr = frame.replace(invars=inputs, outvars=results, eqns=[alone], effects=equation.effects)
    return lambda *operands: jax.core.eval_jaxpr(jaxpr, [], *operands)


def fingerprint(program: Any) -> Hashable:
    inputs, steps, outputs = steps_of(program)
    numbered = {each: number for number, each in enumerate([*inputs, *(r for step in steps for r in step.results)])}

    def of(values: Sequence[Any]) -> Hashable:
        return tuple(each.identity if isinstance(each, Constant) else numbered[each] for each in values)

    lines = [
        (operation(step), ExactWriter().write(changed_settings(step.equation), ""), of(step.operands)) for step in steps
    ]
    return tuple(map(type_of, inputs)), tuple(lines), of(outputs)


def operation(step: Step) -> Hashable:
    """All that a step is, but for which operands and settings it has."""
    writer, params = ParameterWriter(), []
    for key, value in sorted(step.params.items()):
        if value is None or key in _IMPLIED or (key == "strides" and set(value) <= {1}):
            continue
        try:
            params.append((key, spell(value).replace("[", "(").replace("]", ")").replace(",)", ")")))
        except NoSourceError:
            writer.write(value, key)  # finds its programs
            params.append((key, ExactWriter(step.equation, [each for _, each in writer.programs]).write(value, key)))
    programs = tuple(fingerprint(program) for _, program in writer.programs)
    return step.op, tuple(params), programs, tuple(map(type_of, step.operands)), tuple(map(type_of, step.results))
