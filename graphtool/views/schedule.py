"""Put items in an order that depends only on the graph, so that equal layers read as equal runs.

XLA lists instructions depth first from the root, which scatters a layer's weight gradients far from the layer.
Here each item gets a slot along the longest chain of matmuls: as late as it can be if that chain needs it, and
otherwise as early. What many slots share, such as a mask, comes before them all.
"""

from collections.abc import Sequence

from graphtool.ir.dialects.facts import Kind
from graphtool.views.groups import Item, producers
from graphtool.views.sketch import DrawnOp

_SHARED_BY = 3
_FRONT = -1


def by_slot(items: Sequence[Item]) -> list[Item]:
    read = [[each for each in found if each < position] for position, found in enumerate(producers(items))]
    costs = [item.kind == Kind.CONTRACTION if isinstance(item, DrawnOp) else item.contractions > 0 for item in items]
    earliest = [0] * len(items)
    for position, found in enumerate(read):
        earliest[position] = max([earliest[each] + costs[each] for each in found], default=0)
    deepest = max(earliest, default=0)
    slots: list[int | None] = [None] * len(items)
    user_slots: list[set[int]] = [set() for _ in items]
    for position in reversed(range(len(items))):
        wanted = user_slots[position]
        if not wanted and earliest[position] < deepest:
            continue
        is_shared = not earliest[position] and len(wanted) >= _SHARED_BY and max(wanted) - min(wanted) > deepest / 2
        if is_shared or _FRONT in wanted:
            slot = _FRONT
        elif wanted:
            slot = min(wanted) - costs[position]
        else:
            slot = deepest
        slots[position] = slot
        for each in read[position]:
            user_slots[each].add(slot)
    placed = _with_the_rest(slots, read)
    # Counted back from the slot's end, so that a first layer's order does not depend on what feeds it.
    steps = [0] * len(items)
    for position in reversed(range(len(items))):
        for each in read[position]:
            if placed[each] == placed[position]:
                steps[each] = min(steps[each], steps[position] - 1)
    shapes = [item.shape if isinstance(item, DrawnOp) else -len(item.ops) for item in items]
    return [
        items[each] for each in sorted(range(len(items)), key=lambda each: (placed[each], steps[each], shapes[each]))
    ]


def _with_the_rest(slots: list[int | None], read: list[list[int]]) -> list[int]:
    """An item off the chain follows its last operand; one with no operand in a slot goes with its first user."""
    for position, found in enumerate(read):
        if slots[position] is None:
            known = [slot for each in found if (slot := slots[each]) is not None and slot != _FRONT]
            slots[position] = max(known, default=None)
    wanted: dict[int, int] = {}
    placed = [_FRONT] * len(slots)
    for position in reversed(range(len(slots))):
        slot = slots[position]
        placed[position] = wanted.get(position, _FRONT) if slot is None else slot
        for each in read[position]:
            wanted[each] = min(wanted.get(each, placed[position]), placed[position])
    return placed
