"""What a run has compiled. The script's process writes these as they happen, so they outlive a crash."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class CapturedProgram:
    name: str
    signature: str
    called_at: str
    """`file:line`, or empty where none of the user's code called it."""
    reason: str | None
    file: str | None = None
    """None where it could not be saved."""
    problem: str = ""
    compile_s: float | None = None
    """None where the compiler did not finish."""


@dataclass
class ScriptRun:
    programs: list[CapturedProgram] = field(default_factory=list)
    eager: list[tuple[str, float]] = field(default_factory=list)
    """Each one-op program's name and compile time."""
    failure: tuple[str, str, str] | None = None
    """The script's error, with a hint and the traceback."""
    was_stopped: bool = False
    children: list[tuple[int, float]] = field(default_factory=list)
    """The id and the start time of each process that was interrupted along with the script."""
    missed: int = 0
    """How many programs JAX compiled that the hooks did not see."""


def event(kind: str, *values: Any) -> str:
    return json.dumps([kind, *values]) + "\n"


def replayed(events: Iterable[str]) -> ScriptRun:
    """A process that was killed may have written half a line."""
    run = ScriptRun()
    for kind, *values in (json.loads(line) for line in events if line.endswith("\n")):
        if kind == "program":
            run.programs.append(CapturedProgram(**values[0]))
        elif kind == "compiled":
            run.programs[values[0]].compile_s = values[1]
        elif kind == "eager":
            run.eager.append((values[0], values[1]))
        elif kind == "failed":
            run.failure = (values[0], values[1], values[2])
        elif kind == "stopped":
            run.was_stopped, run.children = True, list(map(tuple, values[0]))
        elif kind == "missed":
            run.missed += 1
    return run
