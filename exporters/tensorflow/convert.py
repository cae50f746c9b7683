"""Turn a concrete function into the IR: one node for each op, and one computation for each function that it reaches."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from graphtool.errors import GraphtoolError
from graphtool.exporters.normalize import finish
from graphtool.exporters.normalize.naming import provisional_name
from graphtool.exporters.tensorflow import private
from graphtool.exporters.tensorflow.attributes import settings_of
from graphtool.exporters.tensorflow.calls import LOOP_PREAMBLE, calls_of, is_backward, python_name
from graphtool.exporters.tensorflow.origins import RecordedOrigins
from graphtool.exporters.tensorflow.values import array_text, type_of
from graphtool.ir import Call, Computation, Literal, Module, Node, Operand, Value
from graphtool.limits import MAX_NESTING

DIALECT = "tensorflow"
_ENTRY = ""


class TensorInput(NamedTuple):
    label: str
    type: str = ""
    """Where we know more than TensorFlow does, such as the name of a size."""
    value: Any = None
    """A tensor that the function closes over. It is a constant, though TensorFlow passes a large one in."""
    path: str = ""
    """Where it is among the arguments, if it has a better name than that."""
    role: str = ""


def convert_graph(
    graph: Any, inputs: Sequence[TensorInput], output_names: Sequence[str], origins: RecordedOrigins
) -> Module:
    converter = _Converter(origins)
    main = converter.computation(_ENTRY, graph, graph, inputs, depth=0)._replace(output_names=tuple(output_names))
    return finish(Module("", DIALECT, _ENTRY, converter.computations | {_ENTRY: main}))


class _Converter:
    def __init__(self, origins: RecordedOrigins) -> None:
        self.computations: dict[str, Computation] = {}
        self._origins = origins
        self._open: set[str] = set()

    def computation(self, name: str, graph: Any, traced: Any, inputs: Sequence[TensorInput], depth: int) -> Computation:
        """`traced` is the graph that knows where the ops came from."""
        operands: dict[str, Operand] = {}
        parameters: dict[str, Value] = {}
        for tensor, given in zip(graph.inputs, inputs, strict=True):
            if given.value is not None:
                operands[tensor.name] = Literal(type_of(tensor), array_text(given.value.numpy()))
            else:
                own = provisional_name(given.label, len(parameters))
                value = Value(own, given.type or type_of(tensor), original=given.path, role=given.role)
                operands[tensor.name], parameters[tensor.op.name] = value.name, value
        labels = {tensor.name: given.label for tensor, given in zip(graph.inputs, inputs, strict=True)}
        sources = {op.name: op for op in traced.get_operations()}
        names = {op: value.name for op, value in parameters.items()}
        nodes = []
        for op in _in_order(graph):
            settings = settings_of(op)
            calls = calls_of(op.type, len(op.inputs), settings.functions) if settings.functions else ()
            for call in calls:
                self._add_callee(op, call, [labels.get(each.name, "") for each in op.inputs], depth + 1)
            called = (("name", python_name(calls[0].computation)),) if calls and calls[0].role == "call" else ()
            origin = self._origins.of(sources.get(op.name, op), settings.bookkeeping)
            if called and is_backward(calls[0].computation):
                origin = origin._replace(phase="backward")
            results = tuple(Value(each.name, type_of(each)) for each in op.outputs)
            node = Node(
                op.name,
                op.type,
                tuple(operands[each.name] for each in op.inputs),
                # It gathers control edges and does no more, as an empty tuple does in HLO.
                (Value(f"{op.name}:0", "()"),) if op.type == "NoOp" else results,
                tuple(sorted(called + settings.stated)),
                calls,
                origin,
                op.name,
                self._effects(op, calls),
                defaults=settings.defaults,
            )
            nodes.append((node, {each.name for each in op.control_inputs}))
            operands |= {each.name: each.name for each in results}
            names[op.name] = op.name
        # TensorFlow gathers control inputs in sets, so their order means nothing.
        rank = {op: position for position, op in enumerate(names)}
        ordered = tuple(
            node._replace(after=tuple(names[op] for op in sorted(earlier & rank.keys(), key=rank.__getitem__)))
            for node, earlier in nodes
        )
        outputs = tuple(operands[each.name] for each in graph.outputs)
        return Computation(name, tuple(parameters.values()), ordered, outputs)

    def _add_callee(self, op: Any, call: Call, operand_labels: Sequence[str], depth: int) -> None:
        name = call.computation
        if name in self.computations:
            return
        if name in self._open:
            raise GraphtoolError(f"{python_name(name)} calls itself", "Write the recursion as a loop.")
        if depth > MAX_NESTING:
            raise GraphtoolError(f"calls nest deeper than the limit of {MAX_NESTING}")
        definition, traced = private.library_function(op.graph, name)
        graph = (
            traced if traced and _is_graph_of(definition, traced) else private.graph_of(definition, op.graph, traced)
        )
        labels = [operand_labels[each.operand] for each in call.bindings] or [""] * len(graph.inputs)
        if call.role == "call":
            arguments = len(graph.inputs) - len(traced.internal_captures) if traced else 0
            labels[:arguments] = [argument_name(each) for each in graph.inputs[:arguments]]
        elif call.role in ("body", "condition") and "loop_counter" in op.inputs[0].name:
            labels[: len(LOOP_PREAMBLE)] = LOOP_PREAMBLE
        self._open.add(name)
        # A condition has stand-ins of no shape for the values that only the body reads.
        types = [type_of(each) for each in op.outputs] if call.role == "condition" else [""] * len(labels)
        callee = self.computation(name, graph, traced or graph, list(map(TensorInput, labels, types)), depth)
        self.computations[name] = callee._replace(original=python_name(name) if call.role == "call" else "")

    def _effects(self, op: Any, calls: Sequence[Call]) -> tuple[str, ...]:
        effects = {
            effect for call in calls for node in self.computations[call.computation].nodes for effect in node.effects
        }
        is_its_callees = bool(calls) and not calls[0].role.endswith("program")
        if op.op_def.is_stateful and not is_its_callees and op.type not in private.prunable_ops():
            reads, writes = ([type_of(each).startswith("Ref") for each in side] for side in private.resources_of(op))
            if any(reads + writes):
                effects.add("Write" if any(writes) else "Read")
            else:
                effects.add("Print" if op.type.startswith("Print") else "Stateful")
        return tuple(sorted(effects))


def argument_name(placeholder: Any) -> str:
    """Empty where TensorFlow made the name up."""
    given = placeholder.op.node_def.attr.get("_user_specified_name")
    name = given.s.decode() if given else ""
    return name if name.isidentifier() else ""


def _is_graph_of(definition: Any, graph: Any) -> bool:
    """Taking a gradient adds ops and results to a graph, after its function has been defined."""
    signature = definition.signature
    return (len(signature.input_arg), len(signature.output_arg), len(definition.node_def)) == (
        len(graph.inputs),
        len(graph.outputs),
        len(graph.get_operations()) - len(graph.inputs),
    )


def _in_order(graph: Any) -> Iterator[Any]:
    """The ops in the order in which they were made, except that each follows all that it waits for."""
    done = {each.op.name for each in graph.inputs}
    position = {op.name: number for number, op in enumerate(graph.get_operations())}
    entered: set[str] = set()
    pending = list(reversed(graph.get_operations()))
    while pending:
        op = pending[-1]
        waiting = [each for each in (*(t.op for t in op.inputs), *op.control_inputs) if each.name not in done]
        if not waiting:
            pending.pop()
            if op.name not in done:
                done.add(op.name)
                yield op
        elif op.name in entered:
            raise GraphtoolError(
                f"the graph has a cycle through {op.name}, as TensorFlow 1 loops do",
                "Call tf.compat.v1.enable_control_flow_v2() first.",
            )
        else:
            entered.add(op.name)
            pending += sorted(waiting, key=lambda each: -position[each.name])
