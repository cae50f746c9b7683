"""The options of the steps that follow tracing, and those of all the steps together."""

from dataclasses import dataclass, field

from graphtool.usercode.trace_options import ImportOptions, TraceOptions


@dataclass(frozen=True)
class Hardware:
    """What a program is lowered and compiled for."""

    platform: str = "cpu"
    devices: int | None = None
    chip: str = ""
    """As `--chip` names it. `platform` and `devices` are then the chip's."""


@dataclass(frozen=True)
class PassOptions:
    """Have XLA dump the module after each of its passes, and take one of those in place of the finished program."""

    name: str = ""
    """Empty for the last module."""
    before: bool = False
    """Take the module that the pass started from."""
    dump_to: str = ""
    """A folder for the dump. It is the caller's, since a worker may be killed."""


@dataclass(frozen=True)
class StageOptions:
    """How far to take a program, whether it is a function or a file."""

    name: str = ""
    """Empty for the graph as its framework traced it."""
    hardware: Hardware = field(default_factory=Hardware)
    passes: PassOptions | None = None
    with_shardings: bool = False
    """Have XLA spread the shardings to every value, whatever the stage."""

    @property
    def is_lowered(self) -> bool:
        return self.name not in ("", "jaxpr")

    @property
    def is_compiled(self) -> bool:
        return self.name == "optimized"

    @property
    def is_between_passes(self) -> bool:
        return bool(self.passes and self.passes.name)


@dataclass(frozen=True)
class ExportOptions:
    """All that a worker is told about a Python target. Each step is given only its own part."""

    trace: TraceOptions = field(default_factory=TraceOptions)
    stage: StageOptions = field(default_factory=StageOptions)
    imports: ImportOptions = field(default_factory=ImportOptions)
    profile: bool = False
    """Run the compiled program on real inputs, and time its ops."""
    with_native: bool = False
    with_python: bool = False
