"""Read the shardings that a module states, and write a type with its sharding as JAX does.

These all say `f32[8@data,4]`, on a mesh of data=4, model=2:

    P('data',) on (data=4, model=2)             #sdy.sharding<@mesh, [{"data"}, {}]>
    {mesh['data'=4,'model'=2], [{'data'}, {}]}  {devices=[4,1,2]<=[8] last_tile_dim_replicate}
"""

import ast
import contextlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from graphtool.ir import Module, Node, Value, lookup
from graphtool.ir.dialects import meshes
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.meshes import AXIS, HLO_MESH, NAME, name_in, numbers_in
from graphtool.ir.dialects.ops import common_name, facts_named, label_of
from graphtool.ir.placement import Leaves, Mesh, Sharding
from graphtool.ir.types import array_type, element_of, leaves_of
from graphtool.support import brackets

_SET = rf"\{{((?:{NAME}|[^{{}}'\"])*+)\}}"
_DIMS = re.compile(rf"\[((?:{_SET}(?:p\d+)?(?:, ?)?)*+)\]")
_SDY = re.compile(rf"<@([\w$.]+), ((?:{NAME}|[^<>'\"])*+)>")
_TILES = re.compile(r"\{devices=\[([\d,]+)\](?:<=)?([^ {}]+)( last_tile_dim_replicate| last_tile_dims=\{([\w, ]*)\})?")
_SPEC = re.compile(r"(?:P|PartitionSpec)(\(.*\)) on \(.*", re.S)
_IN_CONSTRAINT = re.compile(r"NamedSharding\(.*spec=(?:P|PartitionSpec)(\(.*\))(?:, memory_kind=\w+)?\)", re.S)
_AVAL = re.compile(r"[\w<>]+(?:<\w+>)?\[([^\[\]]*)\]((?:\{.*\})*)")
_UNNAMED = ("",)


def sizes_in(type_: str) -> list[str] | None:
    """As they are written, since they may be symbolic. None for what is no array."""
    if not element_of(type_) or type_.startswith("token"):
        return None
    try:
        return brackets.split(type_[type_.index("[") + 1 : -1])
    except brackets.BracketError:
        return None


def replicated(rank: int) -> Sharding:
    return Sharding(((),) * rank, (1,) * rank)


def axes_splitting(sharding: Sharding) -> tuple[str, ...]:
    return tuple(itertools.chain(*sharding.dims))


def whole_type(type_: str, sharding: Sharding) -> str:
    """From one device's."""
    sizes = zip(sizes_in(type_) or (), sharding.ways, strict=False)
    whole = [int(size) * ways if size.isdecimal() and len(size) < 20 else size for size, ways in sizes]
    return array_type(element_of(type_), whole) if sharding.ways else type_


def written(type_: str, sharding: Sharding) -> str:
    """An axis with no name cannot follow an `@`, so `512/4` is split four ways."""
    sizes = []
    for at, (size, axes) in enumerate(zip(sizes_in(type_) or (), sharding.dims, strict=False)):
        sizes.append(f"{size}/{sharding.ways[at]}" if "" in axes else f"{size}@{_listed(axes)}" if axes else size)
    notes = [f"{key}:{_listed(axes)}" for key, axes in (("V", sharding.varying), ("U", sharding.unreduced)) if axes]
    return array_type(element_of(type_), sizes) + (f"{{{', '.join(notes)}}}" if notes else "")


def _listed(axes: Sequence[str]) -> str:
    return (axes[0] or "?") if len(axes) == 1 else f"({','.join(axes)})"


def has_local_types(module: Module) -> bool:
    """Whether XLA has partitioned it. Until then a collective lies in a region that is marked as manual."""
    if module.report.placement and module.report.placement.is_partitioned is not None:
        return module.report.placement.is_partitioned
    if module.dialect != "hlo":
        return False
    if lookup(module.attributes, "is_scheduled") == "true" or module.main.original.endswith("_spmd"):
        return True
    nodes = [node for each in module.computations.values() for node in each.nodes]
    is_marked = (
        re.search("Sharding|SPMD|sdy", label_of(node)) or lookup(node.results[0].details, "sharding") for node in nodes
    )
    return any(facts_named(node.op).kind == Kind.COLLECTIVE for node in nodes) and not any(is_marked)


class StatedShardings:
    def __init__(self, module: Module, known: Sequence[Mesh] = ()) -> None:
        self.meshes = tuple(known) or meshes.meshes_of(module)
        self._declared = meshes.declared_meshes(module)
        self.read = cache(self._read)
        """From a sharding's text and its value's type."""

    def of(self, node: Node, result: Value) -> Leaves:
        text = lookup(result.details, "sharding")
        for key, stated in node.attributes:
            # Other ops of a jaxpr have such an attribute too, which says nothing of automatic axes.
            if key == "sharding" and not text and common_name(node.op) in ("sharding_constraint", "reshard"):
                text = stated
            elif key == "frontend_attributes" and "#sdy.sharding" in stated:
                # On its way to Shardy, an op's own sharding is only a placeholder.
                text = stated
            elif key == "backend_config" and "unspecified_dims" in stated:
                return (None,) * len(leaves_of(result.type))
            elif key in ("sdy.sharding", "out_shardings") and len(each := _SDY.findall(stated)) == len(node.results):
                text = "<@{}, {}>".format(*each[node.results.index(result)])
        if "#sdy.sharding" in (stated := lookup(result.details, "frontend_attributes")):
            text = stated
        return self.read(text, result.type)

    def wanted_by(self, node: Node, types: Sequence[str]) -> Leaves:
        """For each operand of a `shard_map`, with the axes that it makes manual. Empty for any other op."""
        attributes = dict(node.attributes)
        if not (axes := attributes.get("newly_manual_axes") or attributes.get("manual_axes")):
            return ()
        manual = tuple(map(name_in, re.findall(NAME, axes)))
        texts = [
            f"<@{mesh}, {dims.replace(', ?', '').replace('?', '')}>"
            for mesh, dims in _SDY.findall(attributes.get("in_shardings", ""))
        ]
        with contextlib.suppress(brackets.BracketError):
            texts = texts or [f"{each} on ()" for each in brackets.split(attributes.get("in_specs", "")[1:-1]) if each]
        found = [self._of_array(text, type_) for text, type_ in zip(texts, types, strict=False)]
        return tuple(each and each._replace(manual=manual) for each in found) if len(texts) == len(types) else ()

    def listed_in(self, node: Node, key: str, types: Sequence[str]) -> Leaves:
        """From a jaxpr's attribute that has one for each operand or result, such as `out_specs` or `in_shardings`."""
        try:
            texts = brackets.split(lookup(node.attributes, key)[1:-1])
        except brackets.BracketError:
            return ()
        texts = [each if each.startswith("NamedSharding") else f"{each} on ()" for each in texts if each]
        return tuple(map(self._of_array, texts, types)) if len(texts) == len(types) else ()

    def _read(self, text: str, type_: str) -> Leaves:
        types = leaves_of(type_)
        texts = [] if not text else self._parts(text)
        texts = texts * len(types) if len(texts) == 1 else texts
        if len(texts) != len(types):
            return (None,) * len(types)
        return tuple(map(self._of_array, texts, types))

    def _parts(self, text: str) -> list[str]:
        if "<@" in text:
            return [each[0] for each in _SDY.finditer(text.replace('\\"', '"'))]
        text = text.strip('"')
        try:
            return brackets.split(text[1:-1]) if text.startswith("{{") else [text]
        except brackets.BracketError:
            return []

    def _of_array(self, text: str, type_: str) -> Sharding | None:
        if (sizes := sizes_in(type_)) is None:
            return None
        rank, found = len(sizes), None
        if sdy := _SDY.fullmatch(text):
            # An open dimension may yet be split further.
            found = None if "?" in re.sub(NAME, "", sdy[2]) else _named(sdy[2], self._declared.get(sdy[1]), rank)
        elif named := HLO_MESH.match(text, 1):
            found = _named(text[named.end() :], meshes.read_mesh(named[1], named[2]), rank)
        elif tiles := _TILES.match(text):
            kinds = (tiles[4] or "replicated").replace(" ", "").split(",") if tiles[3] else []
            found = _tiled(numbers_in(tiles[1]), meshes.device_list(tiles[2]), kinds, self.meshes)
        elif text.startswith("{replicated"):
            found = replicated(rank)
        elif text.startswith("{manual"):
            found = replicated(rank)._replace(manual=_all_axes(self.meshes[0]) if self.meshes else _UNNAMED)
        elif spec := _SPEC.fullmatch(text) or _IN_CONSTRAINT.fullmatch(text):
            found = _of_spec(spec[1], rank)
        elif aval := _AVAL.fullmatch(text):
            found = _of_aval(aval[1], aval[2])
        return found if found and len(found.dims) == rank else None


def _all_axes(mesh: Mesh) -> tuple[str, ...]:
    return tuple(name for name, size in mesh.axes if size > 1) or _UNNAMED


def _part(name: str, size: int, whole: int) -> str:
    return name if size == whole else f"{name}({size} of {whole})"


def _named(text: str, mesh: Mesh | None, rank: int) -> Sharding | None:
    """From what follows the mesh, in Shardy's spelling or XLA's."""
    sizes = dict(mesh.axes) if mesh else {}

    def axes(listed: str) -> list[tuple[str, int]]:
        found = [(name_in(quoted), int(own or 0)) for quoted, _, own in AXIS.findall(listed)]
        return [(_part(name, own or sizes[name], sizes[name]), own or sizes[name]) for name, own in found]

    def names(key: str) -> tuple[str, ...]:
        found = re.search(rf"\b{key}=\w*{_SET}", text)
        return tuple(name for name, _ in axes(found[1])) if found else ()

    if not (dims := _DIMS.match(text.lstrip(", "))):
        if mesh and re.match(r", ?manual\}", text):
            return replicated(rank)._replace(manual=_all_axes(mesh))
        return replicated(rank) if re.match(r", ?replicated\b(?!=)", text) else None
    try:
        split = [axes(each) for each in re.findall(_SET, dims[1])] or [[]] * rank
        manual, unreduced = names("manual"), names("unreduced")
    except KeyError:
        return None
    ways = tuple(math.prod(size for _, size in each) for each in split)
    return Sharding(
        tuple(tuple(name for name, size in each if size > 1) for each in split), ways, manual, (), unreduced
    )


def _tiled(tiles: Sequence[int], devices: Sequence[int], kinds: list[str], known: Sequence[Mesh]) -> Sharding | None:
    """`kinds` say what the last of the tiles' dimensions are, which are not the array's."""
    rank = len(tiles) - len(kinds)
    if rank < 0 or not devices or math.prod(tiles) != len(devices) or len(set(devices)) != len(devices):
        return None
    places = dict(zip(devices, itertools.product(*map(range, tiles)), strict=True))
    # Which copy a device holds says nothing.
    telling = [at for at, size in enumerate(tiles) if size > 1 and (at < rank or kinds[at - rank] != "replicated")]
    readings = [{at: _axes_counting(places, at, tiles[at], mesh) for at in telling} for mesh in known]
    whole = {name for mesh in known for name, _ in mesh.axes}
    named = [each for each in readings if all(each.values())]
    unnamed = dict.fromkeys(telling, _UNNAMED)
    axes = min(named, key=lambda each: not whole.issuperset(itertools.chain(*each.values())), default=unnamed)
    extra = {kind: axes.get(at, ()) for at, kind in enumerate(kinds, rank)}
    dims = tuple(axes.get(at, ()) for at in range(rank))
    return Sharding(dims, tuple(tiles[:rank]), extra.get("manual", ()), (), extra.get("unreduced", ()))


def _axes_counting(places: Mapping[int, Sequence[int]], dimension: int, size: int, mesh: Mesh) -> tuple[str, ...]:
    """The axes whose coordinates are the digits of each device's place in this dimension. Empty if there are none."""
    ids = mesh.devices or range(meshes.size_of_mesh(mesh))
    if places.keys() != set(ids):
        return ()
    digits = [(places[ids[stride]][dimension], name, base, stride) for name, base, stride in _prime_parts(mesh)]
    digits = sorted((each for each in digits if each[0]), reverse=True)
    for position, device in enumerate(ids):
        if places[device][dimension] != sum(position // stride % base * worth for worth, _, base, stride in digits):
            return ()
    parts: list[tuple[str, int, int]] = []
    for _, name, base, stride in digits:
        is_next = parts and parts[-1][0] == name and parts[-1][2] == base * stride
        parts.append((name, base * parts.pop()[1] if is_next else base, stride))
    if math.prod(own for _, own, _ in parts) != size:
        return ()
    return tuple(_part(name, own, dict(mesh.axes)[name]) for name, own, _ in parts)


def _prime_parts(mesh: Mesh) -> Iterator[tuple[str, int, int]]:
    """A reshape may spread one axis over two dimensions. Each part comes with its size and its stride."""
    stride = meshes.size_of_mesh(mesh)
    for name, size in mesh.axes:
        factor = 2
        while size > 1:
            if size % factor:
                factor += 1
                continue
            size, stride = size // factor, stride // factor
            yield name, factor, stride


def _of_spec(arguments: str, rank: int) -> Sharding | None:
    """None where a dimension is left to XLA."""
    try:
        spec = ast.literal_eval(arguments)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return None
    dims = [_strings(each) for each in (spec if isinstance(spec, tuple) else (spec,))]
    return Sharding((*dims, *[()] * (rank - len(dims))))


def _strings(entry: object) -> tuple[str, ...]:
    entries: Iterable[object] = entry if isinstance(entry, tuple) else () if entry is None else (entry,)
    return tuple(map(str, entries))


def _of_aval(sizes: str, notes: str) -> Sharding | None:
    def names(text: str) -> tuple[str, ...]:
        return tuple(each.strip() for each in text.strip("()").split(",") if each.strip())

    try:
        dims = tuple(names(each.partition("@")[2]) for each in brackets.split(sizes))
    except brackets.BracketError:
        return None
    noted = {key: names(axes) for key, axes in re.findall(r"\b([VU]):(\([^()]*\)|[^,{}]*)", notes)}
    varying = noted.get("V", ())
    return Sharding(dims, (), varying, varying, noted.get("U", ())) if any(dims) or noted else None
