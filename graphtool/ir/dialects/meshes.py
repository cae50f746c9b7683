"""Read meshes and groups of devices, and say along which axes a collective talks.

    mesh['data'=4,'model'=2]    replica_groups={{0,2,4,6},{1,3,5,7}}    only `data` differs within a group

XLA also writes those groups as `[2,4]<=[4,2]T(1,0)`, and as `mesh['axis_0'=4,'axis_1'=2] {'axis_0'}`.
"""

import ast
import itertools
import math
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from graphtool.ir import Module, Node, lookup
from graphtool.ir.placement import Mesh

NAME = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
AXIS = re.compile(rf"({NAME})(?::\((\d{{1,9}})\)(\d{{1,9}}))?")
"""An axis, or a part of one: the size of all that is more major in it, and its own."""
HLO_MESH = re.compile(rf"mesh\[((?:{NAME}|[^\]'\"])*+)\](?:, ?device_ids=\(((?:[^()]|\([^()]*\))*+)\))?")

_SDY_MESH = re.compile(rf"<\[((?:{NAME}|[^\]'\"])*+)\](?:, device_ids=\[([\d, ]*)\])?>")
_SDY_DECLARATION = re.compile(rf"([\w$.]+) = (?:#sdy\.mesh)?{_SDY_MESH.pattern}")
_SIZED_AXIS = re.compile(rf"({NAME})=(\d{{1,9}})")
_IOTA = re.compile(r"\[([\d, ]+)\](?:T\(([\d, ]+)\))?")
_INNERMOST = re.compile(r"[{\[]([-\d, ]+)[}\]]")
_AXIS_REF = re.compile(rf"axis_ref<name = ({NAME})")
_WITH_GROUPS = frozenset(
    {"all-gather", "all-reduce", "all-to-all", "reduce-scatter", "all-gather-start", "all-reduce-start"}
)
_MAX_DEVICES = 1 << 17
_UNKNOWN = Mesh(())

Groups = tuple[tuple[int, ...], ...]


def name_in(quoted: str) -> str:
    """MLIR writes a byte as two hexadecimal digits, and XLA as C does."""
    text = quoted[1:-1]
    if "\\" not in text:
        return text
    if quoted[0] == '"':
        text = re.sub(r"\\(\\|[0-9A-F]{2})", lambda byte: byte[0] if byte[1] == "\\" else f"\\x{byte[1]}", text)
    try:
        return text.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
    except UnicodeError:
        return text


def size_of_mesh(mesh: Mesh) -> int:
    return math.prod(size for _, size in mesh.axes)


def is_made_up(mesh: Mesh) -> bool:
    """XLA numbers the axes of a mesh that it has made for one op."""
    return all(name == f"axis_{number}" for number, (name, _) in enumerate(mesh.axes))


def numbers_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"-?\d{1,18}", text)))


def device_list(text: str) -> tuple[int, ...]:
    """From `0,2,1,3` or `[2,2]T(1,0)`. Empty for what is neither."""
    if not (iota := _IOTA.fullmatch(text.strip())):
        return numbers_in(text) if re.fullmatch(r"[\d, ]*", text) else ()
    sizes = numbers_in(iota[1])
    order = numbers_in(iota[2]) if iota[2] else range(len(sizes))
    if not 0 < math.prod(sizes) <= _MAX_DEVICES or sorted(order) != list(range(len(sizes))):
        return ()
    return _offsets([(sizes[axis], math.prod(sizes[axis + 1 :])) for axis in order])


def _offsets(steps: Sequence[tuple[int, int]]) -> tuple[int, ...]:
    """Of every point of a grid, given the size and the stride of each dimension."""
    return tuple(map(sum, itertools.product(*(range(0, size * stride, stride) for size, stride in steps))))


def read_mesh(axes: str, devices: str | None) -> Mesh:
    """With no axes, for one that cannot be."""
    mesh = Mesh(tuple((name_in(name), int(size)) for name, size in _SIZED_AXIS.findall(axes)))
    size, ids = size_of_mesh(mesh), device_list(devices or "")
    if not 0 < size <= _MAX_DEVICES or (devices and sorted(ids) != list(range(size))):
        return _UNKNOWN
    return mesh if ids == tuple(range(size)) else mesh._replace(devices=ids)


def declared_meshes(module: Module) -> dict[str, Mesh]:
    """Shardy's, by their symbols."""
    texts = [text for key, text in module.attributes if key.startswith("sdy.mesh") or "xla.sdy.meshes" in text]
    found = (each for text in texts for each in _SDY_DECLARATION.finditer(text.replace('\\"', '"')))
    return {each[1]: read_mesh(each[2], each[3]) for each in found}


def meshes_of(module: Module) -> tuple[Mesh, ...]:
    """Those whose axes have the user's names."""
    if module.report.placement and module.report.placement.meshes:
        return module.report.placement.meshes
    shardings = dict.fromkeys(lookup(each.details, "sharding") for each in module.main.parameters)
    if module.dialect == "hlo":
        nodes = (node for each in module.computations.values() for node in each.nodes if node.op in _WITH_GROUPS)
        shardings |= dict.fromkeys(lookup(node.attributes, "replica_groups") for node in nodes)
    inline = [read_mesh(found[1], found[2]) for text in shardings for found in HLO_MESH.finditer(text)]
    traced = [_of_jaxpr(found[1]) for text in shardings if (found := re.search(r"\) on \((.*=\d+)\)", text))]
    every = [*traced, *(each for each in inline if not is_made_up(each)), *declared_meshes(module).values()]
    return tuple(dict.fromkeys(each for each in every if each.axes))


def axis_sizes_in(node: Node) -> dict[str, int]:
    """Of the meshes in the attributes of a jaxpr's op. One in a sharding reads `Mesh('data': 4, 'model': 2)`."""
    text = " ".join(text for key, text in node.attributes if key == "mesh" or "sharding" in key)
    pairs = re.findall(rf"({NAME}): (\d{{1,9}})", text)
    for sizes, names in re.findall(r"axis_sizes=\(([\d, ]*)\), axis_names=\((.*?)\), axis_types", text):
        pairs += zip(re.findall(NAME, names), numbers_in(sizes), strict=False)
    return {name_in(name): int(size) for name, size in pairs}


def _of_jaxpr(axes: str) -> Mesh:
    return Mesh(tuple((name, int(size)) for name, size in re.findall(r"(.*?)=(\d{1,9})(?:, |$)", axes)))


def device_count(module: Module, meshes: Sequence[Mesh]) -> int | None:
    """The number of partitions, where the module says."""
    stated = lookup(module.attributes, "num_partitions") or lookup(module.attributes, "mhlo.num_partitions")
    if stated.isdecimal() and len(stated) < 10:
        return int(stated)
    return max(map(size_of_mesh, meshes), default=None)


@lru_cache(maxsize=16)
def coordinates(mesh: Mesh) -> dict[int, tuple[int, ...]]:
    points = itertools.product(*(range(size) for _, size in mesh.axes))
    return dict(zip(mesh.devices or itertools.count(), points, strict=False))


@lru_cache(maxsize=256)
def read_groups(text: str) -> Groups | None:
    """None where the text does not give them, and no group at all for `{}`, which means every device."""
    if found := HLO_MESH.match(text):
        return _along(read_mesh(found[1], found[2]), text[found.end() :])
    shape, is_iota, devices = text.partition("<=")
    if is_iota:
        ids, size = device_list(devices), numbers_in(shape)
        if len(size) != 2 or not ids or min(size) < 1 or math.prod(size) != len(ids):
            return None
        return tuple(ids[start : start + size[1]] for start in range(0, len(ids), size[1]))
    if not re.fullmatch(r"[-\d, {}\[\]]*", text):
        return None
    # StableHLO pads a short group with -1.
    return tuple(tuple(each for each in numbers_in(group) if each >= 0) for group in _INNERMOST.findall(text))


def _along(mesh: Mesh, axes: str) -> Groups | None:
    sizes = dict(mesh.axes)
    strides = {name: math.prod(size for _, size in mesh.axes[at + 1 :]) for at, (name, _) in enumerate(mesh.axes)}
    steps = []
    for quoted, before, own in AXIS.findall(axes):
        if (name := name_in(quoted)) not in sizes:
            return None
        size, whole = int(own or sizes[name]), int(before or 1) * int(own or sizes[name])
        if not whole or sizes[name] % whole:
            return None
        steps.append((size, strides[name] * sizes[name] // whole))
    if not mesh.axes or math.prod(size for size, _ in steps) > size_of_mesh(mesh):
        return None
    ids, offsets = mesh.devices or range(size_of_mesh(mesh)), _offsets(steps)
    firsts = [at for at in range(len(ids)) if all(at // stride % size == 0 for size, stride in steps)]
    if firsts[-1] + max(offsets) >= len(ids):
        return None
    return tuple(tuple(ids[first + offset] for offset in offsets) for first in firsts)


@lru_cache(maxsize=256)
def axes_across(groups: Groups, mesh: Mesh) -> tuple[str, ...] | None:
    """Those along which two devices of one group differ. None if some are not the mesh's."""
    points = coordinates(mesh)
    if not all(device in points for group in groups for device in group):
        return None
    return tuple(
        name
        for at, (name, _) in enumerate(mesh.axes)
        if any(points[device][at] != points[group[0]][at] for group in groups for device in group)
    )


def groups_of(node: Node, devices: int | None) -> Groups | None:
    """Of partitions. A permutation's are its pairs."""
    attributes = dict(node.attributes)
    if pairs := attributes.get("source_target_pairs"):
        return read_groups(pairs)
    if "replica_groups" not in attributes and not node.op.startswith(("all-", "reduce-")):
        return None
    groups = read_groups(attributes.get("replica_groups", "{}"))
    has_channel = "channel_id" in attributes or "channel_handle" in attributes
    # Without global ids, such an op lists replicas, and takes in all the partitions of each.
    lists_replicas = has_channel and "use_global_device_ids" not in attributes and "to" not in re.split("[-_]", node.op)
    if groups == () and not has_channel:
        return None
    if groups == () or (groups == ((0,),) and lists_replicas):
        return (tuple(range(devices)),) if devices and devices <= _MAX_DEVICES else None
    return groups


def group_size(node: Node, devices: int | None) -> int | None:
    """None for a permutation, and where the groups are not known or not of one size."""
    groups = None if lookup(node.attributes, "source_target_pairs") else groups_of(node, devices)
    return len(groups[0]) if groups and len(set(map(len, groups))) == 1 else None


def axes_of(node: Node, meshes: Sequence[Mesh], devices: int | None) -> tuple[str, ...]:
    """Of a collective. Empty where they are not known, or have no names."""
    if named := lookup(node.attributes, "axes") or lookup(node.attributes, "axis_name"):
        return _jaxpr_axes(named)
    text = lookup(node.attributes, "replica_groups")
    if "axis_ref<" in text:
        return tuple(dict.fromkeys(map(name_in, _AXIS_REF.findall(text))))
    if (found := HLO_MESH.match(text)) and not is_made_up(own := read_mesh(found[1], found[2])):
        meshes = [own]
    if not (groups := groups_of(node, devices)):
        return ()
    is_permutation = bool(lookup(node.attributes, "source_target_pairs"))
    fitting = [mesh for mesh in meshes if is_permutation or size_of_mesh(mesh) == sum(map(len, groups))]
    return _tightest(((mesh, axes_across(groups, mesh)) for mesh in fitting), len(groups[0]))


def _tightest(readings: Iterable[tuple[Mesh, tuple[str, ...] | None]], members: int) -> tuple[str, ...]:
    """Of several meshes, the first whose axes hold no more devices than a group has."""
    found = [(math.prod(dict(mesh.axes)[each] for each in axes), axes) for mesh, axes in readings if axes is not None]
    return min(found, key=lambda each: each[0] != members, default=(0, ()))[1]


def _jaxpr_axes(text: str) -> tuple[str, ...]:
    """A number is a dimension of the array, as `vmap` leaves behind."""
    try:
        value = ast.literal_eval(text)
    except (ValueError, SyntaxError, RecursionError, MemoryError):
        return ()
    return tuple(each for each in (value if isinstance(value, tuple) else (value,)) if isinstance(each, str))
