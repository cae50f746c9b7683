"""The Python API. It traces in the calling process, so an error in the traced code is raised as it is."""

import dataclasses
import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from graphtool.commands.diffing import render_diff
from graphtool.commands.options import declared, formats, settings
from graphtool.commands.options.settings import RenderOptions
from graphtool.commands.rendering import Renderer
from graphtool.commands.steps import export_function
from graphtool.commands.targets import Target
from graphtool.compare.diff import Diff
from graphtool.compare.report.summary import DiffReport
from graphtool.compare.verdict import compare
from graphtool.errors import GraphtoolError, did_you_mean, require_one_of
from graphtool.exporters.export import Export
from graphtool.exporters.options import ExportOptions
from graphtool.exporters.python import frameworks
from graphtool.ir import Module
from graphtool.renderers.python import write_python
from graphtool.renderers.reports.comparison import report_data
from graphtool.support import files_read, saving
from graphtool.support.files_read import FilesRead
from graphtool.support.nesting import room_to_nest
from graphtool.usercode.frames import FrameMaker

Path = str | os.PathLike[str]


def _require_known(options: Mapping[str, Any], allowed: Iterable[declared.Option]) -> None:
    known = declared.names_of(allowed)
    for key in options:
        if key not in known:
            raise GraphtoolError(
                f"there is no option {key}", did_you_mean(key, known, f"There are {', '.join(known)}.")
            )


class _Renderable:
    _formats: tuple[str, ...]
    _read: FilesRead

    def _render(self, format_: str, options: RenderOptions) -> bytes:
        raise NotImplementedError

    def _checked(self, format_: str, options: Mapping[str, Any]) -> bytes:
        require_one_of("format", format_, self._formats)
        _require_known(options, (*declared.PICTURE, declared.SOURCE))
        return self._render(format_, settings.render_options(options))

    def render(self, format: str = "text", **options: Any) -> str | bytes:
        """Bytes for `png` and `pdf`, and otherwise text. The options are the command's, as in `max_nodes=40`."""
        content = self._checked(format, options)
        return content if format in formats.BINARY else content.decode()

    def save(self, path: Path, format: str | None = None, **options: Any) -> None:
        """In the format that the suffix names, unless one is given."""
        name = os.fspath(path)
        format_ = format or formats.format_of(name, self._formats)
        graphs = {name: format_} if isinstance(self, Graph) else {}
        saving.save({name: self._checked(format_, options)}, graphs, self._read)

    def __str__(self) -> str:
        return self._checked("text", {}).decode()


class Graph(_Renderable):
    """What `trace` and `load` return."""

    _formats = formats.FORMATS

    def __init__(
        self,
        module: Module,
        native: Callable[[], str | None],
        python: Callable[[], str] | None = None,
        read: FilesRead | None = None,
        with_shardings: Callable[[], Module] | None = None,
    ) -> None:
        self._read = read or FilesRead()
        self._module = module
        self._with_shardings = with_shardings and functools.cache(with_shardings)
        self._native = native
        self._python = python

    def _render(self, format_: str, options: RenderOptions) -> bytes:
        native = self._native() if format_ == "native" else None
        python = self._python() if format_ == "python" and self._python else None
        is_sharded = options.view.colour_by == "sharding"
        module = self._with_shardings() if is_sharded and self._with_shardings else self._module
        with Renderer([format_], options) as renderer:
            return renderer.render(Export(module, native, python))[format_]

    def save(self, path: Path, format: str | None = None, **options: Any) -> None:
        dialects = formats.stages_of(os.fspath(path))
        if dialects and format is None and self._module.dialect not in dialects:
            raise GraphtoolError(f"{path} is a name for {dialects[0]}, but the graph is {self._module.dialect}")
        super().save(path, format, **options)

    def __repr__(self) -> str:
        return f"<Graph {self._module.name} ({self._module.dialect})>"

    def _repr_svg_(self) -> str:
        return self._checked("svg", {}).decode()


class Report(_Renderable):
    """What `diff` returns. As in the JSON report, `entries` tells the change, and the other lists have its ops."""

    _formats = formats.REPORT_FORMATS

    def __init__(self, comparison: Diff, read: FilesRead | None = None) -> None:
        self._read = read or FilesRead()
        self._report = DiffReport(comparison)
        with room_to_nest():
            data = report_data(self._report)
        self.same: bool = data["same"]
        self.time: dict[str, Any] | None = data["time"]
        self.entries: list[dict[str, Any]] = data["entries"]
        self.added: list[dict[str, Any]] = data["added"]
        self.removed: list[dict[str, Any]] = data["removed"]
        self.changed: list[dict[str, Any]] = data["changed"]
        self.rewired: list[dict[str, Any]] = data["rewired"]

    def _render(self, format_: str, options: RenderOptions) -> bytes:
        return render_diff(self._report, [format_], options)[format_]

    def __repr__(self) -> str:
        return str(self).rstrip()

    def _repr_markdown_(self) -> str:
        return self._checked("markdown", {}).decode()


def trace(fn: Callable[..., Any], /, *args: Any, **options: Any) -> Graph:
    """Trace `fn` on arrays, `jax.ShapeDtypeStruct`s or trees of them. Any other leaf stays static.

    The options are `shape`, `static`, `inputs`, `weights`, `transform`, `stage`, `pass_`, `platform`, `profile`,
    `simplify`, `autograph` and `framework`, as for the command.
    """
    known = (*declared.TRACING, declared.WEIGHTS, *declared.HARDWARE, declared.PROFILE, declared.STAGE, declared.PASS)
    _require_known(options, [each for each in known if each is not declared.DEVICES])
    if not callable(fn):
        raise GraphtoolError(f"trace takes a function, not a {type(fn).__name__}", "For a file, use graphtool.load.")
    inputs = options.pop("inputs", None)
    name = getattr(getattr(fn, "func", fn), "__name__", type(fn).__name__)
    exporting = Target(name, settings.target_options(options)).exporting()
    if frameworks.framework_of(fn, exporting.trace) == "jax":
        return _trace_jax(fn, name, args, inputs, exporting)
    return _trace_other(fn, name, args, inputs, exporting)


def _trace_jax(fn: Callable[..., Any], name: str, args: Sequence[Any], inputs: Any, options: ExportOptions) -> Graph:
    from graphtool.exporters.jax.export import export_call
    from graphtool.exporters.jax.inputs import evaluate_inputs
    from graphtool.exporters.jax.traced_call import trace_call

    evaluate, platform = evaluate_inputs, options.stage.hardware.platform
    if options.profile:
        from graphtool.run.bench.engines import profiled_calls

        evaluate = profiled_calls.real_inputs
    positional, named = ([], []) if inputs is None else evaluate(inputs, "inputs")
    given = fn, name, [*args, *positional], named
    staged = export_call(*given, options.trace, options.stage, FrameMaker())
    if options.profile:
        staged = profiled_calls.with_times(staged, platform)

    def with_shardings() -> Module:
        stage = dataclasses.replace(options.stage, with_shardings=True)
        return export_call(*given, options.trace, stage, FrameMaker()).module

    def python() -> str:
        if staged.call and "graphtool.control_flow.functions" not in sys.modules:
            return write_python(staged.call, platform)
        # Converted code may be in it, and needs its checks to run.
        return write_python(
            trace_call(*given, dataclasses.replace(options.trace, will_run=True), FrameMaker()), platform
        )

    return Graph(staged.module, staged.native, python, with_shardings=with_shardings)


def _trace_other(fn: Callable[..., Any], name: str, args: Sequence[Any], inputs: Any, options: ExportOptions) -> Graph:
    if args and inputs is not None:
        raise GraphtoolError("give the arguments or inputs, not both")
    given = tuple(args) if inputs is None else inputs
    tracing = dataclasses.replace(options.trace, inputs="inputs")
    staged = export_function(fn, name, given, dataclasses.replace(options, trace=tracing), FrameMaker())

    def python() -> str:
        to_run = ExportOptions(dataclasses.replace(tracing, will_run=True), with_python=True)
        call = export_function(fn, name, given, to_run, FrameMaker()).call
        assert call
        return write_python(call, options.stage.hardware.platform)

    return Graph(staged.module, staged.native, python)


def load(
    path: Path,
    *,
    module: str | None = None,
    weights: str | Sequence[str] | None = None,
    stage: str | None = None,
    pass_: str | None = None,
    platform: str | None = None,
    devices: int | None = None,
    chip: str | None = None,
    max_input_size: int | str | None = None,
) -> Graph:
    """Read a dump, a dump directory, a profile or a saved graph. It never runs code.

    A StableHLO file is compiled for a later `stage`, a `pass_` or a `chip`, in a process of its own.
    """
    chosen: dict[str, Any] = {"module": module, "stage": stage, "pass_": pass_, "max_input_size": max_input_size}
    chosen |= {"platform": platform, "devices": devices, "chip": chip, "weights": weights}
    settings.refuse_unused(chosen, [False])
    target = Target(os.fspath(path), settings.target_options(chosen))
    if target.is_python:
        raise GraphtoolError(f"there is no file {path}", "For a function, use graphtool.trace.")
    with files_read.apart() as read:
        export = target.read(keep_native=True)
    return Graph(export.module, lambda: export.native, read=read)


def diff(old: Graph | Path, new: Graph | Path, *, ignore: str | Iterable[str] = ()) -> Report:
    """Compare two graphs, or files. `ignore` takes `shapes`, `constants`, `layouts` and `shardings`."""
    ignored = settings.ignored({"ignore": ignore if isinstance(ignore, str) else list(ignore)})
    before, after = _as_graph(old), _as_graph(new)
    return Report(compare(before._module, after._module, ignored), before._read | after._read)


def trace_graph(fn: Callable[..., Any], autograph: bool = False) -> Callable[..., Any]:
    """`fn` as its simplified graph, which is traced and compiled at the first call with each input signature."""
    from graphtool.exporters.jax.graph_function import as_graph

    return as_graph(_require_function("trace_graph", fn), autograph)


def autograph(fn: Callable[..., Any]) -> Callable[..., Any]:
    """`fn`, with its Python control flow on traced values turned into cond, while_loop and scan."""
    from graphtool.control_flow import functions

    return functions.autograph(_require_function("autograph", fn))


def to_code(fn: Callable[..., Any]) -> str:
    """The source that `autograph(fn)` runs."""
    from graphtool.control_flow import functions

    return functions.to_code(_require_function("to_code", fn))


def _require_function(caller: str, fn: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(fn):
        raise GraphtoolError(f"{caller} takes a function, not a {type(fn).__name__}")
    return fn


def module_of(graph: Graph | Path) -> Module:
    return _as_graph(graph)._module


def _as_graph(graph: Graph | Path) -> Graph:
    if not isinstance(graph, (Graph, str, os.PathLike)):
        raise GraphtoolError(
            f"expected a graph or a path, not a {type(graph).__name__}", "Call graphtool.trace on it first."
        )
    return graph if isinstance(graph, Graph) else load(graph)
