"""Group ops by what the program says of them: calls, phase, layers and named scopes, and then the Python stack."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import lru_cache, partial

from graphtool.ir import Frame, Layer, LayerForm, Origin
from graphtool.ir.dialects.facts import Kind
from graphtool.program.flow import INPUT, OUTPUT, PORT, Region
from graphtool.program.module_calls import ModuleCall, attribute_name
from graphtool.program.phases import BACKWARD, FORWARD, UPDATE
from graphtool.support.sequences import shared_length
from graphtool.views.groups import Group, Item, in_order, ops_of, producers
from graphtool.views.sketch import DrawnOp, Sketch

# A Python function that holds this much of a large group only adds a frame round the picture.
_DOMINANT_SHARE = 0.9
_SMALL_GROUP = 30
_MANY_SCOPES = 16
# Scopes or Python calls that nest deeper than this are drawn flat.
_MAX_LEVELS, _MAX_LAYERS = 12, 24
_LONG_PHASE = 99
_PASSES_OF_A_GRADIENT = {FORWARD: "value", BACKWARD: "gradient"}

_PythonCall = tuple[int, str, bool]
"""The caller's line, the function, and whether it is a library's."""


def grouped(sketch: Sketch) -> Group:
    """The ops that still have a box."""
    modules = sketch.graph.modules
    if modules.is_recorded:
        for op in sketch.ops:
            op.call = modules.call_of[op.original]
            if op.node and not (op.origin.stack or op.origin.layers):
                op.origin = op.origin._replace(layers=modules.layers_within(op.original))
    return Group("root", "", _split_members(_members(sketch.graph.root, sketch), is_fused=False, has_phase=False))


def _members(region: Region, sketch: Sketch) -> list[Item]:
    members: list[Item] = []
    for item in region.items:
        if not isinstance(item, Region):
            if op := sketch.drawn.get(item):
                members.append(op)
        elif inner := _members(item, sketch):
            members.append(_region_group(item, inner))
    return members


def _region_group(region: Region, members: list[Item]) -> Group:
    title, kind = region.title, {"side": "call", "branch": "scope"}.get(region.kind, region.kind)
    members = _without_own_layer(members, title) if kind == "call" else members
    # custom_jvp_call around jit around max is one `relu`.
    if kind == "call" and len(members) == 1 and isinstance(only := members[0], Group) and only.kind == "call":
        title = only.title if only.title != title and region.node and title == region.node.op else title
        members = list(only.members)
    split = partial(_split_members, is_fused=kind == "fusion", has_phase=bool(region.origin.phase))
    group = Group(kind, title, members, split, region.note)
    group.origin, group.node = region.origin, region.node
    return group


def _without_own_layer(members: list[Item], title: str) -> list[Item]:
    """A jitted function is a call in the graph, and needs no second frame for the Python call."""
    outermost = {each.origin.layers[:1] for each in members}
    if len(outermost) == 1 and any(layer.name == title for layers in outermost for layer in layers):
        for each in members:
            each.origin = each.origin._replace(layers=each.origin.layers[1:])
    return members


def _split_members(members: Sequence[Item], is_fused: bool, has_phase: bool) -> list[Item]:
    if is_fused:
        return list(members)
    phases = [_phase(item) for item in members]
    if has_phase or BACKWARD not in phases or set(phases) <= {BACKWARD, ""}:
        return _split_by_layer(members, 0, 0)
    # A sampler takes many gradients, and none of them is the backward pass of the program.
    read = producers(members)
    goes_on = UPDATE not in phases and any(
        phase != BACKWARD and _computes(item) and any(phases[each] == BACKWARD for each in sources)
        for item, phase, sources in zip(members, phases, read, strict=True)
    )
    keys = [phase or None for phase in phases]
    parts: list[Item] = []
    grouped = instances_by_key if goes_on else _by_key
    for phase, items in grouped(members, keys):
        if phase is None:
            parts += _split_by_layer(items, 0, 0)
            continue
        is_long = len(items) > _LONG_PHASE
        shared = min(shared_length([item.origin.scope for item in items]), 2) if is_long else 0
        title = _PASSES_OF_A_GRADIENT.get(str(phase), str(phase)) if goes_on else str(phase)
        parts.append(Group(str(phase), title, items, partial(_split_by_layer, depth=0, scope_depth=shared)))
    return in_order(parts)


def _computes(item: Item) -> bool:
    return not isinstance(item, DrawnOp) or item.kind not in (OUTPUT, PORT, Kind.LAYOUT)


def _by_key(items: Sequence[Item], keys: Sequence[Hashable]) -> list[tuple[Hashable, list[Item]]]:
    gathered: dict[Hashable, list[Item]] = {}
    for item, key in zip(items, keys, strict=True):
        gathered.setdefault(key, []).append(item)
    return list(gathered.items())


def _split_by_layer(members: Sequence[Item], depth: int, scope_depth: int) -> list[Item]:
    keys = [item.origin.layers[depth] if len(item.origin.layers) > depth else None for item in members]
    if not any(keys) or depth >= _MAX_LAYERS:
        return _split_by_scope(members, scope_depth)
    total = sum(len(ops_of(item)) for item in members)
    parts: list[Item] = []
    for layer, items in instances_by_key(members, keys):
        if not isinstance(layer, Layer) or _needs_no_frame(layer, items):
            parts += items
            continue
        scope = items[0].origin.scope[: shared_length([item.origin.scope for item in items])]
        split = partial(_split_by_layer, depth=depth + 1, scope_depth=len(scope))
        group = Group("scope", attribute_name(layer), items, split, layer.kind if layer.is_named else "")
        group.origin, group.call = Origin(scope, layers=items[0].origin.layers[: depth + 1]), _call_of(layer, group)
        if not layer.is_named and len(group.ops) > _SMALL_GROUP and len(group.ops) >= _DOMINANT_SHARE * total:
            parts += _split_by_layer(items, depth + 1, scope_depth)
        else:
            parts.append(group)
    return _split_by_scope(in_order(parts), scope_depth)


def _call_of(layer: Layer, group: Group) -> ModuleCall:
    """A fusion lies in one call, and some of its ops may lie in another."""
    calls = (call for op in group.ops if op.call for call in op.call.upwards())
    return next((call for call in calls if call.layer == layer), None) or ModuleCall(layer=layer)


def _needs_no_frame(layer: Layer, items: Sequence[Item]) -> bool:
    """A function of one op is that op, and one that is jitted has the frame of its call."""
    if len(items) > 1 or layer.is_named or layer.form != LayerForm.FUNCTION or items[0].origin.layers[-1] != layer:
        return False
    return isinstance(items[0], DrawnOp) or items[0].title == layer.name


def _phase(item: Item) -> str:
    if isinstance(item, DrawnOp):
        return "" if item.kind in (INPUT, OUTPUT, PORT) else item.phase
    phases = {op.phase for op in item.ops} - {""}
    return item.origin.phase or (phases.pop() if len(phases) == 1 else "")


def _split_by_scope(members: Sequence[Item], depth: int) -> list[Item]:
    names = [item.origin.scope[depth] if len(item.origin.scope) > depth else None for item in members]
    if not any(names) or depth >= _MAX_LEVELS:
        return _split_by_stack(members)
    # A scope that decorates a function starts anew at each place that calls the function.
    sites = [name and _call_site(item.origin.stack, name) for item, name in zip(members, names, strict=True)]
    undecorated = {name for name, site in zip(names, sites, strict=True) if not site}
    keys = [name if name in undecorated else (name, site) for name, site in zip(names, sites, strict=True)]
    parts: list[Item] = []
    for key, items in instances_by_key(members, keys):
        if key is None or _only_names_layers(items, depth):
            parts += items
        else:
            parts.append(_scope_group(items, depth))
    return _split_by_prefix(_split_by_stack(in_order(parts)))


def _only_names_layers(items: Sequence[Item], depth: int) -> bool:
    """Linen, Haiku, Keras and PyTorch give each module a scope of its name."""
    scope = items[0].origin.scope[depth]
    layers = [item.layer if isinstance(item, Group) else None for item in items]
    return all(each and (each.is_named or scope == each.kind or scope.endswith(f".{each.kind}")) for each in layers)


def _scope_group(items: list[Item], depth: int) -> Item:
    title = items[0].origin.scope[depth]
    if len(items) == 1 and isinstance(items[0], Group) and items[0].title == title:
        return items[0]
    group = Group("scope", title, items, partial(_split_by_scope, depth=depth + 1))
    group.origin = Origin(items[0].origin.scope[: depth + 1], stack=_shared_stack(items))
    return group


def _split_by_prefix(members: Sequence[Item]) -> list[Item]:
    """Keras has no nested scopes, but its names nest: conv2_block1_bn is in conv2_block1, which is in conv2."""
    words = [item.title.split("_") if isinstance(item, Group) and item.kind == "scope" else [] for item in members]
    if sum(map(bool, words)) <= _MANY_SCOPES:
        return list(members)
    depth = shared_length([each for each in words if each])
    # The layer_ of layer_7 is no level.
    keys = [
        "_".join(each[: depth + 1]) if len(each) > depth + 1 and not each[-1].isdecimal() else None for each in words
    ]
    instances = instances_by_key(members, keys)
    if len(instances) != len(set(keys)) or 2 * len(instances) > len(members):
        return list(members)
    parts: list[Item] = []
    for key, items in instances:
        parts += [Group("scope", str(key), items, _split_by_prefix)] if key and len(items) > 1 else items
    return in_order(parts)


def _split_by_stack(members: Sequence[Item], level: int = 0) -> list[Item]:
    paths = [_python_path(item.origin.stack) for item in members]
    if level >= _MAX_LEVELS or len(set(paths)) <= 1:
        return list(members)
    depth = shared_length([path for path in paths if path])
    keys = [path[: depth + 1] if len(path) > depth else None for path in paths]
    total = sum(len(ops_of(item)) for item in members)
    parts: list[Item] = []
    for key, items in instances_by_key(members, keys):
        if key is None or len(items) == 1:
            parts += items
            continue
        stack = _shared_stack(items)
        title = _title(_python_path(stack)[depth:])
        size = sum(len(ops_of(item)) for item in items)
        if not title or (size > _SMALL_GROUP and size >= _DOMINANT_SHARE * total):
            parts += _split_by_stack(items, level + 1)
        else:
            group = Group("scope", title, items, partial(_split_by_stack, level=level + 1))
            group.origin = Origin(stack=stack)
            parts.append(group)
    return in_order(parts)


def instances_by_key(items: Sequence[Item], keys: Sequence[Hashable]) -> list[tuple[Hashable, list[Item]]]:
    """Gather items by key, starting a new instance wherever a value leaves the last one and comes back.

    Two calls of one scope share a name, and one group for both would put a cycle in the picture.
    """
    if len(set(keys)) <= 1:
        return [(key, list(items)) for key in keys[:1]]
    sizes = Counter(keys)
    instances: list[tuple[Hashable, list[Item]]] = []
    latest: dict[Hashable, int] = {}
    homes: list[int] = []
    # For each item, the instances that it depends on, as bits.
    upstream: list[int] = []
    for item, key, read in zip(items, keys, producers(items), strict=True):
        home = latest.get(key, -1)
        read = [producer for producer in read if producer < len(homes)]
        leaves_and_returns = (
            key is not None and home >= 0 and any(homes[each] != home and upstream[each] >> home & 1 for each in read)
        )
        if home < 0 or leaves_and_returns:
            home = latest[key] = len(instances)
            instances.append((key, []))
        instances[home][1].append(item)
        bits = 1 << home if key is not None and sizes[key] > 1 else 0
        for producer in read:
            bits |= upstream[producer]
        homes.append(home)
        upstream.append(bits)
    return instances


@lru_cache(maxsize=16384)
def _python_path(stack: tuple[Frame, ...]) -> tuple[_PythonCall, ...]:
    frames = stack[::-1]
    lines = [0, *(frame.line for frame in frames)]
    return tuple((line, frame.function, frame.library) for line, frame in zip(lines, frames, strict=False))


def _shared_stack(items: Sequence[Item]) -> tuple[Frame, ...]:
    stacks = [item.origin.stack for item in items if item.origin.stack]
    depth = shared_length(list(map(_python_path, stacks)))
    return stacks[0][len(stacks[0]) - depth :] if stacks else ()


@lru_cache(maxsize=16384)
def _call_site(stack: tuple[Frame, ...], scope: str) -> tuple[_PythonCall, ...]:
    path = _python_path(stack)
    name = scope.rpartition(".")[2]
    return next((path[: depth + 1] for depth, call in enumerate(path) if _function_title(call[1]) == name), ())


def functions_of(op: DrawnOp) -> list[str]:
    return [_function_title(frame.function) for frame in op.origin.stack]


def shared_function(items: Sequence[Item]) -> str:
    """The innermost Python function that all the items were made in."""
    return _title(_python_path(_shared_stack(items))[::-1])


def _title(calls: Sequence[_PythonCall]) -> str:
    """The user's name for it, or else a library's layer. A library's helpers and wrappers name nothing."""
    for _, function, is_library in calls:
        title = _function_title(function)
        is_layer = function.endswith((".__call__", ".call")) and title[:1].isupper() and not WRAPPER.search(title)
        is_public = "." not in function and not title.startswith(("_", "wrap"))
        if title and (not is_library or is_layer or is_public):
            return title
    return ""


WRAPPER = re.compile(r"Wrap|Partial|BoundMethod|Fn$|^Layer$|^Operation$")


def _function_title(function: str) -> str:
    name = function.rpartition("<locals>.")[2].removesuffix(".__call__").removesuffix(".call")
    return "" if "<" in name else name
