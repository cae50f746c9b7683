"""Which of a program's inputs it donates, however its dialect says so."""

import json
import re
from collections.abc import Iterator

from graphtool.ir import Computation, Module, lookup
from graphtool.ir.dialects.annotations import DONATED_OPERANDS, DONATION, UNUSED_INPUTS

_HLO_PARAMETER = re.compile(r"\((\d{1,9}), ?\{")
_FLAG = re.compile("True|False")


def donated_inputs(module: Module) -> set[int]:
    """Their positions."""
    parameters = module.main.parameters
    found = {position for position, each in enumerate(parameters) if any(key in DONATION for key, _ in each.details)}
    found.update(
        int(each) for key, text in module.attributes if key in DONATION for each in _HLO_PARAMETER.findall(text)
    )
    found.update(_given_to_a_jit(module.main))
    return {position for position in found if position < len(parameters)}


def _given_to_a_jit(main: Computation) -> Iterator[int]:
    positions = {each.name: position for position, each in enumerate(main.parameters)}
    for node in main.nodes:
        if not node.calls or not (flags := _FLAG.findall(lookup(node.attributes, DONATED_OPERANDS))):
            continue
        # Equal flags are written once.
        for operand, flag in zip(node.operands, flags * len(node.operands) if len(flags) == 1 else flags, strict=False):
            if flag == "True" and isinstance(operand, str) and operand in positions:
                yield positions[operand]


def reuse_of_donations(module: Module) -> dict[str, bool | None]:
    """By the input's name, whether a result takes its place. None where that is not decided yet."""
    parameters = module.main.parameters
    is_compiled = lookup(module.attributes, "is_scheduled") == "true"
    aliased = {int(each) for each in _HLO_PARAMETER.findall(lookup(module.attributes, "input_output_alias"))}
    reuse: dict[str, bool | None] = dict.fromkeys(_donated_by_the_function(module), False)
    for position in sorted(donated_inputs(module)):
        is_reused = position in aliased or bool(lookup(parameters[position].details, "tf.aliasing_output"))
        reuse[parameters[position].name] = is_reused if is_reused or is_compiled else None
    return reuse


def _donated_by_the_function(module: Module) -> list[str]:
    if not any(flags := module.report.donated):
        return []
    names = [each.name for each in module.main.parameters]
    unused = json.loads(lookup(module.attributes, UNUSED_INPUTS, "{}"))
    for name in sorted(unused, key=unused.get):
        names.insert(unused[name], name)
    # Tokens for effects come before the function's own inputs.
    return (
        [name for name, flag in zip(names[-len(flags) :], flags, strict=True) if flag]
        if len(names) >= len(flags)
        else []
    )
