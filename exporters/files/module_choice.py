"""Pick one of several modules, in a file or in a directory."""

import os
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, NamedTuple

from graphtool.errors import GraphtoolError, count, did_you_mean
from graphtool.exporters.files.excerpts import ModuleText

if TYPE_CHECKING:
    from graphtool.ir.timing import Timing

EARLIEST = "earliest"
"""In place of a stage: the first that there is."""

_SHOWN = 12
_STAGES_BY_PREFERENCE = ("optimized", "hlo", "stablehlo")
# A TPU's dump has several optimised phases.
_PHASES_BY_PREFERENCE = ("after_optimizations", "after_codegen", "after_buffer_assignment")


class ModuleChoice(NamedTuple):
    label: str
    """What `--module` takes to pick this and nothing else."""
    program: str
    """Choices that share this are phases of one program."""
    name: str
    phase: str
    """The point in compiling at which XLA dumped it. Empty for any other module."""
    stage: str
    size: int
    place: str | ModuleText | tuple[str, bytes]
    """A file's path, a part of a text, or a binary module with its dialect or `profile`."""
    timing: "Timing | None" = None

    @property
    def is_profiled(self) -> bool:
        return type(self.place) is tuple and self.place[0] == "profile"


class DumpedProgram(NamedTuple):
    name: str
    default: ModuleChoice
    """What is read if no phase or stage is asked for. Where none stands out, the last."""
    phases: list[ModuleChoice]


def in_text(excerpts: Sequence[ModuleText]) -> list[ModuleChoice]:
    choices = []
    for number, each in enumerate(excerpts, 1):
        label = f"{each.name or 'module'}#{number}"
        choices.append(
            ModuleChoice(label, label, each.name, "", f"{each.kind} at line {each.line}", len(each.text), each)
        )
    return choices


def programs_of(choices: Iterable[ModuleChoice]) -> list[DumpedProgram]:
    phases: dict[str, list[ModuleChoice]] = {}
    for choice in choices:
        phases.setdefault(choice.program, []).append(choice)
    return [
        DumpedProgram(name, _preferred(each, _STAGES_BY_PREFERENCE) or each[-1], each) for name, each in phases.items()
    ]


def choose_program(choices: Sequence[ModuleChoice], holder: str, pattern: str) -> str:
    return _of_one_program(choices, holder, pattern)[0].program


def _of_one_program(choices: Sequence[ModuleChoice], holder: str, pattern: str) -> list[ModuleChoice]:
    matches = matching(choices, pattern) if pattern else list(choices)
    if not matches:
        known = [name for choice in choices for name in (choice.label, choice.name)]
        hint = did_you_mean(pattern, known, f"`graphtool list {holder}` names them.")
        raise GraphtoolError(f"no module in {holder} matches {pattern}", hint)
    programs = programs_of(matches)
    if len(programs) > 1:
        raise _too_many([program.name for program in programs], holder, pattern)
    return matches


def choose(choices: Sequence[ModuleChoice], holder: str, pattern: str, stage: str | None) -> ModuleChoice:
    matches = _of_one_program(choices, holder, pattern)
    wanted = [stage] if stage else _STAGES_BY_PREFERENCE
    if stage == EARLIEST:
        wanted = _STAGES_BY_PREFERENCE[::-1]
    if staged := _preferred(matches, wanted):
        return staged
    # The stage of a module on its own, or of one from between two passes, shows when it is read.
    if len(matches) == 1 and not (matches[0].phase and matches[0].stage):
        return matches[0]
    held = [each for each in _STAGES_BY_PREFERENCE if _preferred(matches, [each])]
    if not held:
        raise _too_many([choice.label for choice in matches], holder, pattern)
    raise GraphtoolError(f"{holder} has no {stage} form of {pattern or matches[0].name}", f"It has {', '.join(held)}.")


def _preferred(phases: Sequence[ModuleChoice], stages: Iterable[str]) -> ModuleChoice | None:
    for stage in stages:
        staged = [choice for choice in phases if choice.stage == stage]
        if staged:
            usual = (each for ending in _PHASES_BY_PREFERENCE for each in staged if each.phase.endswith(ending))
            return next(usual, staged[-1])
    return None


def _too_many(labels: Sequence[str], holder: str, pattern: str) -> GraphtoolError:
    lines = [*labels[:_SHOWN], "…"] if len(labels) > _SHOWN else labels
    problem = f"{holder} holds {count(len(labels), 'module')}"
    if pattern:
        problem += f" that match {pattern}"
    return GraphtoolError("\n  ".join([f"{problem}:", *lines]), "Pick one with --module GLOB.")


def matching(choices: Sequence[ModuleChoice], pattern: str) -> list[ModuleChoice]:
    for glob in (pattern, f"*{pattern}*"):
        matches = []
        for choice in choices:
            file = os.path.basename(choice.place) if isinstance(choice.place, str) else ""
            names = (choice.label, choice.program, choice.name, choice.phase, file)
            if any(name == pattern or fnmatchcase(name, glob) for name in names):
                matches.append(choice)
        if matches:
            return matches
    return []
