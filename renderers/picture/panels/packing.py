"""Pack panels on a page, by cutting it again and again in two. The first is at the top left."""

import itertools
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from graphtool.limits import TEXT_BLOCK_POINTS
from graphtool.renderers.picture.panels.sketch import Bounds, Size

GAP = 8.0
# A figure that needs its page turned is less welcome.
_SIDEWAYS = 0.85
_LARGEST = 1300.0


class Packing(NamedTuple):
    width: float
    height: float
    halves: "tuple[Packing, Packing] | None" = None
    is_row: bool = False
    panel: int = 0

    def frames(self, left: float, top: float, width: float, height: float) -> Iterator[tuple[int, Bounds]]:
        """Each panel's, grown to fill this room."""
        if self.halves is None:
            yield self.panel, Bounds(left + width / 2, top + height / 2, width, height)
            return
        first, second = self.halves
        if self.is_row:
            own = first.width + (width - self.width) * first.width / (self.width - GAP)
            yield from first.frames(left, top, own, height)
            yield from second.frames(left + own + GAP, top, width - own - GAP, height)
        else:
            own = first.height + (height - self.height) * first.height / (self.height - GAP)
            yield from first.frames(left, top, width, own)
            yield from second.frames(left, top + own + GAP, width, height - own - GAP)


def _joined(first: Packing, second: Packing) -> tuple[Packing, Packing]:
    beside = Packing(first.width + GAP + second.width, max(first.height, second.height), (first, second), is_row=True)
    return beside, Packing(max(first.width, second.width), first.height + GAP + second.height, (first, second))


def page_scale(width: float, height: float, sideways: float = 1) -> float:
    across, down = TEXT_BLOCK_POINTS
    return max(min(1, across / width, down / height), sideways * min(1, down / width, across / height))


def packed(sizes: Sequence[Size], around: Size, least_width: float) -> Packing:
    """The largest on a page, and the fullest. `around` is what the margins and the caption add."""

    @cache
    def ways(panels: tuple[int, ...]) -> list[Packing]:
        first, *others = panels
        if not others:
            return [Packing(*sizes[first], panel=first)]
        found: list[Packing] = []
        for number in range(len(others)):
            for chosen in itertools.combinations(others, number):
                rest = tuple(each for each in others if each not in chosen)
                for halves in itertools.product(ways((first, *chosen)), ways(rest)):
                    found += _joined(*halves)
        unbeaten: list[Packing] = []
        for each in sorted(found, key=lambda each: each[:2]):
            if not unbeaten or each.height < unbeaten[-1].height:
                unbeaten.append(each)
        return [each for each in unbeaten if max(each[:2]) < _LARGEST] or unbeaten[len(unbeaten) // 2 :][:1]

    def merit(packing: Packing) -> float:
        width = max(packing.width, least_width)
        return float(
            page_scale(width + around[0], packing.height + around[1], _SIDEWAYS) / (width * packing.height) ** 0.3
        )

    return max(ways(tuple(range(len(sizes)))), key=merit)
