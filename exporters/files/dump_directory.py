"""Find the modules in an `--xla_dump_to` directory, and which of them are phases of one program.

XLA calls a file `[TIME.]module_ID[.NAME][.cl_BUILD].PHASE.EXTENSION`. The name may hold dots, and so may the phase:

    before_optimizations    sm_9.0a_gpu_after_optimizations    0012.simplification.after_algsimp.before_dce
"""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from graphtool.errors import GraphtoolError
from graphtool.exporters.files import content
from graphtool.exporters.files.captured import captured_in
from graphtool.exporters.files.containers import has_binary_mark, is_profile
from graphtool.exporters.files.module_choice import ModuleChoice
from graphtool.support import files_read

_PROGRAM = r"(?P<prefix>.*?)module_(?P<number>\d+)(?:\.(?!cl_\d)(?P<name>.+?))??(?:\.cl_\d+)?"
_PASS = r"\d{4,}\.(?!\d+\.|cl_\d|sm_\d)[^.]+\..+"
_DUMPED_FILE = re.compile(
    rf"{_PROGRAM}\.(?P<phase>{_PASS}|(?:sm_\d+\.)?[^.]*(?:before|after)[^.]*|(?(name)[^.]+|(?!)))"
)
_DUMPED_FOLDER = re.compile(_PROGRAM)
_EXTENSION = re.compile(r"(?:\.hlo)?\.\w+(?:\.gz)?$")
_OWN_SUFFIXES = (".hlo", ".mlir", ".mlirbc", ".graph")
# XLA writes none of these, so such a file is not its own, whatever its name.
_DRAWN_SUFFIXES = (".svg", ".png", ".pdf", ".mmd")


class _DumpedName(NamedTuple):
    prefix: str
    number: str
    name: str

    def __str__(self) -> str:
        return f"{self.prefix}module_{self.number}.{self.name}".removesuffix(".")


def modules_in_directory(folder: str) -> list[ModuleChoice]:
    programs: dict[_DumpedName, dict[str, ModuleChoice]] = {}
    others = captured_in(folder)
    for file in _names_in(folder):
        path, plain, label = os.path.join(folder, file), file.removesuffix(".gz"), _EXTENSION.sub("", file)
        dumped = _DUMPED_FILE.fullmatch(label) if plain.endswith((".txt", ".hlo", ".hlo.pb")) else None
        if not os.path.isfile(path):
            continue
        if _is_by_product(plain) and not plain.endswith(_DRAWN_SUFFIXES):
            files_read.note([path])
        if dumped and _is_hlo(path, plain):
            # Text sorts after the proto of the same phase, and takes its place.
            programs.setdefault(_program(dumped), {})[label] = _choice(label, dumped["phase"], path)
        elif _is_hlo(path, plain) or (not _is_by_product(plain) and _is_other_module(path, plain)):
            others.append(ModuleChoice(plain, plain, label, "", "", os.path.getsize(path), path))
    for program, choice in _mlir_phases(folder):
        programs.setdefault(program, {})[choice.label] = choice
    choices = [
        choice._replace(program=str(program), name=program.name or str(program))
        for program, phases in _joined(programs).items()
        for choice in phases
    ]
    if not choices and not others:
        raise GraphtoolError(f"{folder} holds no HLO or StableHLO module", "Dump one with XLA_FLAGS=--xla_dump_to=DIR.")
    files_read.note(str(choice.place) for choice in choices + others)
    return choices + others


def _names_in(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError as error:
        raise GraphtoolError(f"cannot read {folder}: {(error.strerror or '').lower()}") from None


def _program(match: re.Match[str]) -> _DumpedName:
    return _DumpedName(match["prefix"], match["number"], match["name"] or "")


def _choice(label: str, phase: str, path: str) -> ModuleChoice:
    return ModuleChoice(label, "", "", phase, _stage_of(phase), os.path.getsize(path), path)


def _stage_of(phase: str) -> str:
    if re.fullmatch(_PASS, phase):
        return ""
    if "after_optimizations" in phase or phase == "after_codegen":
        return "optimized"
    return {"before_optimizations": "hlo", "module.mlir": "stablehlo"}.get(phase, "")


def _is_hlo(path: str, name: str) -> bool:
    if name.endswith(("_optimizations.txt", ".hlo.pb", ".hlo")):
        return True
    return name.endswith(".txt") and content.decode(content.read_start(path)).lstrip().startswith("HloModule ")


def _is_by_product(name: str) -> bool:
    """A dump also holds reports, snapshots and the MLIR of single kernels."""
    return re.match(r"(?:\d+\.)?module_\d", name) is not None


def _is_other_module(path: str, name: str) -> bool:
    if name.endswith(".pb"):
        start = content.read_start(path)
        return has_binary_mark(start) and not (is_profile(start) or name.endswith(content.PROFILE_SUFFIXES))
    return name.endswith(_OWN_SUFFIXES)


def _mlir_phases(folder: str) -> Iterator[tuple[_DumpedName, ModuleChoice]]:
    """A program's own folder has the StableHLO that XLA was given, and one under `shardy` has that pass's steps."""
    for parent in ("", "shardy"):
        if not os.path.isdir(os.path.join(folder, parent)):
            continue
        for name in _names_in(os.path.join(folder, parent)):
            place = os.path.join(folder, parent, name)
            if (dumped := _DUMPED_FOLDER.fullmatch(name)) and os.path.isdir(place):
                for file in _names_in(place):
                    phase = file.removesuffix(".gz")
                    if phase.endswith(".mlir"):
                        label = f"{parent}/{name}/{phase}".lstrip("/")
                        yield _program(dumped), _choice(label, phase, os.path.join(place, file))


def _joined(programs: dict[_DumpedName, dict[str, ModuleChoice]]) -> dict[_DumpedName, list[ModuleChoice]]:
    """One program's files can differ in how they name it. They are joined where there is only one way to."""
    joined: dict[_DumpedName, list[ModuleChoice]] = {}
    by_number: dict[str, list[_DumpedName]] = {}
    for program in programs:
        by_number.setdefault(program.number, []).append(program)
    for program, phases in programs.items():
        fuller = [other for other in by_number[program.number] if _says_more(other, program)]
        joined.setdefault(fuller[0] if len(fuller) == 1 else program, []).extend(phases.values())
    # A TPU's compiler gives the optimised module a later number.
    unfinished: dict[str, list[_DumpedName]] = {}
    in_order = sorted(joined, key=lambda program: (int(program.number), program))
    for program in in_order:
        stages = {choice.stage for choice in joined[program]}
        waiting = unfinished.setdefault(program.name, [])
        if "hlo" in stages and "optimized" not in stages:
            waiting.append(program)
        elif "optimized" in stages and "hlo" not in stages and program.name and len(waiting) == 1:
            joined[waiting.pop()] += joined.pop(program)
    return {program: joined[program] for program in in_order if program in joined}


def _says_more(full: _DumpedName, short: _DumpedName) -> bool:
    """A folder's name has no time in it, and a file's name that would be too long has no module name."""
    return full != short and short.prefix in ("", full.prefix) and short.name in ("", full.name)
