"""How to trace a Python target."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Redirect:
    """Take what would be imported from `checkout` from `copy` instead."""

    checkout: str
    copy: str
    ignored: tuple[str, ...] = ()
    """The files and folders of the copy that git ignores, and that are therefore today's."""

    def is_of_the_revision(self, path: str) -> bool:
        inside = os.path.realpath(path) + os.sep
        return inside.startswith(self.copy + os.sep) and not any(
            inside.startswith(each + os.sep) for each in self.ignored
        )


@dataclass(frozen=True)
class TraceOptions:
    shapes: tuple[tuple[str, Any], ...] = ()
    """Each as `parse_shape` returns it."""
    statics: dict[str, Any] = field(default_factory=dict)
    inputs: str = ""
    transforms: tuple[str, ...] = ()
    stage: str = "jaxpr"
    platform: str = "cpu"
    devices: int | None = None
    chip: str = ""
    """As `--chip` names it. `platform` and `devices` are then the chip's."""
    profile: bool = False
    """Run the compiled program on real inputs, and time its ops."""
    profiler: Any = None
    """Does that: see `bench/profiler.py`."""
    with_shardings: bool = False
    """Have XLA spread the shardings to every value, whatever the stage."""
    pass_: str = ""
    """Give the module after this pass of XLA's, and not the optimised one."""
    before_pass: bool = False
    """Give the one that the pass started from."""
    dump_to: str = ""
    """A folder for the module after each pass. It is the caller's, since a worker may be killed."""
    text_at_pass: Callable[..., str] | None = None
    """Does the compiling, where passes are wanted, and gives the text of the module that is."""
    framework: str = ""
    """Empty to go by the target's type."""
    is_stage_given: bool = False
    """If not, each framework gives the graph as it traced it."""
    simplify: bool = False
    autograph: bool = False
    will_run: bool = False
    """So converted code gets the checks that a graph which is only shown leaves out."""
    redirect: Redirect | None = None
    pythonpath: tuple[str, ...] = ()
    """Absolute folders to import from before the working directory."""
    search_path: tuple[str, ...] = ()
    """And those to import from after it."""
    quiet: bool = False
    """Drop what the user's code prints."""
    keep_native: bool = False
    """Also return the stage's own text, which can be far larger than the graph."""
    write_python: Callable[[Any], str] | None = None
    """Turns the traced call into a Python module, where that is wanted too."""
