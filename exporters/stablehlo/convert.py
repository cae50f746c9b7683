"""Turn an MLIR module into the IR: each function and each region becomes a closed computation."""

import contextlib
import re
from functools import cache
from typing import Any

from graphtool.errors import GraphtoolError
from graphtool.exporters import private
from graphtool.exporters.normalize import finish
from graphtool.exporters.normalize.naming import provisional_name
from graphtool.exporters.op_names import tidy_path
from graphtool.exporters.stablehlo.locations import Locations
from graphtool.exporters.stablehlo.parsing import properties_of_unknown_ops
from graphtool.exporters.stablehlo.spelling import dropped_type, read_attribute, read_dense, read_resources, read_type
from graphtool.exporters.stablehlo.unknown_ops import op_name
from graphtool.ir import (
    CARRY,
    PLAIN,
    Attributes,
    Binding,
    Call,
    Computation,
    Module,
    Node,
    Value,
    bind_in_order,
    lookup,
)
from graphtool.ir.dialects.attributes import kept_estimate
from graphtool.ir.dialects.facts import Trait
from graphtool.ir.dialects.ops import common_name, facts_named
from graphtool.limits import MAX_NESTING
from graphtool.support.brackets import STRING
from graphtool.support.unique_names import UniqueNames
from graphtool.usercode.frames import FrameMaker

TEXT_BUFFER = "-"

_REGION_ROLES = {
    "while": ("condition", "body"),
    "select_and_scatter": ("select", "scatter"),
    "sort": ("comparator",),
    "map": ("mapper",),
    "manual_computation": ("call",),
    "named_computation": ("call",),
    **dict.fromkeys(["reduce", "reduce_window", "scatter", "all_reduce", "reduce_scatter"], ("reducer",)),
}
_TRUE_BY_DEFAULT = frozenset({("chlo.top_k", "is_stable")})
_CUSTOM_CALL_DEFAULTS = frozenset(
    {("api_version", "1"), ("backend_config", '""'), ("called_computations", "[]"), ("output_operand_aliases", "[]")}
)
_FUNCTION_STRUCTURE = frozenset({"sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs"})
_SYMBOL = re.compile(rf"{STRING}|@({STRING}|[\w$.]++)")
_DETAIL_NAMES = {"mhlo.sharding": "sharding", "sdy.sharding": "sharding", "mhlo.layout_mode": "layout"}


def convert_stablehlo(module: Any, frames: FrameMaker) -> Module:
    return finish(_Converter(module, frames).module())


class _BlockValues:
    """The names of one block's values, and the outer values that it uses."""

    def __init__(self, converter: "_Converter") -> None:
        self._converter = converter
        self.names: dict[Any, str] = {}
        self.parameters: list[Value] = []
        self.captured: list[Any] = []

    def add_parameter(self, value: Any, label: str = "", details: Attributes = ()) -> None:
        self.names[value] = name = provisional_name(label, len(self.parameters))
        type_, own_details = self._converter.type(value.type)
        self.parameters.append(Value(name, type_, own_details + details))

    def use(self, value: Any) -> str:
        if value not in self.names:
            self.captured.append(value)
            self.add_parameter(value)
        return self.names[value]


class _Converter:
    def __init__(self, module: Any, frames: FrameMaker) -> None:
        self._ir = private.mlir()
        self._module = module.operation
        self._locations = Locations(frames, TEXT_BUFFER)
        self._types: dict[Any, tuple[str, Attributes]] = {}
        self._attributes: dict[Any, str] = {}
        self._resources = cache(lambda: read_resources(self._module.get_asm(assume_verified=True)))
        self._properties = cache(lambda: properties_of_unknown_ops(self._module))
        self._is_known = cache(self._module.context.is_registered_operation)
        self._computations: dict[str, Computation] = {}
        self._functions: dict[str, Any] = {}
        self._regions = 0

    def type(self, type_: Any) -> tuple[str, Attributes]:
        if type_ not in self._types:
            self._types[type_] = read_type(type_)
        return self._types[type_]

    def _attribute(self, attribute: Any) -> str:
        if attribute not in self._attributes:
            self._attributes[attribute] = read_attribute(attribute, self._resources)
        return self._attributes[attribute]

    def _attributes_of(self, operation: Any, leaving: frozenset[str] = frozenset()) -> Attributes:
        held = operation.attributes
        found = []
        for position, key in enumerate(held):
            try:
                if key not in leaving:
                    found.append((key, self._attribute(held[key])))
            except TypeError:  # the bindings have no class for a complex constant, but they can print it
                found.append((key, read_dense(repr(held[position]).partition("=")[2][:-1])))
        return tuple(sorted(found))

    def module(self) -> Module:
        attributes = list(self._attributes_of(self._module, frozenset({"sym_name"})))
        keys = UniqueNames()
        for view in self._module.regions[0].blocks[0].operations:
            operation = view.operation
            symbol = operation.attributes["sym_name"].value if "sym_name" in operation.attributes else ""
            if operation.name == "func.func" and len(operation.regions[0].blocks):
                self._functions[symbol] = operation
            elif operation.name == "builtin.module" or operation.results:
                raise GraphtoolError(f"{op_name(operation.name)} stands outside any function")
            else:
                op = op_name(operation.name)
                attributes.append((keys.take(f"{op}:{symbol}"), str(operation).strip().replace(operation.name, op, 1)))
        if not self._functions:
            raise GraphtoolError("the module has no function")
        public = [name for name, each in self._functions.items() if not _is_private(each)]
        entry = "main" if "main" in self._functions else (public or list(self._functions))[0]
        for name, function in self._functions.items():
            self._function(name, function)
        held = self._module.attributes
        name = held["sym_name"].value if "sym_name" in held else entry
        return Module(name, "stablehlo", f"@{entry}", self._computations, tuple(attributes))

    def _function(self, name: str, function: Any) -> None:
        block = _BlockValues(self)
        body = _only_block(function.regions[0], f"function {name}")
        for argument, details in zip(body.arguments, self._details(function, "arg_attrs", body), strict=False):
            label = self._locations.label(argument.location) or lookup(details, "jax.global_constant").strip('"')
            block.add_parameter(argument, label, details)
        computation = self._computation(f"@{name}", body, block, depth=0)
        if block.captured:
            raise GraphtoolError(f"function {name} uses a value before the op that makes it")
        attributes = list(self._attributes_of(function, _FUNCTION_STRUCTURE))
        names = []
        for position, details in enumerate(self._details(function, "res_attrs", None)):
            names.append(tidy_path(lookup(details, "jax.result_info").strip('"')))
            attributes += [(f"result[{position}].{key}", text) for key, text in details if key != "jax.result_info"]
        self._computations[computation.name] = computation._replace(
            output_names=tuple(names) if all(names) else (), attributes=tuple(attributes), original=name
        )

    def _details(self, function: Any, key: str, body: Any) -> list[Attributes]:
        if key not in function.attributes:
            return [()] * (len(body.arguments) if body else 0)
        return [
            tuple((_DETAIL_NAMES.get(each.name, each.name), self._attribute(each.attr)) for each in held)
            for held in function.attributes[key]
        ]

    def _computation(self, name: str, body: Any, block: _BlockValues, depth: int) -> Computation:
        if depth > MAX_NESTING:
            raise GraphtoolError(f"regions nest deeper than the limit of {MAX_NESTING}")
        operations = [view.operation for view in body.operations]
        has_terminator = operations and common_name(operations[-1].name) in ("return", "yield")
        returned = operations.pop().operands if has_terminator else ()
        nodes = tuple([self._node(str(number), each, block, depth) for number, each in enumerate(operations)])
        outputs = tuple(block.use(value) for value in returned)
        return Computation(name, tuple(block.parameters), nodes, outputs)

    def _node(self, name: str, operation: Any, block: _BlockValues, depth: int) -> Node:
        op = op_name(operation.name)
        operands = [block.use(value) for value in operation.operands]
        attributes, defaults, calls, details = [], [], [], []
        for key, text in self._attributes_of(operation):
            callees = self._callees(operation.attributes[key]) if "@" in text[:2] else []
            if callees:
                is_call = key in ("callee", "decomposition")
                bindings = bind_in_order(0, len(operands)) if is_call else ()
                calls += [Call("call" if is_call else "helper", f"@{callee}", bindings) for callee in callees]
            elif (
                (text == ("true" if (op, key) in _TRUE_BY_DEFAULT else "false") and key != "value")
                or (key, text) == ("version", "0")
                or (op.endswith("custom_call") and (key, text) in _CUSTOM_CALL_DEFAULTS)
            ):
                # Printing leaves these out, so a saved module would otherwise differ from the one in memory.
                defaults.append((key, text))
            elif key in _DETAIL_NAMES and len(operation.results) == 1:
                details.append((_DETAIL_NAMES[key], text))
            else:
                attributes.append((key, text))
        if not self._is_known(operation.name):
            attributes = sorted(attributes + self._rest_of_unknown_op(operation, defaults))
            calls += [Call("helper", f"@{callee}") for callee in self._functions_named_in(attributes)]
        elif "sha256:" in lookup(tuple(attributes), "replica_groups"):
            attributes = sorted(attributes + self._shape_of_groups(operation.attributes["replica_groups"]))
        elif "sha256:" in lookup(tuple(attributes), "backend_config"):
            attributes = sorted(attributes + kept_estimate(str(operation.attributes["backend_config"])))
        own_operands = len(operands)
        for position, region in enumerate(operation.regions):
            if len(region.blocks):
                call, captured = self._region(op, position, region, own_operands, depth)
                # What a region captures reaches it as more operands.
                start = len(operands)
                operands += [block.use(value) for value in captured]
                calls.append(call._replace(bindings=call.bindings + bind_in_order(start, len(operands))))
        results = []
        for position, result in enumerate(operation.results):
            type_, own_details = self.type(result.type)
            block.names[result] = f"{name}#{position}"
            results.append(Value(block.names[result], type_, own_details + tuple(details)))
        has_effect = facts_named(op).has(Trait.HAS_EFFECT) or ("has_side_effect", "true") in attributes
        effects = ("side_effect",) if has_effect else () if results or calls else ("unknown",)
        origin = self._locations.origin(operation.location)
        fields = tuple(operands), tuple(results), tuple(attributes), tuple(calls), origin
        return Node(name, op, *fields, effects=effects, defaults=tuple(defaults))

    def _rest_of_unknown_op(self, operation: Any, defaults: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """Its properties, and the types of its attributes, which no definition fixes."""
        held = {each.name: each.attr for each in self._properties().get(operation, ())}
        rest = [(key, self._attribute(attribute)) for key, attribute in held.items()]
        for key in operation.attributes:
            # The bindings have no class for a complex constant.
            with contextlib.suppress(TypeError):
                held[key] = operation.attributes[key]
        for key, attribute in held.items():
            type_ = dropped_type(attribute)
            if type_ and (type_ != "i64" or key in dict(defaults)):
                rest.append((f"{key}.type", type_))
        return rest

    def _shape_of_groups(self, groups: Any) -> list[tuple[str, str]]:
        """MLIR prints over a hundred devices as bytes, with no brackets to show the groups."""
        return [("replica_groups.type", dropped_type(groups))] if str(groups).startswith('dense<"') else []

    def _functions_named_in(self, attributes: list[tuple[str, str]]) -> list[str]:
        names = [name.strip('"') for _, text in attributes for name in _SYMBOL.findall(text)]
        return [name for name in dict.fromkeys(names) if name in self._functions]

    def _callees(self, attribute: Any) -> list[str]:
        items = list(attribute) if isinstance(attribute, self._ir.ArrayAttr) else [attribute]
        names = [item.value if isinstance(item, self._ir.FlatSymbolRefAttr) else "" for item in items]
        return names if all(name in self._functions for name in names) else []

    def _region(self, op: str, position: int, region: Any, operands: int, depth: int) -> tuple[Call, list[Any]]:
        body, block = _only_block(region, op), _BlockValues(self)
        for argument in body.arguments:
            block.add_parameter(argument)
        self._regions += 1
        computation = self._computation(f"region {self._regions}", body, block, depth + 1)
        self._computations[computation.name] = computation
        short = common_name(op)
        if short in ("case", "if"):
            case = str(position) if short == "case" else ("true", "false")[position > 0]
            return Call("branch", computation.name, (), case), block.captured
        roles = _REGION_ROLES.get(short, ())
        role = roles[position] if position < len(roles) else "region"
        bindings: tuple[Binding, ...] = ()
        if role in ("condition", "body", "call"):
            bindings = bind_in_order(0, operands, PLAIN if role == "call" else CARRY)
        return Call(role, computation.name, bindings), block.captured


def _is_private(function: Any) -> bool:
    return "sym_visibility" in function.attributes and function.attributes["sym_visibility"].value == "private"


def _only_block(region: Any, owner: str) -> Any:
    if len(region.blocks) != 1:
        raise GraphtoolError(f"{owner} has a region of several blocks, which StableHLO does not allow")
    return region.blocks[0]
