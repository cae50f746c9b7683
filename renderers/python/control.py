"""Write the ops that hold programs, each program as a named function. What does not vary is closed over."""

import re
from collections.abc import Sequence
from typing import Any

import jax

from graphtool.exporters import private
from graphtool.exporters.jax.parameters import is_program
from graphtool.renderers.python.block import Block, PythonOperand, Writer
from graphtool.renderers.python.literals import call, list_of, packed, spell, tuple_of
from graphtool.renderers.python.naming import identifier


def function_name(program: Any, otherwise: str) -> str:
    name = getattr(getattr(program, "jaxpr", program).debug_info, "func_name", "")
    return identifier(name, otherwise) if name.isidentifier() else otherwise


def parameter_names(program: Any, otherwise: str) -> list[str]:
    jaxpr = getattr(program, "jaxpr", program)
    names = getattr(jaxpr.debug_info, "arg_names", None) or ()
    if len(names) != len(jaxpr.invars):
        names = [""] * len(jaxpr.invars)
    return [identifier(name or "", otherwise) for name in names]


def stems_or(stems: Sequence[str], otherwise: str) -> list[str]:
    return [stem or otherwise for stem in stems]


def _packed_or_none(texts: Sequence[str]) -> str:
    return packed(texts) if texts else "None"


def _names_of(operands: Sequence[PythonOperand], otherwise: Sequence[str]) -> list[str]:
    """For parameters: the names of what is passed for them, without their numbers."""
    names = [each if isinstance(each, str) and each.isidentifier() else "" for each in operands]
    return [re.sub(r"_\d+$", "", name or other) for name, other in zip(names, otherwise, strict=True)]


def _function(block: Block, program: Any, stem: str, closed: Sequence[PythonOperand]) -> str:
    name, body = block.name(function_name(program, stem)), block.nested()
    return block.define(name, body, [], body.result_of(program, closed))


def function_of_all(block: Block, program: Any, stem: str, operands: Sequence[PythonOperand]) -> str:
    """It closes over nothing, so it is free to use the same names again."""
    name, body = block.name(function_name(program, stem)), block.nested(sees_variables=False)
    parameters = [body.name(each) for each in _names_of(operands, parameter_names(program, "x"))]
    return block.define(name, body, parameters, body.result_of(program, parameters))


def _function_of_carry(block: Block, program: Any, stem: str, closed: Sequence[PythonOperand], stems: list[str]) -> str:
    name, body = block.name(function_name(program, stem)), block.nested()
    parameter, names = body.unpack("state", stems)
    return block.define(name, body, [parameter], body.result_of(program, [*closed, *names]))


def _carried(initial: Sequence[PythonOperand], results: Sequence[str]) -> list[str]:
    """The names that the user gave a loop's results, or else those of its initial values."""
    names = _names_of(initial, ["carry"] * len(initial))
    return [result if result not in ("", "_") else name for result, name in zip(results, names, strict=True)]


def _scan(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    params, program = step.params, step.params["jaxpr"]
    fixed, carried = private.scan_sections(params)
    name, xs = block.name(function_name(program, "step")), operands[fixed + carried :]
    body = block.nested()
    carry, carries = body.unpack("state", _carried(operands[fixed : fixed + carried], stems[:carried]))
    row, rows = body.unpack("rows", [f"{each}_row" if each else "row" for each in _names_of(xs, [""] * len(xs))])
    outputs = body.texts(body.run(program, [*operands[:fixed], *carries, *rows]))
    block.define(
        name,
        body,
        [carry, row if rows else "_"],
        tuple_of([packed(outputs[:carried]), _packed_or_none(outputs[carried:])]),
    )
    options = {key: spell(params[key]) for key, usual in (("reverse", False), ("unroll", 1)) if params[key] != usual}
    sliced = block.texts(xs)
    scanned = {"xs": packed(sliced)} if sliced else {"length": spell(params["length"])}
    return block.assign(
        stems_or(stems[:carried], "final") + stems_or(stems[carried:], "stacked"),
        call("lax.scan", name, packed(block.texts(operands[fixed : fixed + carried])), **scanned, **options),
        lambda names: tuple_of(packed(part) if part else "_" for part in (names[:carried], names[carried:])),
    )


def _while(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    of_condition = step.params["cond_nconsts"]
    of_both = of_condition + step.params["body_nconsts"]
    names = _carried(operands[of_both:], stems)
    condition = _function_of_carry(block, step.params["cond_jaxpr"], "continues", operands[:of_condition], names)
    body = _function_of_carry(block, step.params["body_jaxpr"], "step", operands[of_condition:of_both], names)
    carry = packed(block.texts(operands[of_both:]))
    if step.params["cond_jaxpr"].out_avals[0].shape:
        condition, body = _until_all_end(block, condition, body)
    return block.assign(stems_or(stems, "final"), call("lax.while_loop", condition, body, carry))


def _until_all_end(block: Block, condition: str, body: str) -> tuple[str, str]:
    """After `vmap` a loop has a condition for each row, and a row that has ended keeps its values."""
    name = block.name("step_unfinished")
    inner = block.nested()
    carry, new, old = inner.name("carry"), inner.name("new"), inner.name("old")
    (goes_on,) = inner.assign(["goes_on"], call(condition, carry))
    select = f"lambda {new}, {old}: jnp.where({goes_on}.T, {new}.T, {old}.T).T"
    block.define(name, inner, [carry], call("jax.tree.map", select, call(body, carry), carry))
    return f"lambda {carry}: jnp.any({call(condition, carry)})", name


def _cond(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> Sequence[PythonOperand]:
    branches, (index, *passed) = step.params["branches"], operands
    if platforms := step.params.get("branches_platforms"):
        # Mosaic is the inside of a TPU kernel, where a module is never run.
        cases = {
            name: each
            for names, each in zip(platforms, branches, strict=True)
            for name in names or ["default"]
            if name != "mosaic"
        }
        if list(cases) == ["default"]:
            return block.run(cases["default"], passed, names_outputs=True)
        text = call(
            "lax.platform_dependent",
            **{key: _function(block, each, f"on_{key}", passed) for key, each in cases.items()},
        )
    elif step.operands[0].aval.dtype == bool:
        if_true, if_false = (_function(block, branches[case], f"if_{case}".lower(), passed) for case in (True, False))
        text = call("lax.cond", block.text(index), if_true, if_false)
    else:
        functions = [_function(block, each, f"case_{case}", passed) for case, each in enumerate(branches)]
        text = call("lax.switch", block.text(index), list_of(functions))
    return block.assign(stems_or(stems, "chosen"), text)


def _platform_index(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    """`lax.platform_dependent` makes its own, so this is seldom written."""
    cases = {
        name: f"lambda: jnp.int32({case})"
        for case, names in enumerate(step.params["platforms"])
        for name in names or ["default"]
    }
    return [call("lax.platform_dependent", **cases)]


def _checkpoint(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    function = function_of_all(block, step.params["jaxpr"], "recomputed", operands)
    options = {} if step.params["prevent_cse"] else {"prevent_cse": "False"}
    if policy := step.params["policy"]:
        if names := [name for name in dir(jax.checkpoint_policies) if getattr(jax.checkpoint_policies, name) is policy]:
            options["policy"] = f"jax.checkpoint_policies.{names[-1]}"
        else:
            block.definitions.note("A checkpoint's own policy is left out. That changes memory use, but no value.")
    return block.assign(
        stems_or(stems, "result"), call(call("jax.checkpoint", function, **options), *block.texts(operands))
    )


def _inlined(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[PythonOperand]:
    (program,) = filter(is_program, step.params.values())
    return block.run(program, operands, names_outputs=True)


def _linear_solve(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    programs, rest = step.params["jaxprs"], iter(operands)
    closed = {
        role: [next(rest) for _ in range(count)] for role, count in step.params["const_lengths"]._asdict().items()
    }
    right = block.texts(list(rest))
    has_aux = len(stems) > len(right)

    def split(texts: Sequence[str]) -> str:
        return (
            tuple_of([packed(texts[: len(right)]), packed(texts[len(right) :])])
            if len(texts) > len(right)
            else packed(texts)
        )

    functions = {}
    for role in ("matvec", "solve", "transpose_solve"):
        if program := getattr(programs, role):
            name, body = block.name(role), block.nested()
            parameter, names = body.unpack("vectors", ["vector"] * len(right))
            result = split(body.texts(body.run(program, [*closed[role], *names])))
            parameters = [parameter] if role == "matvec" else ["_", parameter]
            functions[role] = block.define(name, body, parameters, result)
    options = {"has_aux": "True"} if has_aux else {}
    text = call("lax.custom_linear_solve", functions.pop("matvec"), packed(right), *functions.values(), **options)
    return block.assign(stems_or(stems, "solution"), text, split)


def _reduce(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    count, name, body = len(stems), block.name("combine"), block.nested()
    (left, lefts), (right, rights) = body.unpack("lefts", ["left"] * count), body.unpack("rights", ["right"] * count)
    block.define(name, body, [left, right], body.result_of(step.params["jaxpr"], [*lefts, *rights]))
    arrays, initial = packed(block.texts(operands[:count])), packed(block.texts(operands[count:]))
    return block.assign(
        stems_or(stems, "reduced"), call("lax.reduce", arrays, initial, name, spell(step.params["dimensions"]))
    )


def _custom_vmap(
    block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]
) -> Sequence[PythonOperand]:
    """The rule may give other values than mapping the body would, and can only be traced for a known batch."""
    name = function_of_all(block, step.params["call"], "custom", operands)
    problem = f"The vmap rule of {name} has no Python form"
    block.definitions.note(f"{problem}, so mapping it raises NotImplementedError.")
    rule = block.definitions.new_global(f"{name}_vmap")
    block.definitions.functions.append([f"def {rule}(*_):", f"    raise NotImplementedError({problem!r})"])
    (mapped,) = block.assign([f"{name}_unmapped"], call("jax.custom_batching.custom_vmap", name))
    block.add(call(f"{mapped}.def_vmap", rule))
    return block.assign(stems_or(stems, "result"), call(mapped, *block.texts(operands)))


WRITERS: dict[str, Writer] = {
    "scan": _scan,
    "while": _while,
    "cond": _cond,
    "platform_index": _platform_index,
    "remat2": _checkpoint,
    "custom_linear_solve": _linear_solve,
    "reduce": _reduce,
    **dict.fromkeys(("jit", "closed_call", "eval_jaxpr", "composite"), _inlined),
    "custom_vmap_call": _custom_vmap,
}
