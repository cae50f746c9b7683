"""Pair the vertices of two graphs so that few are left over and few edges break.

Hashes of whole histories fail under `grad`, where one new op changes the history of everything after it. So the
matching starts from the inputs and the outputs, and grows along edges, best candidate first.
"""

import heapq
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from graphtool.compare.pairing.adjacency import LITERAL, Adjacency

_T = TypeVar("_T")

UNMATCHED = -1
_MAX_PAIRINGS = 16
_MAX_NEIGHBOURS = 12


class Matching:
    def __init__(self, old: Adjacency, new: Adjacency, seeds: Iterable[tuple[int, int]]) -> None:
        self.old, self.new = old, new
        self.to_new = [UNMATCHED] * len(old.ops)
        self.to_old = [UNMATCHED] * len(new.ops)
        self._queue: list[tuple[int, int, int]] = []
        self._fresh: list[tuple[int, int]] = []
        for one, other in seeds:
            self._pair(one, other)
        if all(self._left()):
            self._search()
        _improve(old, new, self.to_new, self.to_old)
        _improve(new, old, self.to_old, self.to_new)

    def _search(self) -> None:
        old, new = self.old, self.new
        self._weights = _nearest_inputs(old, range(old.first_node)), _nearest_inputs(new, self.to_old[: new.first_node])
        self._grow()
        self._reseed()

    def _pair(self, one: int, other: int) -> None:
        self.to_new[one], self.to_old[other] = other, one
        self._fresh.append((one, other))

    def _left(self) -> tuple[list[int], list[int]]:
        ones = [one for one in self.old.node_vertices() if self.to_new[one] == UNMATCHED]
        return ones, [other for other in self.new.node_vertices() if self.to_old[other] == UNMATCHED]

    def _score(self, one: int, other: int) -> int:
        old, new = self.old, self.new
        score: int = sum(map(operator.eq, old.contexts[one], new.contexts[other]))
        if old.labels[one] == new.labels[other]:
            score += 4
        if old.places[one] == new.places[other]:
            score += 3
        if self._weights[0][one] == self._weights[1][other]:
            score += 4
        return score

    def _offer(self, one: int, other: int) -> None:
        is_free = (
            self.old.first_node <= one < self.old.first_output
            and other >= self.new.first_node
            and self.to_new[one] == self.to_old[other] == UNMATCHED
        )
        if is_free and self.old.ops[one] == self.new.ops[other]:
            heapq.heappush(self._queue, (-self._score(one, other), one, other))

    def _grow(self) -> None:
        while self._fresh or self._queue:
            while self._fresh:
                self._offer_neighbours(*self._fresh.pop())
            if self._queue:
                _, one, other = heapq.heappop(self._queue)
                if self.to_new[one] == self.to_old[other] == UNMATCHED:
                    self._pair(one, other)

    def _offer_neighbours(self, one: int, other: int) -> None:
        old, new = self.old, self.new
        for source, counterpart in zip(old.inputs[one], new.inputs[other], strict=False):
            self._offer(source, counterpart)
        users = [user for user, _ in old.users[one] if self.to_new[user] == UNMATCHED]
        if users:
            self._offer_alike(users, [user for user, _ in new.users[other] if self.to_old[user] == UNMATCHED])

    def _offer_alike(self, ones: list[int], others: list[int]) -> None:
        """A mask that 48 layers read says nothing of which is which, so large groups wait for better evidence."""
        if len(ones) == len(others) == 1:
            self._offer(ones[0], others[0])
            return
        for alike, counterparts in by_key(ones, others, self.old.ops.__getitem__, self.new.ops.__getitem__):
            if len(alike) * len(counterparts) <= _MAX_PAIRINGS:
                for one in alike:
                    for other in counterparts:
                        self._offer(one, other)

    def _reseed(self) -> None:
        """For the parts that no edge from a pair leads to."""
        for ones, others in by_key(*self._left(), self.old.label_and_place, self.new.label_and_place):
            for one, other in zip(ones, others, strict=False):
                if self.to_new[one] == self.to_old[other] == UNMATCHED:
                    self._pair(one, other)
                    self._grow()


def _nearest_inputs(side: Adjacency, parameters: Iterable[int]) -> list[int]:
    """For each vertex, the parameter that is fewest steps before it."""
    nearest = [(0, parameter) for parameter in parameters]
    for sources in side.inputs[side.first_node :]:
        steps, parameter = min(
            [nearest[each] for each in sources if each != LITERAL], default=(len(side.ops), UNMATCHED)
        )
        nearest.append((steps + 1, parameter))
    return [parameter for _, parameter in nearest]


def by_key(
    ones: Iterable[_T],
    others: Iterable[_T],
    key_of_one: Callable[[_T], Hashable],
    key_of_other: Callable[[_T], Hashable],
) -> Iterator[tuple[list[_T], list[_T]]]:
    """The groups that have members on both sides."""
    groups: dict[Hashable, tuple[list[_T], list[_T]]] = {}
    for one in ones:
        groups.setdefault(key_of_one(one), ([], []))[0].append(one)
    for other in others:
        if group := groups.get(key_of_other(other)):
            group[1].append(other)
    return (group for group in groups.values() if group[1])


def _improve(side: Adjacency, other: Adjacency, forth: list[int], back: list[int]) -> None:
    """Give a left-over vertex the partner of a like neighbour, where that breaks fewer edges."""

    def worth(vertex: int, partner: int) -> int:
        sources = zip(side.inputs[vertex], other.inputs[partner], strict=False)
        whole = sum(source != LITERAL and forth[source] == counterpart for source, counterpart in sources)
        whole += len({(forth[user], port) for user, port in side.users[vertex]} & set(other.users[partner]))
        return 2 * whole + (3 if side.labels[vertex] == other.labels[partner] else 0)

    def neighbours(vertex: int) -> list[int]:
        near = [*side.inputs[vertex][:_MAX_NEIGHBOURS], *(user for user, _ in side.users[vertex][:_MAX_NEIGHBOURS])]
        return [each for each in near if each != LITERAL]

    pending = [vertex for vertex in side.node_vertices() if forth[vertex] == UNMATCHED]
    for _ in range(2 * len(forth)):
        if not pending:
            return
        vertex = pending.pop()
        near = dict.fromkeys(each for first in neighbours(vertex) for each in (first, *neighbours(first)))
        rivals = [each for each in near if forth[each] != UNMATCHED and side.ops[each] == side.ops[vertex]]
        gains = [(worth(vertex, forth[rival]) - worth(rival, forth[rival]), rival) for rival in rivals]
        gain, rival = max(gains, default=(0, 0))
        if gain > 0:
            forth[vertex], back[forth[rival]], forth[rival] = forth[rival], vertex, UNMATCHED
            pending.append(rival)
