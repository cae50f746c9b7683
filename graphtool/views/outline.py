"""Choose which groups to open, so that the picture stays within its number of boxes."""

import heapq
import itertools
from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cache

from graphtool.ir import LayerForm
from graphtool.ir.dialects.facts import Kind
from graphtool.program.calling import is_loop
from graphtool.program.invocations import Invocation
from graphtool.program.phases import BACKWARD, FORWARD, UPDATE
from graphtool.views import repeats, structure
from graphtool.views.groups import Group, Item
from graphtool.views.model import ViewOptions
from graphtool.views.schedule import by_slot
from graphtool.views.sketch import DrawnOp

# A small graph is drawn whole unless folding a repeat saves this many ops.
_WORTHWHILE_SAVING = 9
# An outline opens what holds several matmuls or many ops, and small groups only while it is nearly empty.
_MANY_CONTRACTIONS = 3
_MANY_OPS = 120
_SPARSE_BOXES = 10
_DETAIL_BOXES = 36
_OUTLINE_BOXES = 70
_COMFORTABLE_PARTS = 30
_FEW_PARTS = 8
_LOOSE_PARTS = 12
_MERGED_PARTS = 20
_SCATTERED_PARTS = 400
_TELLING_KINDS = (Kind.CONTRACTION, Kind.REDUCTION, Kind.OTHER, Kind.COLLECTIVE)


class Outline:
    """`parts[group]` is what an open group shows. A group that is not a key is one box."""

    def __init__(self, root: Group) -> None:
        self.root = root
        self.parts: dict[Group, list[Item]] = {}
        self.boxes = 1

    def open(self, group: Group, parts: list[Item]) -> None:
        self.parts[group] = parts
        self.boxes += len(parts) - 1


def open_everything(root: Group, folds_repeats: bool) -> Outline:
    outline = Outline(root)
    pending = [root]
    while pending:
        group = pending.pop()
        parts = repeats.fold_repeats(group.parts, _WORTHWHILE_SAVING) if folds_repeats else group.parts
        outline.open(group, parts)
        pending += [part for part in parts if isinstance(part, Group) and not part.is_collapsed]
    return outline


def open_within(root: Group, options: ViewOptions, limit: int) -> Outline:
    """Marked ops come first, and then the groups that say most about the architecture."""
    fills = options.max_nodes is not None or options.depth is not None or len(root.ops) <= limit
    outline = Outline(root)
    order = itertools.count()
    opened: dict[Hashable, Group] = {}
    called_back = set() if options.draw_all else _called_by_a_librarys_loop(root.ops)
    queue: list[tuple[tuple[int, ...], int, int, Group]] = [((0,), next(order), 0, root)]
    while queue:
        _, _, depth, group = heapq.heappop(queue)
        # In a solver the user's functions are what there is to see, however deep the library has them.
        leads_to_them = not called_back.isdisjoint(group.ops) and not called_back.issuperset(group.ops)
        is_needed = group is root or group.has_mark or leads_to_them
        if called_back and not is_needed and not any(map(_is_users, group.ops)):
            continue
        if not is_needed and options.depth is not None and depth > options.depth:
            continue
        if not (is_needed or fills) and options.marks:
            continue
        budget = limit if is_needed or fills else min(limit, _budget_for(group, outline.boxes))
        room = budget - outline.boxes + 1
        if room <= 1 and group is not root:
            continue
        parts: list[Item] | None
        if leads_to_them and not group.has_mark:
            parts = _around_the_users(group, called_back)
        else:
            parts = _parts_within(group, room, is_needed, fills)
        if parts is None or (not (is_needed or fills) and _shows_nothing_new(group, parts, opened)):
            continue
        outline.open(group, parts)
        inner_depth = depth if leads_to_them and group is not root else depth + 1
        for part in parts:
            if isinstance(part, Group) and not part.is_collapsed:
                heapq.heappush(queue, (_priority(part, depth, options), next(order), inner_depth, part))
    return outline


def _around_the_users(group: Group, called_back: set[DrawnOp]) -> list[Item]:
    parts = structure.around(group.parts, called_back)
    for block in (each for each in parts if isinstance(each, Group) and each.kind == structure.BLOCK):
        packages = Counter(frame.package for op in block.ops for frame in op.origin.stack[:1] if frame.library)
        if not any(map(_is_users, block.ops)):
            block.title = " and ".join(name for name, _ in packages.most_common(2))
    return parts


def _is_users(op: DrawnOp) -> bool:
    return any(not frame.library for frame in op.origin.stack[:1])


def _called_by_a_librarys_loop(ops: Sequence[DrawnOp]) -> set[DrawnOp]:
    """The ops of the user's functions in a loop of unknown length that a library made."""

    @cache
    def is_driven(invocation: Invocation) -> bool:
        caller = invocation.caller
        if caller is None:
            return False
        is_librarys = any(frame.library for frame in caller.node.origin.stack[:1])
        return (is_librarys and is_loop(caller.node) and caller.node.trips is None) or is_driven(caller.invocation)

    driven = [op for op in ops if is_driven(op.instance.invocation)]
    return {op for op in driven if any(not frame.library for frame in op.origin.stack) or _has_users_layer(op)}


def _has_users_layer(op: DrawnOp) -> bool:
    return any(layer.form != LayerForm.LIBRARY for layer in op.origin.layers)


def _shows_nothing_new(group: Group, parts: list[Item], opened: dict[Hashable, Group]) -> bool:
    """Once one residual block is open, another of a different width can stay closed."""
    telling = Counter(op.label for op in group.drawn_ops if op.kind in _TELLING_KINDS)
    twin = opened.setdefault((frozenset(telling.items()), group.ops[0].phase), group)
    has_repeat = any(isinstance(part, Group) and part.copies for part in parts)
    return bool(telling) and not has_repeat and group.ops[0] not in twin.ops


def _budget_for(group: Group, boxes: int) -> int:
    """How many boxes an outline may grow to by opening the group."""
    has_layers = group.contractions >= (1 if group.kind in ("repeat", "control") else _MANY_CONTRACTIONS)
    is_large = len(group.drawn_ops) >= _MANY_OPS and group.kind != UPDATE
    if boxes < _SPARSE_BOXES or (has_layers and group.kind not in ("scope", structure.BLOCK)):
        return _OUTLINE_BOXES
    if has_layers and is_large and group.kind == "scope":
        return _OUTLINE_BOXES
    return _DETAIL_BOXES if is_large or (has_layers and group.ops[0].phase != BACKWARD) else 0


def _priority(group: Group, depth: int, options: ViewOptions) -> tuple[int, ...]:
    if group.has_mark or options.depth is not None:
        return (1 - group.has_mark, depth, -len(group.ops))
    # The forward pass is the model. The backward pass mirrors it, so its detail matters less.
    weight = sum(op.kind == Kind.CONTRACTION for op in group.ops) * (1 if group.ops[0].phase == BACKWARD else 4)
    return (2, group.kind not in (FORWARD, BACKWARD), -weight, -len(group.ops))


def _parts_within(group: Group, room: int, is_needed: bool, fills: bool) -> list[Item] | None:
    """Each step loses more than the last, so it is taken only while there are too many parts."""
    comfortable = room if fills else min(room, _COMFORTABLE_PARTS)
    parts = _with_repeats_folded(group, comfortable)
    if len(parts) > (comfortable if fills else _FEW_PARTS):
        blocks = structure.between_landmarks(parts)
        if _is_progress(blocks, group):
            parts = repeats.fold_repeats(blocks, 2, in_pairs=True) if len(blocks) > comfortable else blocks
    if len(parts) > comfortable:
        parts = repeats.fold_repeats(parts, _WORTHWHILE_SAVING, in_pairs=True, shape_of=repeats.loose)
    # With no names to go by, a backward pass is a tangle. Its repeats and loops are all that a reader needs of it.
    is_tangle = not (fills or is_needed) and group.ops[0].phase == BACKWARD and _is_nameless(group.parts)
    if is_tangle and len(parts) > _LOOSE_PARTS:
        if group.kind != BACKWARD:
            return None
        parts = structure.around_the_bulk(parts) or parts
    if len(parts) > comfortable:
        if not is_needed and room < _LOOSE_PARTS:
            return None
        parts = structure.contract(parts, max(1, comfortable if fills else min(comfortable, _MERGED_PARTS)))
    return parts if len(parts) <= room or is_needed else None


def parts_for_browsing(group: Group, most: int) -> list[Item]:
    """At most `most` parts, however small the group's share of a picture would be."""
    if group.kind == "range" or (group.kind == structure.BLOCK and len(group.parts) <= _COMFORTABLE_PARTS):
        return group.parts
    parts = _parts_within(group, most, is_needed=True, fills=len(group.ops) <= most) or group.parts
    is_itself = len(parts) == 1 and isinstance(parts[0], Group) and parts[0].kind == structure.BLOCK
    if is_itself:
        return group.parts
    # Were each level to set only a few of a crowd apart, the tree would be as deep as the crowd is large.
    is_crowd = len(group.parts) > _SCATTERED_PARTS and not _is_progress(parts, group)
    return structure.in_even_blocks(group.parts, _MERGED_PARTS) if is_crowd else parts


def _with_repeats_folded(group: Group, comfortable: int) -> list[Item]:
    parts = group.parts
    if len(parts) > _SCATTERED_PARTS and group.contractions and _is_nameless(parts):
        parts = by_slot(parts)
    has_layers = sum(isinstance(part, Group) for part in parts) > 1
    return repeats.fold_repeats(parts, _WORTHWHILE_SAVING, in_pairs=has_layers or len(parts) > comfortable)


def _is_nameless(items: Sequence[Item]) -> bool:
    return not any(item.origin.scope or item.origin.stack or item.origin.layers for item in items)


def _is_progress(blocks: Sequence[Item], group: Group) -> bool:
    """Not so when nearly all has gone into one block, which would open into itself."""
    sizes = (len(block.ops) for block in blocks if isinstance(block, Group) and block.kind == structure.BLOCK)
    return max(sizes, default=0) < 0.9 * len(group.drawn_ops)
