"""Read any kind of target."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from graphtool.commands.options import declared, settings
from graphtool.commands.options.config import Configured, find_config
from graphtool.commands.options.settings import TargetOptions
from graphtool.errors import GraphtoolError, did_you_mean
from graphtool.exporters.export import Export
from graphtool.exporters.files.content import STANDARD_INPUT, name_of
from graphtool.exporters.files.export import FileOptions, modules_in, read_choice, read_file
from graphtool.exporters.files.module_choice import DumpedProgram, choose, programs_of
from graphtool.exporters.python.head_start import is_python
from graphtool.ir import lookup
from graphtool.renderers.python import write_python
from graphtool.stages import EVERY_STAGE, STAGES
from graphtool.support.isolation import in_parallel
from graphtool.usercode.trace_options import TraceOptions

if TYPE_CHECKING:
    from graphtool.exporters.files.pass_runs import PassDump

_AS_PYTHON = "A Python target is written module:function or file.py:function."


@dataclass(frozen=True)
class Target:
    reference: str
    options: TargetOptions = field(default_factory=TargetOptions)
    folder: str = "."
    """What paths are relative to, and where Python code runs."""
    is_for_a_page: bool = False
    """Only a page can hold every stage."""

    @property
    def path(self) -> str:
        is_as_given = self.folder == "." or self.reference == STANDARD_INPUT
        return self.reference if is_as_given else os.path.relpath(os.path.join(self.folder, self.reference))

    @property
    def is_python(self) -> bool:
        return is_python(self.reference) and not os.path.exists(self.path)

    @property
    def pass_(self) -> str:
        return self.options.pass_ if self.options.stage == "optimized" else ""

    @property
    def is_profiled(self) -> bool:
        return self.options.trace.profile and self.options.stage == "optimized"

    def with_options(self, **changes: Any) -> Self:
        return dataclasses.replace(self, options=dataclasses.replace(self.options, **changes))

    def for_outputs(self, formats: Collection[str]) -> Self:
        """The target that can be written in these formats."""
        if self.options.stage == EVERY_STAGE and set(formats) == {"html"}:
            return dataclasses.replace(self, is_for_a_page=True)
        if "python" not in formats:
            return self
        if not self.is_python:
            problem = f"{name_of(self.path)} is read from a file, so it has no Python form"
            raise GraphtoolError(problem, "Export the function that it came from, as module:function.")
        return self.with_options(trace=dataclasses.replace(self.options.trace, write_python=write_python))

    def tracing(self, keep_native: bool) -> TraceOptions:
        if self.options.stage == EVERY_STAGE:
            raise _only_for_a_page()
        tracing = dataclasses.replace(
            self.options.trace,
            stage=self.options.stage or "jaxpr",
            is_stage_given=bool(self.options.stage),
            keep_native=keep_native,
            profile=self.is_profiled,
        )
        if tracing.profile:
            if self.pass_ or tracing.dump_to:
                raise GraphtoolError(
                    "--profile times the finished program, and says nothing of passes", "Leave it out."
                )
            from graphtool.run.bench.profiler import Profiler

            return dataclasses.replace(tracing, profiler=Profiler(tracing.platform))
        if not (self.pass_ or tracing.dump_to):
            return tracing
        from graphtool.commands.pass_dumps import text_at_pass

        return dataclasses.replace(
            tracing,
            is_stage_given=False,
            pass_=self.pass_,
            before_pass=self.options.before_pass,
            text_at_pass=text_at_pass,
        )

    @contextlib.contextmanager
    def compiled_once(self) -> Iterator[Self]:
        """The target, such that all its readings come from one dump of XLA's passes."""
        if self.options.trace.dump_to or not self.is_python:
            yield self
            return
        with tempfile.TemporaryDirectory(prefix="graphtool-", ignore_cleanup_errors=True) as folder:
            yield self.with_options(trace=dataclasses.replace(self.options.trace, dump_to=os.path.abspath(folder)))

    def pass_dump(self) -> "PassDump":
        """Of a dump directory."""
        from graphtool.exporters.files.pass_runs import read_pass_dump

        self._require_file()
        if not os.path.isdir(self.path):
            hint = "Give a function, or a folder from XLA_FLAGS='--xla_dump_to=DIR --xla_dump_hlo_pass_re=.*'."
            raise GraphtoolError(f"{name_of(self.path)} is a file, and has no record of XLA's passes", hint)
        return read_pass_dump(self.path, self.options.module, self.options.max_input_size)

    def read_compiled(self) -> Export:
        from graphtool.exporters.files.native_readers import compiled

        return compiled(self.read(keep_native=True), name_of(self.path), self.options.trace.platform)

    def read(self, keep_native: bool = False) -> Export:
        options = self.options
        if options.stage == EVERY_STAGE:
            return self._read_every_stage()
        if self.is_python:
            from graphtool.exporters.python.target import export_python

            with self.compiled_once() if self.pass_ else contextlib.nullcontext(self) as target:
                return export_python(self.reference, target.tracing(keep_native), options.timeout, self.folder)
        if self.pass_:
            dump = self.pass_dump()
            if not (run := dump.find(self.pass_)):
                raise dump.unknown(self.pass_)
            snapshot = run.before if options.before_pass else run.after
            return read_choice(snapshot.choice, self.path, self._file_options(keep_native))
        self._require_file()
        export = read_file(self.path, self._file_options(keep_native))
        dialect = export.module.dialect
        is_scheduled = lookup(export.module.attributes, "is_scheduled") == "true"
        is_compiled = dialect == "hlo" and (is_scheduled or os.path.isdir(self.path) or export.module.report.timing)
        if options.stage and options.stage != dialect and not (options.stage == "optimized" and is_compiled):
            problem = f"{name_of(self.path)} holds {dialect}, not {options.stage}"
            raise GraphtoolError(
                problem, "A file is read as it is; only a Python target can be taken to another stage."
            )
        return export

    def _read_every_stage(self) -> Export:
        """A dump has no jaxpr, and may lack others."""
        if not self.is_for_a_page:
            raise _only_for_a_page()
        stages: Sequence[str] = STAGES
        if not self.is_python:
            self._require_file()
            choices = modules_in(self.path, self._file_options())
            program = choose(choices, name_of(self.path), self.options.module, None).program
            stages = [
                each for each in STAGES if any(choice.stage == each and choice.program == program for choice in choices)
            ]
            if len(stages) < 2:
                raise GraphtoolError(f"{name_of(self.path)} holds only one stage", "Leave out --stage all.")
        # What the user's code prints is shown once.
        quiet = dataclasses.replace(self.options.trace, quiet=True)
        targets = [
            self.with_options(stage=each, trace=quiet if at else self.options.trace) for at, each in enumerate(stages)
        ]
        # Nothing else may run beside what is timed.
        exports = [each.read() for each in targets] if quiet.profile else in_parallel([each.read for each in targets])
        return Export(exports[0].module, stages={name: each.module for name, each in zip(stages, exports, strict=True)})

    def converted_source(self) -> str:
        from graphtool.exporters.python.target import convert_here, in_worker

        if not self.is_python:
            raise GraphtoolError(f"{self.reference} is not Python code, so there is nothing to convert", _AS_PYTHON)
        return in_worker(convert_here, self.reference, self.options.trace, self.options.timeout, self.folder)

    def read_or_list(self) -> Export | list[DumpedProgram]:
        """The programs to pick from, where there are several and none was picked."""
        if self.is_python or self.options.module or self.pass_:
            return self.read()
        self._require_file()
        choices = modules_in(self.path, self._file_options())
        if len(choices) > 1 or os.path.isdir(self.path) or choices[0].is_profiled:
            return programs_of(choices)
        return read_choice(choices[0], self.path, self._file_options())

    def _file_options(self, keep_native: bool = False) -> FileOptions:
        return FileOptions(self.options.module, self.options.stage, self.options.max_input_size, keep_native)

    def _require_file(self) -> None:
        path = self.path
        if path.endswith(".py"):
            raise GraphtoolError(f"{path} names no function", _AS_PYTHON)
        if path != STANDARD_INPUT and not os.path.exists(path):
            folder = os.path.dirname(path)
            nearby = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
            hint = did_you_mean(
                path, [os.path.join(folder, name) for name in nearby if not name.endswith(".py")], _AS_PYTHON
            )
            raise GraphtoolError(f"there is no file {path}", hint)


def _only_for_a_page() -> GraphtoolError:
    return GraphtoolError(
        "--stage all is only for an HTML page", "Use it with `export -o FILE.html`, or name one stage."
    )


def configured_target(configured: Configured, overrides: Mapping[str, Any] = {}) -> Target:
    merged = settings.overridden(configured.settings, overrides)
    target = Target(configured.settings["target"], settings.target_options(merged), configured.folder)
    return target.with_options(trace=dataclasses.replace(target.options.trace, pythonpath=_pythonpath(configured)))


def _pythonpath(configured: Configured) -> tuple[str, ...]:
    folders = []
    for entry in declared.PYTHONPATH.checked(configured.settings.get("pythonpath", ())):
        folder = os.path.normpath(os.path.join(os.path.realpath(configured.folder), entry))
        if not os.path.isdir(folder):
            problem = f"targets.{configured.name}: pythonpath has {entry}, which is not a folder"
            raise GraphtoolError(problem, f"It is relative to the configuration's folder, {configured.folder}.")
        folders.append(folder)
    return tuple(folders)


def resolve(target: str, chosen: Mapping[str, Any], folder: str = ".") -> tuple[Target, dict[str, Any]]:
    """A target or a configured name, and the settings that apply to it: those chosen over those configured."""
    path = os.path.join(folder, target)
    if target != STANDARD_INPUT and not is_python(target) and not os.path.isfile(path):
        configured = find_config(folder) or {}
        if named := configured.get(target):
            return configured_target(named, chosen), settings.overridden(named.settings, chosen)
        if not os.path.exists(path) and (hint := did_you_mean(target, configured)):
            raise GraphtoolError(f"there is no file or configured target {target}", hint)
    return Target(target, settings.target_options(chosen), folder), dict(chosen)
