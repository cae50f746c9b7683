"""What both the estimate and the compiler's assignment say of memory."""

from enum import Enum, auto
from typing import NamedTuple

from graphtool.analyses.provenance import Element
from graphtool.program.invocations import Instance

_NEGLIGIBLE_SHARE = 0.05


class MemoryUse(Enum):
    INPUT = auto()
    CONSTANT = auto()
    RESULT = auto()
    TEMPORARY = auto()


class LiveArray(NamedTuple):
    """An array in memory."""

    instance: Instance | None
    """None where it is no one op's."""
    element: Element
    type: str
    bytes: int
    use: MemoryUse
    is_shard_known: bool = True
    """If not, a device may hold less of it than `bytes`."""


class Peak(NamedTuple):
    bytes: int
    is_compilers: bool
    at: Instance | None
    live: list[LiveArray]
    """The largest first. The compiler reserves more than these add up to, where the gaps between them fit nothing."""
    unknown_bytes: int = 0
    """Of the live arrays whose sharding is not known."""

    @property
    def is_a_bound(self) -> bool:
        """Whether arrays whose sharding is not known, and which are counted whole, are enough to matter."""
        return self.unknown_bytes > _NEGLIGIBLE_SHARE * self.bytes


class Timeline(NamedTuple):
    steps: list[Instance | None]
    """The ops in their order, with a loop's body once."""
    stays: list[tuple[LiveArray, range]]
