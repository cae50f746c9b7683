"""What `values` has to say, as plain data."""

from typing import NamedTuple

from graphtool.ir import Frame, Module
from graphtool.ir.report import Range

NAN, INF = "nan", "inf"
INPUT, CONSTANT, COMPILED = "input", "constant", "compiled"
"""What stands for the op, where no op is to blame."""
OP_BY_OP, AS_CALLED, JITTED = "op by op", "as called", "jitted"
"""The ways in which two targets are run, to be compared."""


class Occurrence(NamedTuple):
    """One run of one op."""

    op: str
    type: str = ""
    line: Frame | None = None
    library: Frame | None = None
    """The library's line that made the op, if one did."""
    routine: str = ""
    module: str = ""
    phase: str = ""
    trips: tuple[int, ...] = ()
    device: tuple[tuple[str, int], ...] = ()


class Culprit(NamedTuple):
    """Where a NaN or an infinity that reaches a result, or decides one, was made."""

    kind: str
    spot: Occurrence
    results: tuple[str, ...]
    input: str = ""
    element: tuple[int, ...] = ()
    """The index of one that reaches a result."""
    value: float = 0
    elements: int = 0
    """How many the op spoilt in that run."""
    operands: tuple[float | complex | Range | None, ...] = ()
    """At that element. Where the op mixes elements, the range of each operand."""
    made_from: tuple[int, ...] = ()
    """For a NaN, the positions among the origins of the infinities that it was made from."""
    is_direct: bool = True
    """False for an infinity that reaches the results only as a NaN."""
    remedy: str = ""
    decided: tuple[str, ...] = ()
    """Those of its results that it only decides."""
    decides: Occurrence | None = None
    """The op that made a finite value of it on the way to them."""
    primitive: str = ""
    """The op that makes it only when compiled, where that is known."""


class Difference(NamedTuple):
    error: float
    """Relative, over the whole array. Infinite where only one side is finite."""
    element: tuple[int, ...]
    values: tuple[float, ...]
    """The two at that element, where they differ most. There are none if the element was not kept."""
    is_apart: bool = False


class Parting(NamedTuple):
    spots: tuple[Occurrence | None, Occurrence | None]
    """In the target and in the other. An op that only one of them has is None in the other."""
    difference: Difference | None
    unmatched: Occurrence | None = None
    """The first op since they last agreed that only the other has."""
    is_trip_exact: bool = True


class Comparison(NamedTuple):
    other: str
    tolerance: float
    compared: int
    """How many ops were found in both."""
    results: dict[str, Difference]
    """Those that differ by more than the tolerance."""
    largest: float
    """Among all the results' errors."""
    parting: Parting | None
    way: str = OP_BY_OP
    """The first way of running them in which they differ."""


class ValuesRun(NamedTuple):
    origins: tuple[Culprit, ...]
    lines: dict[Frame, Range]
    results: dict[str, Range]
    seeded: int
    """How many inputs were only shapes."""
    notes: tuple[str, ...] = ()
    module: Module | None = None
    """With the values in its report, where it was asked for."""
    comparison: Comparison | None = None

    @property
    def is_alarming(self) -> bool:
        return bool(self.origins or (self.comparison and self.comparison.results))
