"""Note which meshes a program uses, and what XLA says of them while it compiles."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import jax
from jax.extend import core

from graphtool.exporters.hlo import metadata
from graphtool.exporters.hlo.shapes import read_shape
from graphtool.exporters.jax.compiler_log import overheard
from graphtool.exporters.jax.tracing import Trace
from graphtool.exporters.jax.values import sharding_text
from graphtool.exporters.op_names import tidy_path
from graphtool.ir import Module, Node, Origin, lookup
from graphtool.ir.dialects.ops import common_name
from graphtool.ir.dialects.shardings import StatedShardings, axes_splitting, whole_type
from graphtool.ir.placement import Constraint, Leaves, Mesh, Rematerialisation, Sharding
from graphtool.ir.types import dimensions_of, leaves_of

_WARNING = re.compile(
    r"Involuntary full rematerialization.*? from sharding (\{.*?\}) to (\{.*?\}) efficiently for HLO operation "
    r'%?\S+ = (\w+\[[\d,]*\])(?:.*?, metadata=(\{(?:"(?:[^"\\]|\\.)*"|[^"}])*\}))?'
)


def meshes_in(trace: Trace) -> tuple[Mesh, ...]:
    """Of several devices. XLA numbers the devices by their position in the mesh, whatever their own ids."""
    found: dict[Any, None] = {}
    seen: set[int] = set()
    pending = [trace.traced.jaxpr, jax.sharding.get_abstract_mesh()]
    pending += [getattr(leaf, "sharding", None) for _, leaf in reversed(trace.inputs)]
    while pending:
        value = pending.pop()
        if isinstance(value, (jax.sharding.Mesh, jax.sharding.AbstractMesh)):
            found[value.shape_tuple if value.axis_names and value.size > 1 else ()] = None
        elif isinstance(value, jax.NamedSharding):
            pending.append(value.mesh)
        elif isinstance(value, tuple):
            pending += value
        elif isinstance(value, (core.Jaxpr, core.ClosedJaxpr)) and id(value) not in seen:
            seen.add(id(value))
            pending += [each for equation in reversed(value.eqns) for each in equation.params.values()]
            pending += [each.sharding for each in getattr(value, "consts", ()) if _is_on_devices(each)]
    return tuple(Mesh(tuple((str(name), size) for name, size in axes)) for axes in found if axes)


def _is_on_devices(value: object) -> bool:
    return isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)


def input_shardings(module: Module, arrays: Mapping[str, Any]) -> dict[str, Leaves]:
    """Newer XLA drops them from the compiled program, but each input's share of its array still tells."""
    stated = StatedShardings(module)
    found: dict[str, Leaves] = {}
    for each in module.main.parameters:
        array, share = arrays.get(each.name), dimensions_of(each.type)
        if array is None or share is None or 0 in share or len(share) != array.ndim or lookup(each.details, "sharding"):
            continue
        ways = tuple(whole // size for whole, size in zip(array.shape, share, strict=True))
        given = getattr(array, "sharding", None)
        sharding: Sharding | None = Sharding(tuple(("",) if each > 1 else () for each in ways))
        if isinstance(given, jax.NamedSharding) and given.shard_shape(array.shape) == share:
            (sharding,) = stated.read(sharding_text(given), each.type)
        found[each.name] = (sharding and sharding._replace(ways=ways),)
    return found


def constraints_in(module: Module) -> tuple[Constraint, ...]:
    """Of a jaxpr or of StableHLO."""
    stated, found = StatedShardings(module), []
    for computation in module.computations.values():
        makers: dict[object, Node] = {each.name: node for node in computation.nodes for each in node.results}
        for node in computation.nodes:
            if common_name(node.op) not in ("sharding_constraint", "reshard"):
                continue
            maker, (sharding, *_) = makers.get(node.operands[0]), stated.of(node, node.results[0])
            if not (sharding and node.origin.source and isinstance(operand := node.operands[0], str)):
                continue
            made_at = maker.origin.source[0][:2] if maker and maker.origin.source else operand
            found.append(Constraint(node.origin.source[0][:2], made_at, axes_splitting(sharding)))
    return tuple(dict.fromkeys(found))


class CompilerListener:
    """For the compilation of one program on these meshes."""

    def __init__(self, meshes: Sequence[Mesh], platform: str) -> None:
        self._meshes = meshes
        # Other compilers number the frames anew before they finish.
        self._keeps_frames = platform == "cpu"
        self._log = bytearray()
        self._tables: list[metadata.MetadataOrigins] = []

    @contextlib.contextmanager
    def listening(self) -> Iterator[None]:
        with overheard() as self._log, metadata.origins_read() as self._tables:
            yield

    def rematerialisations(self, module: Module) -> tuple[Rematerialisation, ...]:
        stated, found = StatedShardings(module, self._meshes), []
        for before, after, shape, said in _WARNING.findall(self._log.decode(errors="replace")):
            type_ = read_shape(shape)[0]
            (source,), (target,) = stated.read(before, type_), stated.read(after, type_)
            origin = self._tables[0].origin(said) if said and self._tables else Origin()
            each = Rematerialisation(whole_type(type_, source) if source else type_, source, target)
            found.append(_placed(each, origin if self._keeps_frames else origin._replace(stack=()), module))
        return tuple(found)


def _line_of(origin: Origin) -> tuple[str, int] | None:
    return next((frame[:2] for frame in origin.stack if not frame.library), None)


def _placed(found: Rematerialisation, origin: Origin, module: Module) -> Rematerialisation:
    """The op itself is gone, but what was made for it has its name, and what gathers its result has the whole shape."""
    name, shape = lookup(origin.metadata, "op_name"), dimensions_of(found.type)
    namesakes: dict[tuple[str, int], tuple[str, str]] = {}
    gathers: dict[tuple[str, int], tuple[str, str]] = {}
    for each in module.computations.values():
        for node in each.nodes:
            if line := _line_of(node.origin):
                if lookup(node.origin.metadata, "op_name") == name:
                    namesakes.setdefault(line, (each.name, node.name))
                if common_name(node.op) == "all_gather" and shape in map(
                    dimensions_of, leaves_of(node.results[0].type)
                ):
                    gathers.setdefault(line, (each.name, node.name))
    guesses = namesakes.keys() & gathers.keys(), gathers.keys(), namesakes.keys()
    line = _line_of(origin) or next((min(lines) for lines in guesses if len(lines) == 1), None)
    heir = (gathers | namesakes).get(line) if line else None
    return found._replace(line=line, label=tidy_path(name), heir=heir)
