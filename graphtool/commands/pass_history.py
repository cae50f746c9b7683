"""List the passes that changed a target, or follow some of its ops through them."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence

from graphtool.commands.targets import Target
from graphtool.compare.passes.history import History, history_of_line, history_of_ops
from graphtool.compare.passes.state import PassState
from graphtool.errors import GraphtoolError, did_you_mean
from graphtool.exporters.files.pass_runs import EVERY_PASS, DumpedModule, PassDump, PassRun, compiled_dump
from graphtool.exporters.hlo.parser import parse_hlo
from graphtool.ir import Frame, Module
from graphtool.program.node_names import NodeNames, file_and_line
from graphtool.program.program import Program
from graphtool.support.isolation import no_collection
from graphtool.usercode.frames import FrameMaker

_MAX_SUGGESTED_FROM = 5000


def list_passes(target: Target) -> list[PassRun]:
    with _compiled(target) as compilation:
        return compilation.runs


def follow(target: Target, focus: str) -> History:
    with _compiled(target) as compilation:
        passes, states = [run.name for run in compilation.runs], compilation.states()
        if place := file_and_line(focus):
            return _of_line(passes, states, *place)
        return history_of_ops(passes, states, *compilation.located(focus, states, target.options.stage == "hlo"))


@contextlib.contextmanager
def _compiled(target: Target) -> Iterator["_PassStates"]:
    with target.with_options(stage="optimized").compiled_once() as once, no_collection():
        yield _PassStates(once)


class _PassStates:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._frames = FrameMaker(is_dump=not target.is_python, root=target.folder)
        self._last: Module | None = None
        dump: PassDump | None
        if not target.is_dump:
            self._last = target.with_options(pass_="").read().module
            dump = compiled_dump(os.path.join(target.options.dump_to, EVERY_PASS))
        else:
            dump = target.pass_dump()
            print(f"Reading {os.path.join(target.path, dump.name)}.*", file=sys.stderr)
        assert dump
        self._dump = dump
        self.runs = list(dump.runs())

    def states(self) -> list[PassState]:
        states: list[PassState] = []
        for snapshot in (self._dump.snapshots[0], *(run.after for run in self.runs)):
            states.append(PassState(self._dump.inventory(snapshot), self._frames, states[-1] if states else None))
        return states

    def located(self, name: str, states: Sequence[PassState], is_from_start: bool) -> tuple[int, list[str]]:
        """A state that has the op, and XLA's names for it there."""
        own = name.removeprefix("%")
        tried: list[str] = []
        # `multiply` may be our name for one op and XLA's for another. A dump is shown with XLA's, a trace with ours.
        is_own_first = name.startswith("%") or not self._target.is_python
        is_settled = is_own_first and any(own in each.instructions for each in states)
        for module in () if is_settled else self._modules(is_from_start):
            program = Program(module)
            places = NodeNames(program).places(name)
            found = [program.node(each).original or program.node(each).results[0].original for each in places]
            if found and (at := _first_with(found, states)) is not None:
                return at, found
            tried += NodeNames(program).all()
        if (at := _first_with([own], states)) is not None:
            return at, [own]
        known = {*tried, *(each for state in states for each in state.instructions)}
        near = sorted(each for each in known if each[:2].lower() == own[:2].lower())[:_MAX_SUGGESTED_FROM]
        hint = "Give FILE:LINE, or a name that `export` shows with --stage optimized, --stage hlo or --pass."
        raise GraphtoolError(f"no op is named {name}", f"{did_you_mean(own, near)} {hint}".strip())

    def _modules(self, is_from_start: bool) -> Iterator[Module]:
        """Where our names are looked up: each point of the compilation has its own."""
        target, snapshots = self._target, self._dump.snapshots
        if target.pass_:
            yield target.read().module
            return
        if not (is_from_start and self.runs):
            yield self._last or self._parsed(snapshots[-1])
        if self.runs and not target.is_dump:
            yield target.with_options(pass_=self.runs[0].name, before_pass=True).read().module
        elif self.runs:
            yield self._parsed(snapshots[0])

    def _parsed(self, snapshot: DumpedModule) -> Module:
        return parse_hlo(self._dump.text(snapshot), str(snapshot.choice.place), self._frames).module


def _first_with(names: Sequence[str], states: Sequence[PassState]) -> int | None:
    return next((at for at, state in enumerate(states) if all(name in state.instructions for name in names)), None)


def _of_line(passes: Sequence[str], states: Sequence[PassState], file: str, line: int) -> History:
    def is_file(frame: Frame) -> bool:
        return f"/{frame.file}".endswith(f"/{file}") or file.endswith(f"/{frame.file}")

    history = history_of_line(passes, states, lambda frame: frame.line == line and is_file(frame))
    if history.events or history.left:
        return history
    frames = {frame for each in states[0].instructions.values() for frame in states[0].origin(each).stack}
    if lines := {frame.line for frame in frames if is_file(frame)}:
        nearest = ", ".join(map(str, sorted(sorted(lines, key=lambda known: abs(known - line))[:5])))
        raise GraphtoolError(f"no op from {file}:{line} reaches XLA", f"The nearest lines with ops: {nearest}.")
    files = {frame.file for frame in frames if not frame.library}
    otherwise = f"Its ops come from {', '.join(sorted(files)[:5])}." if files else "This dump records no source lines."
    raise GraphtoolError(f"no op comes from {file}", did_you_mean(file, files, otherwise))
