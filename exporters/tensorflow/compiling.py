"""Take a concrete function through XLA, or say which op XLA cannot take."""

import linecache
import re
import sys
import traceback
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from graphtool.errors import GraphtoolError, shorten
from graphtool.exporters import private as xla
from graphtool.exporters.hlo.parser import parse_hlo
from graphtool.exporters.normalize.layers import relate_layers
from graphtool.exporters.normalize.naming import give_stable_names, provisional_name, rename
from graphtool.exporters.tensorflow import private
from graphtool.exporters.tensorflow.convert import TensorInput
from graphtool.exporters.tensorflow.labels import leaves
from graphtool.exporters.tensorflow.tracing import Trace, with_tensor_specs
from graphtool.exporters.tensorflow.values import array_text
from graphtool.ir import Layer, Module, Node, Origin, lookup
from graphtool.ir.calls import first_calls
from graphtool.ir.types import element_of
from graphtool.usercode.frames import FrameMaker

_OWN_GRAPH = "Leave out --stage to see TensorFlow's own graph."
_QUOTED_PATH = re.compile(r'(?:(?<=\d ")|(?<=source_file="))(?:/|[A-Za-z]:\\)[^"\n]+(?=")')
_FUNCTION_NUMBER = re.compile(r"(inference_\w*?)_\d+(?=_)")


def compiled(
    trace: Trace, inputs: Sequence[TensorInput], graph: Module, stage: str, frames: FrameMaker
) -> tuple[Module, str]:
    """The module and its text. `graph` is the same function as TensorFlow traced it."""
    specs = _fixed_specs(trace, graph, stage)
    try:
        proto = private.hlo_proto(trace.concrete, specs, stage == "optimized")
    except (ValueError, tf.errors.OpError) as error:
        cause, node = _obstacle(graph, str(error))
        problem = f"XLA cannot compile this function, so it has no {stage} form: {cause}{_line_of(node)}"
        raise GraphtoolError(problem, _OWN_GRAPH, "".join(traceback.format_exception(error))) from None
    if any(node.op == "Assert" for node in _nodes(graph)):
        print("Note: XLA leaves out TensorFlow's assertions.", file=sys.stderr)
    # TensorFlow's own text leaves large constants out.
    text = xla.hlo_text(xla.hlo_from_proto(proto))
    text = _QUOTED_PATH.sub(lambda path: _portable(path[0], frames), _FUNCTION_NUMBER.sub(r"\1", text))
    module = _with_origins(parse_hlo(text, f"the {stage} text", frames).module, graph)
    # XLA takes a large tensor that the function closes over as a parameter, where a change to it would go unseen.
    if captured := [array_text(each.value.numpy()) for each in inputs if each.value is not None]:
        module = module._replace(attributes=(*module.attributes, ("captured", f"({', '.join(captured)})")))
    return give_stable_names(_with_names(relate_layers(module), inputs)), text.rstrip("\n") + "\n"


def _portable(path: str, frames: FrameMaker) -> str:
    return frames.portable(frames.generated[path].original if path in frames.generated else path)


def _fixed_specs(trace: Trace, graph: Module, stage: str) -> list[Any]:
    """An `input_signature` may leave open a size that the arguments give."""
    given = {path: leaf for each in trace.arguments for path, leaf in leaves(each.name, with_tensor_specs(each.value))}
    placeholders = trace.concrete.inputs[: len(trace.concrete.inputs) - len(trace.concrete.captured_inputs)]
    specs = []
    for placeholder, parameter in zip(placeholders, graph.main.parameters, strict=False):
        if placeholder.dtype == tf.resource:
            problem = f"the argument {parameter.name} is a variable, which --stage {stage} cannot take"
            raise GraphtoolError(problem, f"Let the function close over it. {_OWN_GRAPH}")
        shape = placeholder.shape.merge_with(getattr(given.get(parameter.name), "shape", None))
        if not shape.is_fully_defined():
            problem = f"{parameter.name} is {parameter.type}, and a size that is not known has no {stage} form"
            raise GraphtoolError(problem, "Give each size a number with --shape, or leave out --stage.")
        specs.append(tf.TensorSpec(shape, placeholder.dtype))
    return specs


def _nodes(graph: Module) -> list[Node]:
    return [node for computation, _ in first_calls(graph) for node in computation.nodes]


def _obstacle(graph: Module, message: str) -> tuple[str, Node | None]:
    nodes = _nodes(graph)
    if printing := next((node for node in nodes if not node.calls and "Print" in node.effects), None):
        return "it has no tf.print", printing
    names = re.findall(r"\{\{node ([^}]+)\}\}", message)
    blamed = next((node for name in names for node in nodes if node.original == name and not node.calls), None)
    textual = [node for node in nodes if any(element_of(each.type) == "string" for each in node.results)]
    takes_text = any(element_of(each.type) == "string" for each in graph.main.parameters)
    if blamed in textual or (not blamed and (takes_text or textual) and "string" in message.lower()):
        return "it has no strings", blamed or next(iter(textual), None)
    if blamed and "No registered" in message:
        return f"it has no {blamed.op} op for these types", blamed
    return shorten(message.strip().partition("\n")[0], 250), blamed


def _line_of(node: Node | None) -> str:
    if node is None or not node.origin.source:
        return ""
    frame = node.origin.source[0]
    code = linecache.getline(frame.file, frame.line).strip()
    place = f"\n  at {frame}, in {frame.function}"
    return f"{place}\n    {code}" if code else place


def _with_origins(module: Module, graph: Module) -> Module:
    """XLA records a line inside TensorFlow, and the name of the op, by which the user's line can be found."""
    known: dict[tuple[str, str], set[Origin]] = {}
    # Once calls are inlined, two of one function must still be told apart.
    numbers: dict[tuple[str, str, tuple[Layer, ...]], int] = {}

    def note(name: str, prefix: str, caller: Origin) -> None:
        for node in graph.computations[name].nodes:
            own = node.origin
            stack = own.stack + caller.stack
            source = tuple(frame for frame in stack if not frame.library)
            layers = caller.layers + tuple(
                each._replace(number=numbers.setdefault((name, prefix, own.layers[: depth + 1]), len(numbers)))
                for depth, each in enumerate(own.layers)
            )
            origin = Origin(caller.scope + own.scope, own.phase or caller.phase, stack, source, (), layers)
            known.setdefault((node.op, prefix + node.original), set()).add(origin)
            # A call is inlined, and its name goes before those of its ops.
            for call in node.calls:
                if call.role == "call":
                    note(call.computation, f"{prefix}{node.original}/", origin)
                else:
                    note(call.computation, "", Origin(stack=stack))

    note(graph.entry, "", Origin())

    def placed(node: Node) -> Node:
        metadata = node.origin.metadata
        found = known.get((lookup(metadata, "op_type"), lookup(metadata, "op_name")), set())
        # Two loops' bodies may each have an op of one name.
        return node._replace(origin=(next(iter(found)) if len(found) == 1 else Origin())._replace(metadata=metadata))

    computations = module.computations.items()
    return module._replace(
        computations={name: each._replace(nodes=tuple(map(placed, each.nodes))) for name, each in computations}
    )


def _with_names(module: Module, inputs: Sequence[TensorInput]) -> Module:
    """Where XLA has folded an input into the program, positions no longer tell which is which."""
    names = {name: {each: each for each in own.names()} for name, own in module.computations.items()}
    if len(inputs) == len(module.main.parameters):
        pairs = list(zip(module.main.parameters, inputs, strict=True))
        main = module.main._replace(parameters=tuple(each._replace(role=own.role) for each, own in pairs))
        module = module._replace(computations=module.computations | {module.entry: main})
        names[module.entry] |= {each.name: provisional_name(own.label, each.name) for each, own in pairs}
    return rename(module, {name: name for name in names}, names)
