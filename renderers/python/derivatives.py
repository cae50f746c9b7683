"""Write a function with a custom derivative, and its rule, which is found by tracing the op's own derivative."""

import contextlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.special

from graphtool.errors import GraphtoolError
from graphtool.exporters.jax.simplifying import simplified_program
from graphtool.renderers.python.block import Block, PythonOperand, Writer
from graphtool.renderers.python.control import function_name, parameter_names
from graphtool.renderers.python.literals import call, packed, spell, tuple_of
from graphtool.renderers.python.naming import identifier
from graphtool.renderers.python.refusals import require_no_callbacks
from graphtool.renderers.python.steps import Step, as_function, fingerprint, program_of, steps_of, type_of

_LIBRARIES = {"jax.nn": jax.nn, "jnp": jnp, "jax.scipy.special": jax.scipy.special}
# A rule may use a function that has a rule in turn, without end.
_MAX_ORDER = 4


def _is_float(value: Any) -> bool:
    return bool(jnp.issubdtype(value.aval.dtype, jnp.inexact))


class _Custom:
    def __init__(self, step: Step) -> None:
        self.step = step
        self.is_forward = step.op != "custom_vjp_call"
        # Newer JAX keeps some functions, such as ldexp, whole: as an object that has a body and rules.
        if whole := step.params.get("_prim"):
            arguments = jax.tree.unflatten(whole.in_tree, map(type_of, step.operands))
            self.primal, self.stem = program_of(whole.expand, *arguments), type(whole).__name__.lower()
        else:
            self.primal = step.params["call_jaxpr"]
            self.stem = function_name(self.primal, "custom")
        self.varied = [
            at for at, each in enumerate(step.operands) if at >= step.params.get("num_consts", 0) and _is_float(each)
        ]
        self.floats = [at for at, each in enumerate(step.results) if _is_float(each)]
        try:
            self.rules = self._trace_rules()
            rules: Hashable = tuple(map(fingerprint, self.rules))
        except Exception:  # some rules exist only to raise
            self.rules, rules = [], None
        self.identity = step.op, fingerprint(self.primal), rules

    def _trace_rules(self) -> list[Any]:
        op, types = as_function(self.step), [type_of(each) for each in self.step.operands]

        def around(operands: Sequence[Any]) -> tuple[Callable[..., Any], list[Any]]:
            def of_varied(*varied: Any) -> Any:
                results = op(*(dict(enumerate(operands)) | dict(zip(self.varied, varied, strict=True))).values())
                return [results[at] for at in self.floats], results

            return of_varied, [operands[at] for at in self.varied]

        def pushed(operands: Any, tangents: Any) -> Any:
            return jax.jvp(*around(operands), tangents, has_aux=True)[:0:-1]

        def forward(operands: Any) -> Any:
            function, varied = around(operands)
            return jax.vjp(function, *varied, has_aux=True)[:0:-1]

        if self.is_forward:
            return [program_of(pushed, types, [types[at] for at in self.varied])]
        closed, (results, pull) = jax.make_jaxpr(forward, return_shape=True)(types)
        backward = program_of(lambda pull, cotangents: pull(cotangents), pull, [results[at] for at in self.floats])
        return [simplified_program(closed), backward]


def _custom_call(
    block: Block, step: Step, operands: list[PythonOperand], stems: Sequence[str]
) -> Sequence[PythonOperand]:
    custom, named = _Custom(step), block.definitions.named
    if not custom.floats:
        return block.run(custom.primal, operands, names_outputs=True)
    stem = identifier(custom.stem)
    if custom.identity not in named:
        if library := _in_library(custom, stem):
            named[custom.identity] = library
        else:
            named[custom.identity] = block.definitions.new_global(stem)
            _define(block, custom, named[custom.identity])
    text = call(named[custom.identity], *block.texts(operands))
    return block.assign([each or f"{stem}_result" for each in stems], text)


def _in_library(custom: _Custom, name: str) -> str | None:
    """JAX's own function of that name, if it has the same body and the same rule."""
    for path, library in _LIBRARIES.items():
        with contextlib.suppress(Exception):  # there is none, or it takes other arguments
            inputs, (step,), outputs = steps_of(program_of(vars(library)[name], *map(type_of, custom.step.operands)))
            if (step.operands, step.results) == (inputs, outputs) and _Custom(step).identity == custom.identity:
                return f"{path}.{name}"
    return None


def _define(block: Block, custom: _Custom, name: str) -> None:
    definitions, body = block.definitions, block.separate()
    stems = parameter_names(custom.primal, "x")
    parameters = [body.name(each) for each in stems]
    primal = body.as_function(name, parameters, body.result_of(custom.primal, parameters))
    definitions.functions.append(["@jax.custom_jvp" if custom.is_forward else "@jax.custom_vjp", *primal])
    rules: list[list[str]] = []
    definitions.rules_in_progress += 1
    with contextlib.suppress(GraphtoolError):
        if custom.rules and definitions.rules_in_progress <= _MAX_ORDER:
            for rule in custom.rules:
                require_no_callbacks(rule, definitions.origins)
            rules = (_jvp if custom.is_forward else _vjp)(block, custom, name, stems)
    definitions.rules_in_progress -= 1
    definitions.functions += rules or _refusal(block, custom, name)


def _jvp(block: Block, custom: _Custom, name: str, stems: list[str]) -> list[list[str]]:
    rule, body = block.definitions.new_global(f"{name}_jvp"), block.separate()
    parameters = [body.name("primals"), body.name("tangents")]
    primals = body.assign(stems, parameters[0], tuple_of)
    dotted = [f"{stem}_dot" if at in custom.varied else "_" for at, stem in enumerate(stems)]
    tangents = body.assign(dotted, parameters[1], tuple_of)
    outputs = body.texts(body.run(custom.rules[0], [*primals, *(tangents[at] for at in custom.varied)]))
    results = custom.step.results
    pushed = dict(zip(custom.floats, outputs[len(results) :], strict=True))
    zeros = {at: call("np.zeros", spell(each.aval.shape), "jax.dtypes.float0") for at, each in enumerate(results)}
    result = tuple_of([packed(outputs[: len(results)]), packed((zeros | pushed).values())])
    return [[f"@{name}.defjvp", *body.as_function(rule, parameters, result)]]


def _vjp(block: Block, custom: _Custom, name: str, stems: list[str]) -> list[list[str]]:
    names, count = [block.definitions.new_global(f"{name}_{each}") for each in ("fwd", "bwd")], len(custom.step.results)
    body = block.separate()
    parameters = [body.name(each) for each in stems]
    outputs = body.texts(body.run(custom.rules[0], parameters))
    forward = body.as_function(names[0], parameters, tuple_of([packed(outputs[:count]), packed(outputs[count:])]))
    body = block.separate()
    residual, residuals = body.unpack("residuals", ["residual"] * (len(outputs) - count))
    cotangent, cotangents = body.unpack("cotangents", ["cotangent"] * count)
    pulled = body.texts(body.run(custom.rules[1], [*residuals, *(cotangents[at] for at in custom.floats)]))
    by_position = dict.fromkeys(range(len(stems)), "None") | dict(zip(custom.varied, pulled, strict=True))
    backward = body.as_function(names[1], [residual, cotangent], tuple_of(by_position.values()))
    return [forward, backward, [call(f"{name}.defvjp", *names)]]


def _refusal(block: Block, custom: _Custom, name: str) -> list[list[str]]:
    problem = f"The derivative rule of {name} has no Python form"
    block.definitions.note(f"{problem}, so differentiating it raises NotImplementedError.")
    rule = block.definitions.new_global(f"{name}_rule")
    attached = call(f"{name}.defjvp", rule) if custom.is_forward else call(f"{name}.defvjp", rule, rule)
    return [[f"def {rule}(*_):", f"    raise NotImplementedError({problem!r})"], [attached]]


WRITERS: dict[str, Writer] = dict.fromkeys(("custom_jvp_call", "custom_vjp_call", "call_hi_primitive"), _custom_call)
