"""What `explain` has to say, as plain data."""

from enum import StrEnum
from typing import NamedTuple


class LineRole(StrEnum):
    GRAPH = "graph"
    DEAD = "dead"
    TRACE_TIME = "trace-time"
    NOT_RUN = "not-run"


class Verdict(NamedTuple):
    """On one statement."""

    line: int
    end_line: int
    role: LineRole
    ops: dict[str, int]
    """Those that it made itself or through a library: the live ones, unless all are dead."""
    helper_ops: int
    """How many more were made by other statements while it ran, as those of a helper are."""
    printed: str
    """While tracing."""
    effects: tuple[str, ...]
    """What its ops do on every call besides computing, such as printing."""


class Excerpt(NamedTuple):
    """A function that ran, with those nested in it."""

    file: str
    name: str
    line: int
    source: tuple[str, ...]
    verdicts: tuple[Verdict, ...]


class Finding(NamedTuple):
    kind: str
    file: str
    line: int
    message: str
    remedy: str


class Explanation(NamedTuple):
    excerpts: tuple[Excerpt, ...]
    findings: tuple[Finding, ...]
