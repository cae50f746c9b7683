"""Watch the user's Python run: its statements, its calls, what it prints and what else it does."""

import contextlib
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import CodeType, FrameType
from typing import Any, TextIO

from graphtool.exporters import private
from graphtool.run.explain.acts import ActFinder
from graphtool.run.explain.observation import Calls, Observation, Runs
from graphtool.run.explain.outside import Outside
from graphtool.run.explain.source import Definition, SourceFile, Statement
from graphtool.run.explain.upcasts import marking_promotions
from graphtool.usercode.frames import OWN_FOLDERS, FrameMaker

# Looking into a frame is slow, and a line that has run this often will do nothing new.
_MAX_LOOKS = 200
_COMPREHENSIONS = ("<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>")

_Tracer = Callable[[FrameType, str, Any], Any]


class Observer:
    """A watcher for `calls_watched_by`. It keeps the last call, since an exporter may have to trace again."""

    def __init__(self) -> None:
        self.observation = Observation()

    @contextlib.contextmanager
    def __call__(
        self, function: Callable[..., Any], arguments: Mapping[str, Any], frames: FrameMaker
    ) -> Iterator[None]:
        self.observation = Observation(dict(arguments))
        watch = _Watch(self.observation, Outside([function, *arguments.values()], frames), frames)
        before = sys.gettrace(), sys.stdout, sys.stderr
        sys.stdout, sys.stderr = _Tee(sys.stdout, watch.on_output), _Tee(sys.stderr, watch.on_error_output)
        sys.settrace(watch.tracer())
        try:
            with marking_promotions(), _inlining_with_lines(frames):
                yield
        finally:
            sys.settrace(before[0])
            sys.stdout, sys.stderr = before[1:]
            watch.finish()


class _Tee:
    def __init__(self, stream: TextIO, listener: Callable[[str, FrameType], None]) -> None:
        self._stream, self._listener = stream, listener

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        self._listener(text, sys._getframe(1))
        return written

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _inlining_with_lines(frames: FrameMaker) -> contextlib.AbstractContextManager[None]:
    return private.inlining_with_lines(frames.is_users) if "jax" in sys.modules else contextlib.nullcontext()


def _as_a_rule(tracer: _Tracer) -> _Tracer:
    """JAX would give the ops of a custom rule the line of the call that it is the rule for."""
    until_return = contextlib.ExitStack()
    until_return.enter_context(private.own_tracebacks())

    def on_event(frame: FrameType, event: str, argument: Any) -> _Tracer:
        tracer(frame, event, argument)
        if event == "return":
            until_return.close()
        return on_event

    return on_event


class _CodeCounts:
    """The counts for one code object."""

    def __init__(self, code: CodeType, file: SourceFile, frames: FrameMaker) -> None:
        self.code, self.file = code, file
        self.calls = 0
        self.arrivals: dict[int, int] = {}
        """By the offset of the instruction: a statement of several lines is arrived at many times in one run."""
        header = file.at(frames.original(code.co_filename, code.co_firstlineno)[1])
        generated = frames.generated.get(code.co_filename)
        name = code.co_name.removeprefix(generated.prefix if generated else "")
        clause = header.clauses[0] if header else None
        # --autograph adds functions of its own, on the user's lines.
        self.definition = clause if isinstance(clause, Definition) and clause.name == name else None
        self.header = header


class _Watch:
    def __init__(self, observation: Observation, outside: Outside, frames: FrameMaker) -> None:
        self._observation = observation
        self._frames = frames
        self._acts = ActFinder(outside, observation.calls.__contains__)
        self._libraries: set[str] = set()
        self._files: dict[str, SourceFile] = {}
        self._codes: dict[int, tuple[_CodeCounts, _Tracer]] = {}
        self._places: dict[Statement, list[tuple[_CodeCounts, int]]] = {}
        self._imports = 0

    def tracer(self) -> _Tracer:
        libraries, generated, enter = self._libraries, self._frames.generated, self._enter

        # This runs for every call that the framework makes, so it must do next to nothing.
        def on_call(frame: FrameType, event: str, argument: Any) -> _Tracer | None:
            if (path := frame.f_code.co_filename) in libraries and path not in generated:
                return None
            return enter(frame)

        return on_call

    def finish(self) -> None:
        for statement, places in self._places.items():
            counts = [code.arrivals[offset] for code, offset in places if code.code.co_name != "<lambda>"] or [1]
            self._observation.runs[statement] = Runs(counts[0], max(counts))

    def on_output(self, text: str, writer: FrameType) -> None:
        frame: FrameType | None = writer
        while frame and self._place(frame)[0] not in self._files:
            frame = frame.f_back
        statement = self._files[self._place(frame)[0]].at(self._place(frame)[1]) if frame else None
        if statement and text and not self._imports:
            self._observation.printed[statement].append(text)

    def on_error_output(self, text: str, writer: FrameType) -> None:
        """A library's warnings go there too, and are not the user's doing."""
        if self._place(writer)[0] in self._files or writer.f_code.co_filename.startswith(OWN_FOLDERS):
            self.on_output(text, writer)

    def _place(self, frame: FrameType) -> tuple[str, int]:
        return self._frames.original(frame.f_code.co_filename, frame.f_lineno)

    def _enter(self, frame: FrameType) -> _Tracer | None:
        code = frame.f_code
        if self._imports or not (file := self._file(self._place(frame)[0])):
            return None
        if code.co_name == "<module>":
            self._imports += 1
            return self._await_import
        if id(code) not in self._codes:
            counts = _CodeCounts(code, file, self._frames)
            self._codes[id(code)] = counts, self._line_tracer(counts)
        counts, tracer = self._codes[id(code)]
        counts.calls += 1
        if counts.definition and counts.header and counts.calls <= _MAX_LOOKS:
            calls = self._observation.calls.setdefault(counts.definition, Calls(counts.header))
            for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]:
                if type(value := frame.f_locals.get(name)) in (int, float, str):
                    calls.values[name][value] = None
        return _as_a_rule(tracer) if "jax" in sys.modules and private.has_lent_traceback() else tracer

    def _await_import(self, frame: FrameType, event: str, argument: Any) -> _Tracer:
        self._imports -= event == "return"
        return self._await_import

    def _file(self, path: str) -> SourceFile | None:
        if path not in self._files:
            frame = self._frames.frame(path, 0)
            if frame is None or frame.library:
                self._libraries.add(path)
                return None
            self._files[path] = self._observation.files.setdefault(frame.file, SourceFile(path, frame.file))
        return self._files[path]

    def _line_tracer(self, counts: _CodeCounts) -> _Tracer:
        arrivals = counts.arrivals

        def on_line(frame: FrameType, event: str, argument: Any) -> _Tracer:
            if event == "line":
                offset = frame.f_lasti
                arrivals[offset] = number = arrivals.get(offset, 0) + 1
                if number <= _MAX_LOOKS:
                    self._look(frame, counts, is_first=number == 1)
            return on_line

        return on_line

    def _look(self, frame: FrameType, counts: _CodeCounts, is_first: bool) -> None:
        statement = counts.file.at(self._place(frame)[1])
        if statement is None:
            return
        if is_first:
            self._places.setdefault(statement, []).append((counts, frame.f_lasti))
        # A comprehension's own frame lacks the variables that it does not use.
        if counts.code.co_name not in _COMPREHENSIONS:
            for act in self._acts.acts_of(statement, frame):
                self._observation.acts[statement][act] = None
