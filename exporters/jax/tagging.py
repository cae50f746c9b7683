"""Lower a program again with a tag for each op's name, so that the op can be found in what XLA makes of it."""

import itertools
from collections.abc import Iterator
from typing import Any

from jax.extend import source_info_util

from graphtool.exporters import private
from graphtool.exporters.hlo.propagated import tag, tags_in
from graphtool.exporters.hlo.spreading import Tagged
from graphtool.exporters.jax import layer_marks
from graphtool.exporters.jax.convert import convert_with_op_names
from graphtool.exporters.jax.lowering import lower
from graphtool.exporters.options import Hardware, StageOptions
from graphtool.ir import Computation, Module
from graphtool.usercode.frames import FrameMaker


def with_equations_tagged(traced: Any, shown: Any, hardware: Hardware, frames: FrameMaker) -> tuple[Any, Module]:
    """What `traced` lowers to, and the module of the jaxpr `shown`, which is its own or one that calls it.

    The first is None if the tags could not be put on.
    """
    # Lowering drops dead results and copies the equation, but keeps its variables.
    numbers: dict[Any, int] = {}
    counter = itertools.count()

    def new_tag(equation: Any) -> str:
        number = next((numbers[each] for each in equation.outvars if each in numbers), None)
        number = next(counter) if number is None else number
        numbers.update((each, number) for each in equation.outvars if each not in numbers)
        return tag(number)

    def tagged(equation: Any) -> Any:
        names = [tag(numbers[each]) for each in equation.outvars if each in numbers]
        stack = source_info_util.new_name_stack(*names[:1])
        return equation.replace(source_info=equation.source_info.replace(name_stack=stack))

    twin = convert_with_op_names(shown, new_tag, frames)
    feature = private.Feature("propagated shardings")
    with layer_marks.shown_in_lowering(), private.equations_lowered_as(feature, tagged):
        lowered = lower(traced, StageOptions("stablehlo", hardware))
    return None if feature.is_lost else lowered, twin


def tag_operations(lowered: Any) -> None:
    ir, module, counter = private.mlir(), lowered.compiler_ir("stablehlo"), itertools.count()

    def visit(operation: Any) -> Any:
        if operation.name not in ("builtin.module", "func.func"):
            operation.location = ir.Location.name(tag(next(counter)), context=module.context)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)


def tags_by_name(module: Module, twin: Module) -> Tagged | None:
    """None if the two differ in more than their names."""
    tagged, pending, seen = {}, [(module.entry, twin.entry)], {module.entry}
    while pending:
        name, other = pending.pop()
        ours, theirs = module.computations[name], twin.computations[other]
        if list(_outline(ours)) != list(_outline(theirs)):
            return None
        for node, same in zip(ours.nodes, theirs.nodes, strict=True):
            tagged[name, node.name] = tags_in(same)
            for call, same_call in zip(node.calls, same.calls, strict=True):
                if call.computation not in seen:
                    seen.add(call.computation)
                    pending.append((call.computation, same_call.computation))
    return tagged


def _outline(computation: Computation) -> Iterator[object]:
    values = [*computation.parameters, *(each for node in computation.nodes for each in node.results)]
    positions: dict[object, int] = {each.name: position for position, each in enumerate(values)}
    for node in computation.nodes:
        yield node.op, len(node.calls), [each.type for each in node.results], list(map(positions.get, node.operands))
