"""Turn an `ExportedProgram` into the IR: one node for each op, and one computation for each graph."""

import functools
import gc
import operator
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.export.graph_signature import InputKind, OutputKind

from graphtool.errors import GraphtoolError
from graphtool.exporters.normalize import finish
from graphtool.exporters.normalize.naming import provisional_name
from graphtool.exporters.torch import private
from graphtool.exporters.torch.arguments import Given, OperandsAndAttributes, arguments_of
from graphtool.exporters.torch.calls import Callee, attribute_of, callees_of, is_control
from graphtool.exporters.torch.mutation import Mutations
from graphtool.exporters.torch.origins import origin_of, relative
from graphtool.exporters.torch.tracing import Trace
from graphtool.exporters.torch.values import literal_of, read_type
from graphtool.exporters.torch.writes import StorageWrite, Writes, can_hand_back
from graphtool.ir import (
    NO_ORIGIN,
    SHARED,
    SLICE,
    STATE,
    WEIGHT,
    Binding,
    Call,
    Computation,
    Module,
    Node,
    Operand,
    Origin,
    Value,
)
from graphtool.ir.dialects.aten import NAME_SEPARATOR, UPDATED, WRITTEN

DIALECT = "aten"


def convert_program(trace: Trace) -> Module:
    converter = _Converter(trace)
    entry = converter.entry()
    bounds = trace.sizes.bounds()
    attributes = (("sizes", bounds),) if bounds else ()
    return finish(Module("", DIALECT, entry, converter.computations, attributes))


class _Converter:
    def __init__(self, trace: Trace) -> None:
        self.computations: dict[str, Computation] = {}
        self._trace = trace
        self._mutations = Mutations(trace.program.graph)
        self._writes = Writes(trace.program.graph, self._mutations)
        # The results that hold what each write wrote.
        self._written: dict[StorageWrite, list[Operand]] = {}
        # For each of PyTorch's nodes: an operand, a list of them, a graph, or None.
        self._values: dict[Any, Any] = {}
        self._names: dict[Any, str] = {}
        self._origins: dict[Any, Origin] = {}

    def entry(self) -> str:
        program = self._trace.program
        signature, names = program.graph_signature, iter(self._trace.input_names)
        labels = []
        roles: dict[str, str] = {}
        given = enumerate(self._trace.input_parameters)
        weights: dict[str, str] = {}
        other_names: dict[str, list[str]] = defaultdict(list)
        for node, spec in zip(program.graph.find_nodes(op="placeholder"), signature.input_specs, strict=True):
            is_users = spec.kind == InputKind.USER_INPUT
            weight = "" if private.is_unnamed(spec.target or "") else self._trace.label(spec.target or "")
            labels.append(next(names) if is_users else weight or "captured")
            role = _given_role(*next(given), before=len(weights)) if is_users else self._role(node, spec)
            roles[provisional_name(labels[-1], node.name)] = role
            if spec.kind == InputKind.CONSTANT_TENSOR and not role:
                self._values[node] = literal_of(program.constants[spec.target], self._trace.sizes)
            elif spec.target in self._trace.ties:
                first = weights[self._trace.ties[spec.target]]
                self._values[node] = first
                other_names[first].append(weight)
            elif not is_users:
                weights[spec.target] = provisional_name(labels[-1], node.name)
        results = iter(self._trace.output_names)
        outputs = tuple(
            next(results) if spec.kind == OutputKind.USER_OUTPUT else self._trace.label(spec.target or "") or "state"
            for spec in signature.output_specs
        )
        name = self._computation(program.graph, labels, NO_ORIGIN)
        main = self.computations[name]
        parameters = tuple(
            each._replace(original=NAME_SEPARATOR.join(other_names[each.name]), role=roles[each.name])
            for each in main.parameters
        )
        self.computations[name] = main._replace(parameters=parameters, output_names=outputs)
        return name

    def _role(self, node: Any, spec: Any) -> str:
        """Empty for a constant. What is trained or written to is none: what it holds now is no part of the program."""
        if spec.kind != InputKind.CONSTANT_TENSOR:
            return {InputKind.PARAMETER: WEIGHT, InputKind.BUFFER: STATE}.get(spec.kind, "")
        tensor = self._trace.program.constants[spec.target]
        if tensor.requires_grad or private.storage_of(tensor) in self._trained:
            return WEIGHT
        return STATE if node in self._mutations.written else ""

    @functools.cached_property
    def _trained(self) -> set[int]:
        """Export passes off a parameter that no module holds as a constant, so only its memory tells."""
        return {private.storage_of(each) for each in gc.get_objects() if type(each) is torch.nn.Parameter} - {0}

    def _computation(self, graph: Any, labels: Sequence[str], caller: Origin) -> str:
        if graph in self._names:
            return self._names[graph]
        name = self._names[graph] = str(len(self._names))
        parameters: list[Value] = []
        nodes: list[Node] = []
        for node in graph.nodes:
            nodes += self._updates(node)
            if node.op == "get_attr":
                held = attribute_of(node)
                self._values[node] = held if isinstance(held, torch.fx.GraphModule) else self._resolve(held)
            elif node.target is operator.getitem and isinstance(whole := self._resolve(node.args[0]), list):
                self._values[node] = whole[node.args[1]]
            elif node.op == "call_function":
                nodes.append(self._node(node, caller))
            elif node.op == "placeholder":
                label, labels = labels[0] if labels else "", labels[1:]
                if node not in self._values:
                    self._values[node] = own = provisional_name(label, node.name)
                    parameters.append(Value(own, *read_type(node.meta.get("val"), self._trace.sizes)))
            elif node.op != "output":
                raise GraphtoolError(f"torch.export left a {node.op} of {node.target}, which graphtool cannot read")
        outputs = tuple(self._flat([graph.output_node().args[0], self._writes.handed_back[graph]]))
        self.computations[name] = Computation(name, tuple(parameters), tuple(nodes), outputs)
        return name

    def _updates(self, reader: Any) -> Iterator[Node]:
        """From here on, each operand that was written to through another view stands for its new elements."""
        for position, (operand, writes) in enumerate(self._writes.met_by.get(reader, {}).items()):
            name = f"{reader.name}:updated{position}"
            written = dict.fromkeys(each for write in writes for each in self._written[write])
            result = Value(name, *read_type(operand.meta["val"], self._trace.sizes))
            last = writes[-1].writer
            yield Node(name, UPDATED, (self._values[operand], *written), (result,), origin=self._origins[last])
            self._values[operand] = name

    def _keep_written(self, node: Any, callees: Sequence[Callee], results: list[Value]) -> None:
        """An op that does not return what it wrote, as `_foreach_add_` or a `no_grad` block, gains a result for it."""
        returned = {} if callees else _results_by_storage(node, self._values[node])
        for target in self._writes.read_later.get(node, ()):
            example = target.meta["val"]
            if callees and not can_hand_back(callees[0]):
                holders: list[Operand] = [each.name for each in results]
            elif private.storage_of(example) in returned:
                holders = [returned[private.storage_of(example)]]
            else:
                type_, details = read_type(example, self._trace.sizes)
                results.append(Value(f"{node.name}#{len(results)}", type_, (*details, WRITTEN)))
                holders = [results[-1].name]
            self._written[StorageWrite(node, target)] = holders

    def _resolve(self, value: Any) -> Any:
        return self._values[value] if isinstance(value, torch.fx.Node) else literal_of(value, self._trace.sizes)

    def _flat(self, value: Any) -> list[Operand]:
        if isinstance(value, (list, tuple)):
            return [operand for item in value for operand in self._flat(item)]
        return [] if value is None else _leaves(self._resolve(value))

    def _node(self, node: Any, caller: Origin) -> Node:
        arguments = arguments_of(node)
        callees = callees_of(node, arguments)
        origin = origin_of(node, [each.module for each in callees], self._trace.label)
        op = _op_name(node.target)
        if is_control(callees):
            # The bindings say all that the lists would, and a number among their items is an operand too.
            items = [item for item, _ in callees[0].passed]
            if callees[0].role == "branch":
                items.insert(0, arguments[0].value)
            rest = [each for each in arguments[4:] if each.value not in ("", None)]
            arguments = [*(Given(f"arg{i}", item, is_computed=True) for i, item in enumerate(items)), *rest]
        split = OperandsAndAttributes([self._without_counters(op, each) for each in arguments], self._resolve)
        results: list[Value] = []
        self._values[node] = self._results(node.name, _example_of(node), results)
        effects = {*self._mutations.effects.get(node, ()), *_own_effects(node.target, bool(results or callees))}
        self._keep_written(node, callees, results)
        self._origins[node] = relative(origin, caller)
        first = int(bool(callees) and callees[0].role == "branch")
        return Node(
            node.name,
            op,
            tuple(split.operands),
            tuple(results),
            tuple(each for each in split.attributes if each[1] != "program"),
            tuple(self._call(callee, first, origin) for callee in callees),
            self._origins[node],
            effects=tuple(sorted(effects)),
            after=tuple(each.name for each in self._mutations.after.get(node, ())),
            trips=_trips(callees),
            defaults=split.defaults,
        )

    def _without_counters(self, op: str, argument: Given) -> Given:
        if op.startswith("aten._assert_scalar.") and isinstance(argument.value, str):
            return argument._replace(value=self._trace.sizes.without_counters(argument.value))
        if op == "higher_order.invoke_subgraph" and argument.name == "identifier":
            return argument._replace(value="subgraph")
        return argument

    def _results(self, name: str, example: Any, results: list[Value]) -> Any:
        if isinstance(example, (list, tuple)):
            return [self._results(name, each, results) for each in example]
        if example is None:
            return None
        results.append(Value(f"{name}#{len(results)}", *read_type(example, self._trace.sizes)))
        return results[-1].name

    def _call(self, callee: Callee, first: int, origin: Origin) -> Call:
        """An input of the caller keeps its name in the callee."""
        operands = [self._resolve(item) for item, _ in callee.passed]
        labels = [each.rpartition("%")[0] if isinstance(each, str) else "" for each in operands]
        bindings = tuple(Binding(first + position, mode) for position, (_, mode) in enumerate(callee.passed))
        return Call(callee.role, self._computation(callee.module.graph, labels, origin), bindings, callee.case)


def _given_role(position: int, first: int | None, before: int) -> str:
    """The user's inputs follow the `before` that the modules hold."""
    if first is None:
        return ""
    return WEIGHT if first == position else f"{SHARED}{before + first}"


def _leaves(resolved: Any) -> list[Operand]:
    if isinstance(resolved, list):
        return [leaf for each in resolved for leaf in _leaves(each)]
    return [] if resolved is None else [resolved]


def _results_by_storage(node: Any, resolved: Any) -> dict[int, Operand]:
    example = node.meta.get("val")
    pairs = zip(example, resolved, strict=True) if isinstance(resolved, list) else [(example, resolved)]
    return {private.storage_of(each): name for each, name in pairs if isinstance(each, torch.Tensor)}


def _example_of(node: Any) -> Any:
    if node.meta.get("val") is None and any(user.op != "output" for user in node.users):
        raise GraphtoolError(f"torch.export recorded no type for {_op_name(node.target)}")
    return node.meta.get("val")


def _own_effects(target: Any, has_results: bool) -> list[str]:
    """An op that neither returns nor writes anything is there for something else that it does."""
    schema = private.schema_of(target)
    has_purpose = (schema.returns or schema.is_mutable) if schema else has_results
    if has_purpose and not private.has_declared_effect(target):
        return []
    return ["Assert" if re.search("assert|check|constrain", _op_name(target)) else "unknown"]


def _op_name(target: Any) -> str:
    if private.schema_of(target):
        return str(target)
    if private.is_higher_order(target):
        return f"higher_order.{target.__name__}"
    return f"{str(target.__module__).lstrip('_').partition('.')[0]}.{target.__name__}"


def _trips(callees: Sequence[Callee]) -> int | None:
    lengths = [item.meta["val"].shape[0] for each in callees for item, mode in each.passed if mode == SLICE]
    return lengths[0] if lengths and isinstance(lengths[0], int) else None
