"""Which arrays would share their elements in NumPy, and which of them an assignment has left behind.

An item assignment makes a new array, and only the name that was assigned through gets it. Every other array over the
same memory is then stale: NumPy would show the change there, and the graph does not. So reading one is refused.
"""

import contextlib
import itertools
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from graphtool.usercode.failures import CodePlace

_numbers = itertools.count()


class NumpyBuffer:
    """Stands for the buffer that NumPy would have."""

    def __init__(self, is_foreign: bool = False, numpy: Any = None) -> None:
        self.number = next(_numbers)
        self.is_foreign = is_foreign
        """It was there before the function, so that code which is not watched may read it."""
        self.numpy = numpy
        """The real one, if there is one. Reading that is no op, and so goes unseen."""
        self.time = 0
        """Of the last write that the real one shows."""
        self.is_carried = False
        """A traced condition or loop has given a traced array for it."""
        self.in_graph: NumpyBuffer = self if numpy is None else NumpyBuffer(is_foreign)
        """What it becomes once no name is left for the real one."""


class Write(NamedTuple):
    is_assignment: bool
    """An item of the memory has been assigned, so this is more than a `+=` of the whole."""
    time: int
    place: CodePlace


@dataclass(frozen=True)
class Sharing:
    """What is known of one array."""

    memories: frozenset[NumpyBuffer] = frozenset()
    """Several, where a traced condition chose."""
    time: int = 0
    """It shows the writes up to this one."""
    missed: Write | None = None
    """One that it had already missed when a block handed it on."""

    def union(self, other: "Sharing") -> "Sharing":
        missed = max(filter(None, (self.missed, other.missed)), key=lambda each: each.is_assignment, default=None)
        return Sharing(self.memories | other.memories, missed=missed)


Writes = dict[NumpyBuffer, Write]


class Memories:
    def __init__(self) -> None:
        self.writes: Writes = {}
        """The last to each memory, on the path that is being traced."""
        self.assigned: set[NumpyBuffer] = set()
        """Those with an item assigned. In the others `x += 1` makes a new array, as JAX code expects."""
        self.deferred: dict[NumpyBuffer, Exception] = {}
        """The refusal that is due if an item is assigned after all."""
        self.is_paused = False
        self._time = 0
        self._known: dict[int, tuple[weakref.ref[Any], Sharing]] = {}
        self._real: dict[int, NumpyBuffer] = {}

    def of(self, array: Any) -> Sharing:
        if isinstance(array, np.ndarray):
            memory = self.real(array)
            return Sharing(frozenset([memory]), memory.time)
        if not isinstance(array, jax.Array):
            return Sharing()
        if not self.knows(array):
            self._known[id(array)] = weakref.ref(array), Sharing(frozenset([NumpyBuffer(is_foreign=True)]))
        return self._known[id(array)][1]

    def real(self, array: Any, is_foreign: bool = False) -> NumpyBuffer:
        while isinstance(array.base, np.ndarray):
            array = array.base
        if id(array) not in self._real:
            self._real[id(array)] = NumpyBuffer(is_foreign or array.base is not None, array)
        return self._real[id(array)]

    def mark(self, objects: Iterable[Any]) -> int:
        """A number above that of every memory so far, and of the NumPy arrays among the objects."""
        for each in objects:
            if issubclass(type(each), np.ndarray):
                self.real(each)
        return next(_numbers)

    def knows(self, array: Any) -> bool:
        return id(array) in self._known and self._known[id(array)][0]() is array

    def record(self, array: Any, memories: Iterable[NumpyBuffer], missed: Write | None = None) -> None:
        if isinstance(array, jax.Array):
            self._known[id(array)] = weakref.ref(array), Sharing(frozenset(memories), self._time, missed)

    def write(self, memories: Iterable[NumpyBuffer], place: CodePlace) -> None:
        self._time += 1
        self.writes.update((each, Write(each in self.assigned, self._time, place)) for each in memories)

    def write_for_real(self, memory: NumpyBuffer, place: CodePlace) -> None:
        """NumPy's own arrays show it, and only those in the graph are left behind."""
        self.assigned.add(memory)
        self.write([memory], place)
        memory.time = self._time

    def stand_in(self, memory: NumpyBuffer, original: NumpyBuffer) -> None:
        if original in self.assigned:
            self.assigned.add(memory)
        if original in self.deferred:
            self.deferred.setdefault(memory, self.deferred[original])

    def missed(self, array: Any, writes: Writes) -> Write | None:
        sharing = self.of(array)
        found = [writes[each] for each in sharing.memories if each in writes and writes[each].time > sharing.time]
        found += [sharing.missed] if sharing.missed else []
        return max(found, default=None)

    def handed_on(self, array: Any, writes: Writes) -> Sharing:
        """By a block that ended with these writes."""
        return Sharing(self.of(array).memories, missed=self.missed(array, writes))

    def results(self, arrays: Iterable[Any], shared: Iterable[Sharing]) -> list[Any]:
        """Of a choice or a loop. JAX may hand an operand back, and what is known of that must stay as it is."""
        own: list[Any] = []
        for array, sharing in zip(arrays, shared, strict=True):
            with self.paused():
                own.append(array.copy() if self.knows(array) and array.shape else array)
            self.record(own[-1], sharing.memories, sharing.missed)
            for memory in sharing.memories:
                memory.is_carried = True
        return own

    def merge(self, writes: Writes) -> None:
        for memory, write in writes.items():
            if memory not in self.writes or self.writes[memory].time < write.time:
                self.writes[memory] = write

    @contextlib.contextmanager
    def apart(self) -> Iterator[Writes]:
        """For a block whose writes the other branch must not see."""
        before, self.writes = self.writes, dict(self.writes)
        try:
            yield self.writes
        finally:
            self.writes = before

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For ops that are replayed, and were checked when they were first traced."""
        before, self.is_paused = self.is_paused, True
        try:
            yield
        finally:
            self.is_paused = before
