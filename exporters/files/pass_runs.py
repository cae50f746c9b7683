"""Tell from a program's dumped files which pass did what.

A pipeline dumps `STEP.PIPELINE.after_X.before_Y` as it starts, with `pipeline-start` for X, and then after each pass X
that says that it changed something. Y is only next in line. What X dumps while it runs comes before X's own file:

    0002.spmd.after_pipeline-start.before_inliner
    0003.cleanup.after_pipeline-start.before_dce          these two are
    0004.cleanup.after_dce.before_cse                     the work of partitioning
    0005.spmd.after_partitioning.before_rewriter

If X is itself the pipeline of those files, its passes get the credit instead.

With any `--xla_dump_hlo_pass_re` but `.*`, a pass that matches has a file on each side, changed or not, and the
others have none. A change in such a gap is no one pass's.
"""

import difflib
import os
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from graphtool.errors import GraphtoolError, shorten
from graphtool.exporters.files import content
from graphtool.exporters.files.containers import find_payload
from graphtool.exporters.files.dump_directory import modules_in_directory
from graphtool.exporters.files.module_choice import DumpedProgram, ModuleChoice, choose_program, programs_of
from graphtool.exporters.hlo.inventory import Counts, Inventory

EVERY_PASS = "passes"
"""Where, within `PassOptions.dump_to`, the dump of our own compilation lies."""

_START, _END = "pipeline-start", "pipeline-end"
_BETWEEN_PASSES = re.compile(r"(\d+)\.(.+?)\.after_(.+)\.before_(.+)")
_HOW_TO_DUMP = "Dump them with XLA_FLAGS='--xla_dump_to=DIR --xla_dump_hlo_pass_re=.*'."


class DumpedModule(NamedTuple):
    """The module at one point."""

    choice: ModuleChoice
    pipeline: str = ""
    after: str = ""
    before: str = ""
    credit: str = ""
    """The pass that made it from the snapshot before, if that is known."""
    within: tuple[str, ...] = ()
    """The pipelines around its own."""

    @property
    def maker(self) -> str:
        if self.credit or not self.pipeline:
            return self.credit or "end"
        return f"before-{self.pipeline if self.after == _START else self.before}"


class PassRun(NamedTuple):
    name: str
    """What `--pass` takes: `algsimp`, and then `algsimp.2` for the second run that changed something."""
    before: DumpedModule
    after: DumpedModule
    counts: Counts = Counts(0, 0, 0)


class PassDump:
    def __init__(self, folder: str, program: DumpedProgram, max_bytes: int) -> None:
        self.name = program.name
        self._max_bytes = max_bytes
        phases = _in_order(folder, program)
        first = [DumpedModule(each) for each in program.phases if each.stage == "hlo"]
        last = [DumpedModule(program.default)] if program.default.stage == "optimized" else []
        self.files = [*first, *phases, *last]
        self.snapshots = [*first[:1], *_credited(phases, _has_every_change(folder, program, phases)), *last]
        """Without those from inside a pass."""

    def text(self, snapshot: DumpedModule) -> str:
        path = str(snapshot.choice.place)
        data = content.read_bytes(path, self._max_bytes)
        if payload := find_payload(data, path):
            from graphtool.exporters.files.native_readers import hlo_text_of_proto

            return hlo_text_of_proto(payload[1], path)
        text = content.decode(data)
        # Half a module would read as a pass that removed the other half.
        if not re.search(r"\n\}", text[text.rfind("\nENTRY ") :]):
            raise GraphtoolError(f"{path} has no whole ENTRY computation; is it cut short?")
        return text

    def inventory(self, snapshot: DumpedModule) -> Inventory:
        return Inventory(self.text(snapshot))

    def runs(self, of: str = "") -> Iterator[PassRun]:
        """Those that changed an instruction, of all passes or of one."""
        seen = Counter[str]()
        latest = None
        for before, after in pairwise(self.snapshots):
            if of not in ("", after.maker):
                latest = None
                continue
            earlier, latest = latest or self.inventory(before), self.inventory(after)
            if any(counts := latest.counts_since(earlier)):
                seen[after.maker] += 1
                yield PassRun(
                    after.maker + (f".{seen[after.maker]}" if seen[after.maker] > 1 else ""), before, after, counts
                )

    def find(self, name: str) -> PassRun | None:
        """A pass, or else a whole pipeline, or else a pass that is known to have run and changed nothing."""
        plain = re.sub(r"\.\d+$", "", name) or name
        wanted = plain if name == f"{plain}.1" else name
        if run := next((each for each in self.runs(plain) if each.name == wanted), None):
            return run
        spans = [PassRun(name, first, last) for first, last in self._spans(name)]
        changing = (each for each in spans if any(self.inventory(each.after).counts_since(self.inventory(each.before))))
        idle = [PassRun(name, *pair) for pair in pairwise(self.snapshots) if pair[1].credit == name]
        idle += [PassRun(name, each, each) for each in self.snapshots if each.before == name != _END]
        return next(changing, None) or next(iter(spans + idle), None)

    def unknown(self, name: str) -> GraphtoolError:
        names = [each.name for each in self.runs()]
        plain = name.rpartition(".")[0]
        near = [each for each in names if each.partition(".")[0] == plain]
        near = near or [each for each in names if name.lower() in each.lower() and "." not in each][:3]
        near = near or difflib.get_close_matches(name[:200], [each for each in names if "." not in each])
        hint = f"Did you mean {' or '.join(near)}? " if near else ""
        return GraphtoolError(
            f"no pass named {shorten(name)} changed the program", f"{hint}`graphtool passes` lists them."
        )

    def _spans(self, pipeline: str) -> Iterator[tuple[DumpedModule, DumpedModule]]:
        span: list[DumpedModule] = []
        for snapshot in self.snapshots:
            if pipeline in (snapshot.pipeline, *snapshot.within):
                span.append(snapshot)
            elif span:
                yield span[0], span[-1]
                span = []
        if span:
            yield span[0], span[-1]


def read_pass_dump(folder: str, pattern: str, max_bytes: int) -> PassDump:
    choices = modules_in_directory(folder)
    programs = {each.name: each for each in programs_of(choices) if _has_passes(each)}
    if not programs:
        raise GraphtoolError(f"{folder} has no module from between two passes", _HOW_TO_DUMP)
    name = choose_program([each for each in choices if pattern or each.program in programs], folder, pattern)
    if name not in programs:
        raise GraphtoolError(f"{folder} has no module of {name} from between two passes", _HOW_TO_DUMP)
    return PassDump(folder, programs[name], max_bytes)


def compiled_dump(folder: str) -> PassDump | None:
    """Of one compilation. Any other program there is one that XLA made on the way, such as a kernel to time."""
    programs = programs_of(modules_in_directory(folder)) if os.listdir(folder) else []
    program = next(filter(_has_passes, programs), None)
    return program and PassDump(folder, program, sys.maxsize)


def _has_passes(program: DumpedProgram) -> bool:
    return any(_BETWEEN_PASSES.fullmatch(each.phase) for each in program.phases)


def _in_order(folder: str, program: DumpedProgram) -> list[DumpedModule]:
    """Without what a pass dumps of its own steps. A TPU's compiler counts again under each number of the module."""
    steps: dict[tuple[int, int], DumpedModule] = {}
    for choice in program.phases:
        if found := _BETWEEN_PASSES.fullmatch(choice.phase):
            step = int(re.findall(r"module_(\d+)", choice.label)[0]), int(found[1])
            if step in steps:
                problem = f"{folder} mixes two compilations of {program.name}, since both have a step {found[1]}"
                raise GraphtoolError(problem, "Dump again into an empty folder.")
            steps[step] = DumpedModule(choice, found[2], found[3], found[4])
    return [steps[step] for step in sorted(steps)]


def _has_every_change(folder: str, program: DumpedProgram, snapshots: Sequence[DumpedModule]) -> bool:
    """Whether a pass with no file changed nothing."""
    steps = {int(each.phase.partition(".")[0]) for each in program.phases if re.match(r"\d+\.", each.phase)}
    if len(steps) <= max(steps) - min(steps):
        return False  # some were deleted
    options = content.read_start(os.path.join(folder, f"{program.name}.debug_options"))
    if stated := re.search(rb'xla_dump_hlo_pass_re: "(.*)"', options):
        return stated[1] == b".*"
    # Any other pattern puts each file next to a pass that has a file on its other side too.
    afters = {(each.pipeline, each.after) for each in snapshots}
    befores = {(each.pipeline, each.before) for each in snapshots}
    return any(
        (each.pipeline, each.after) not in befores and (each.pipeline, each.before) not in afters for each in snapshots
    )


def _credited(snapshots: Sequence[DumpedModule], has_every_change: bool) -> list[DumpedModule]:
    kept: list[DumpedModule] = []
    for snapshot in snapshots:
        previous = None if snapshot.after == _START else _previous_in(kept, snapshot.pipeline)
        if previous is None or not (has_every_change or kept[previous].before == snapshot.after):
            kept.append(snapshot)
            continue
        inner = kept[previous + 1 :]
        del kept[previous + 1 :]
        if any(each.pipeline == snapshot.after for each in inner):
            kept += [each._replace(within=(snapshot.pipeline, *each.within)) for each in inner]
        kept.append(snapshot._replace(credit=snapshot.after))
    return kept


def _previous_in(kept: Sequence[DumpedModule], pipeline: str) -> int | None:
    """A pipeline may hold another of the same name."""
    for position in reversed(range(len(kept))):
        if kept[position].pipeline == pipeline and not kept[position].within:
            return position
    return None
