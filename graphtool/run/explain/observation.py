"""What Python did while the function was traced."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from graphtool.run.explain.acts import Act
from graphtool.run.explain.source import Definition, SourceFile, Statement


@dataclass
class Runs:
    """How often a statement ran."""

    starts: int = 0
    most: int = 0
    """The count for its busiest part, which exceeds `starts` where it holds a comprehension or is a loop."""


@dataclass
class Calls:
    """The calls of one function."""

    header: Statement
    values: dict[str, dict[object, None]] = field(default_factory=lambda: defaultdict(dict))
    """The numbers and strings that each parameter was given, in order."""


@dataclass
class Observation:
    arguments: dict[str, Any] = field(default_factory=dict)
    files: dict[str, SourceFile] = field(default_factory=dict)
    """Under the names that a module's frames have for them."""
    runs: dict[Statement, Runs] = field(default_factory=dict)
    """In the order of their first runs."""
    calls: dict[Definition, Calls] = field(default_factory=dict)
    printed: dict[Statement, list[str]] = field(default_factory=lambda: defaultdict(list))
    acts: dict[Statement, dict[Act, None]] = field(default_factory=lambda: defaultdict(dict))
