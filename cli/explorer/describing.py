"""An instruction in one line, and in full."""

from graphtool.analyses.overlays import overlays_of
from graphtool.errors import count, shorten
from graphtool.ir import Computation, Operand
from graphtool.ir.dialects.ops import constant_value, short_name, telling_attribute
from graphtool.ir.syntax import printable
from graphtool.program.invocations import Instance
from graphtool.program.node_names import shown_name
from graphtool.program.program import Place, Program

_MAX_OPERANDS = 8
_MAX_LISTED = 12


def _operand(program: Program, computation: str, operand: Operand) -> str:
    if not isinstance(operand, str):
        return operand.value
    return shown_name(program.module, program.node(program.maker(computation, operand))) + "".join(
        operand.partition("#")[1:]
    )


def in_brief(program: Program, place: Place) -> tuple[str, str, str, str]:
    """The name, the op, the operands, and the type."""
    node = program.node(place)
    operands = [_operand(program, place.computation, each) for each in node.operands[:_MAX_OPERANDS]]
    if len(node.operands) > _MAX_OPERANDS:
        operands.append("…")
    listed = f"({constant_value(node) or ', '.join(operands)}) {telling_attribute(node)}".rstrip()
    types = shorten(", ".join(result.type for result in node.results), 80)
    return (
        printable(shown_name(program.module, node)),
        printable(short_name(node.op)),
        printable(listed),
        printable(types),
    )


def line(program: Program, place: Place) -> str:
    name, op, operands, types = in_brief(program, place)
    return f"{name} = {op}{operands} -> {types}" if types else f"{name} = {op}{operands}"


def facts(program: Program, place: Place, with_backend_config: bool = True) -> list[tuple[str, str]]:
    node, module = program.node(place), program.module
    holder, origin = module.computations[place.computation], node.origin
    found = [("op", node.op), *(("type", result.type) for result in node.results[:_MAX_LISTED])]
    usage = program.root(place.computation).usage
    found += [fact for overlay in overlays_of(program) for fact in overlay.facts(overlay.whole(usage, node))]
    found += [detail for result in node.results[:1] for detail in result.details if detail[0] not in dict(found)]
    found += [each for each in node.attributes if with_backend_config or each[0] != "backend_config"]
    found += [(f"operand {i}", _typed(program, place, each)) for i, each in enumerate(node.operands[:_MAX_LISTED])]
    if len(node.operands) > _MAX_LISTED:
        found.append(("operands", f"{len(node.operands):,} in all"))
    users = program.users(place)
    found += [("user", shown_name(program.module, program.node(each))) for each in users[:_MAX_LISTED]]
    if len(users) > _MAX_LISTED:
        found.append(("users", f"{len(users):,} in all"))
    if any(result.name in holder.outputs for result in node.results):
        found.append(("user", "the computation's result"))
    found += [
        (f"{call.role} {call.case}".strip(), shown_name(program.module, module.computations[call.computation]))
        for call in node.calls
    ]
    if node.trips is not None:
        found.append(("trips", str(node.trips)))
    found += [
        ("effects", ", ".join(node.effects)),
        ("module", _module_of(program, place)),
        ("scope", "/".join(origin.scope)),
        ("phase", origin.phase),
        *origin.metadata,
    ]
    found += [
        ("computation", shown_name(program.module, holder)),
        ("also named", node.name if shown_name(program.module, node) != node.name else node.original),
    ]
    found += [("source", f"{frame} {frame.function}".strip()) for frame in origin.source[:3]]
    return [(printable(key), printable(value)) for key, value in found if value]


def _module_of(program: Program, place: Place) -> str:
    """An op of another computation than the entry may run in several."""
    if not program.has_modules or place.computation != program.module.entry:
        return ""
    return program.graph.recorded_module_name(Instance(program.main, program.node(place))) or ""


def _typed(program: Program, place: Place, operand: Operand) -> str:
    if not isinstance(operand, str):
        return f"{operand.value}  {operand.type}"
    type_ = program.wiring(place.computation).types[operand]
    return f"{_operand(program, place.computation, operand)}  {shorten(type_, 80)}"


def computation_facts(program: Program, computation: Computation) -> list[tuple[str, str]]:
    found = [("size", f"{count(len(computation.parameters), 'parameter')}, {count(len(computation.nodes), 'op')}")]
    found += [("result", _operand(program, computation.name, each)) for each in computation.outputs[:_MAX_LISTED]]
    found += [
        ("called by", shown_name(program.module, program.node(each)))
        for each in program.callers[computation.name][:_MAX_LISTED]
    ]
    if computation.name == program.module.entry:
        found.append(("role", "entry"))
    return [(key, printable(value)) for key, value in found]
