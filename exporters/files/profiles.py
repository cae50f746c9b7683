"""Find a profile's files, and offer its programs as modules."""

import glob
import itertools
import os
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from graphtool.errors import GraphtoolError
from graphtool.exporters.files import content, module_choice
from graphtool.exporters.files.containers import is_profile
from graphtool.exporters.files.module_choice import ModuleChoice
from graphtool.exporters.hlo.profiled import read_profile
from graphtool.ir.syntax import printable
from graphtool.support.isolation import no_collection

# From a run's own folder out to one that holds several folders of `jax.profiler.trace`.
_DEPTHS = ("", "*", "profile/*", "plugins/profile/*", "*/plugins/profile/*")
_HOW_TO_RECORD = (
    "Call the jitted function inside `with jax.profiler.trace(DIR):`, and wait there with jax.block_until_ready. "
    "Leave the tracers' levels at their defaults."
)


def files_in(folder: str) -> list[str]:
    """Those of the newest run, one for each host. JAX names a run's folder for its time."""
    patterns = (os.path.join(glob.escape(folder), depth, "*.xplane.pb*") for depth in _DEPTHS)
    found = (path for each in patterns for path in glob.glob(each) if path.endswith(content.PROFILE_SUFFIXES))
    runs: dict[str, dict[str, str]] = {}
    for path in sorted(filter(os.path.isfile, found), reverse=True):
        # A file that lies beside its gzipped copy counts once.
        runs.setdefault(os.path.dirname(path), {})[path.removesuffix(".gz")] = path
    if not runs:
        return []

    def age(run: str) -> tuple[str, float]:
        name = os.path.basename(run)
        return name if re.fullmatch(r"\d{4}(_\d\d){5}", name) else "", max(map(os.path.getmtime, runs[run].values()))

    newest = max(runs, key=age)
    if len(runs) > 1:
        note = f"Note: {folder} holds {len(runs)} profiles, and this is the newest. For another, give its own folder."
        print(printable(note), printable(f"Reading {newest}"), sep="\n", file=sys.stderr)
    return sorted(runs[newest].values())


def modules_in_profile(hosts: Iterable[tuple[str, bytes]], name: str) -> list[ModuleChoice]:
    """Those that ran longest come first."""
    with no_collection():
        found = read_profile(itertools.starmap(_recognised, hosts))
    if not any(each.timing and (each.timing.ops or each.timing.unplaced) for each in found):
        raise GraphtoolError(f"{name} is a profile with no events of XLA's ops", _HOW_TO_RECORD)
    uses, choices = Counter(each.program.name for each in found), []
    for program, proto, timing in found:
        label = str(program) if uses[program.name] > 1 else program.name
        choices.append(
            ModuleChoice(label, label, program.name, "", "optimized", len(proto), ("profile", proto), timing)
        )
    return choices


def _recognised(name: str, data: bytes) -> tuple[str, bytes]:
    """Protobuf would read many another file as a profile with nothing in it."""
    if not is_profile(data):
        raise GraphtoolError(f"{name} is not a profile of XLA's", "Take one inside `with jax.profiler.trace(DIR):`.")
    return name, data


def choose(choices: Sequence[ModuleChoice], holder: str, pattern: str) -> ModuleChoice:
    """A profile also holds every program that the process had compiled before, so those that ran come first."""
    ran = [each for each in choices if each.timing]
    if not pattern:
        if len(ran) > 1:
            note = f"Note: of {len(ran):,} modules this is {ran[0].label}, which ran longest. --module picks another."
            print(printable(note), file=sys.stderr)
        return ran[0]
    matches = module_choice.matching(choices, pattern)
    choice = module_choice.choose([each for each in matches if each.timing] or choices, holder, pattern, None)
    if not choice.timing:
        print(printable(f"Note: {choice.label} did not run while the profile was taken."), file=sys.stderr)
    return choice
