"""What a report is made of."""

from collections.abc import Mapping
from typing import NamedTuple

from graphtool.ir import Frame


class DiffEntry(NamedTuple):
    kind: str
    subject: str
    detail: str = ""
    times: int = 1
    place: str = ""
    """In a few words."""
    source: Frame | None = None
    places: tuple[str, ...] = ()
    counts: Mapping[str, int] = {}
    """How many ops, inputs and outputs it stands for, in the order of `COUNTED`."""
    weights: int = 0
    flops: int = 0
    """Of the ops that it adds, less those that it removes."""
    told: tuple[object, ...] = ()
    """The edits that it stands for, or else the changes."""


COUNTED = ("ops", "backward", "update", "inputs", "outputs")
