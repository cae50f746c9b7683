"""Read a profile: the programs that it holds, and how long the ops of each took."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise, zip_longest
from operator import itemgetter
from typing import NamedTuple

from google.protobuf.message import DecodeError

from graphtool.errors import GraphtoolError
from graphtool.exporters.hlo import op_events
from graphtool.exporters.hlo.op_events import ProgramId, Span, Tracks
from graphtool.exporters.hlo.xplane import Plane, planes_of
from graphtool.ir.timing import Device, OpTime, Timing
from graphtool.support.protos import Schema, message_class

# As in XLA's hlo.proto.
_SCHEMA: Schema = {
    "HloProto": {"module": (1, "Module")},
    "Module": {"computations": (3, "Computation[]"), "entry": (6, "int64")},
    "Computation": {"instructions": (2, "Instruction[]"), "id": (5, "int64")},
    "Instruction": {"name": (1, "string"), "opcode": (2, "string"), "about": (7, "About"), "callees": (38, "int64[]")},
    "About": {"twin": (12, "string")},
}
_HloProto = message_class(_SCHEMA, "HloProto")
_CONTROL = ("while", "call", "conditional")
_PICOSECOND = 1e-12
_op_and_kernel = itemgetter(2, 3)


class Profiled(NamedTuple):
    program: ProgramId
    proto: bytes
    """Its `HloProto`, or nothing if the profile lacks it."""
    timing: Timing | None
    """None if it did not run."""


def read_profile(hosts: Iterable[tuple[str, bytes]]) -> list[Profiled]:
    """From the name and the bytes of each host's file. Those that ran longest come first."""
    protos: dict[ProgramId, bytes] = {}
    devices: dict[ProgramId, Device] = {}
    recorded: dict[ProgramId, Tracks] = defaultdict(dict)
    name = ""
    try:
        for host, (name, data) in enumerate(hosts):  # noqa: B007
            planes = planes_of(data)
            protos |= (own := dict(_protos_in(planes)))
            for device, tracks in _tracks_in(planes, list(own)):
                for track, spans in tracks.items():
                    program = _known_as(track.program, own)
                    # The host also records its dealings with a device's program.
                    if devices.setdefault(program, device).platform == device.platform:
                        recorded[program].setdefault(track._replace(device=(host, track.device)), []).extend(spans)
        timings = {
            each: _timing(recorded[each], _ModuleSkeleton(protos.get(each, b"")), devices[each]) for each in recorded
        }
    except DecodeError:
        raise GraphtoolError(f"{name}: the profile is broken or cut short") from None
    found = [Profiled(each, protos.get(each, b""), timings.get(each)) for each in protos | timings]
    return sorted(found, key=lambda each: (-each.timing.seconds if each.timing else 1, each.program.number or 0))


def _protos_in(planes: Sequence[Plane]) -> Iterator[tuple[ProgramId, bytes]]:
    for plane in (each for each in planes if each.name == "/host:metadata"):
        for key, kind in plane.kinds.items():
            if isinstance(proto := plane.decoded(kind.stats).get("Hlo Proto"), bytes):
                yield ProgramId.of(plane.names[key]), proto


def _known_as(program: ProgramId, known: dict[ProgramId, bytes]) -> ProgramId:
    """Where one side gives no number, the name has to do."""
    if program in known:
        return program
    alike = [each for each in known if each.name == program.name and None in (each.number, program.number)]
    return alike[0] if len(alike) == 1 else program


def _tracks_in(planes: Sequence[Plane], programs: Sequence[ProgramId]) -> Iterator[tuple[Device, Tracks]]:
    """Those of the devices first."""
    for plane in planes:
        rates = {key: value for key, value in plane.stats.items() if isinstance(value, (int, float)) and value > 0}
        if plane.name.startswith("/device:GPU"):
            yield Device("gpu", 0, rates.get("memory_bandwidth", 0)), op_events.on_gpu(plane)
        elif plane.name.startswith("/device:TPU"):
            flops, moved = rates.get("peak_teraflops_per_second", 0), rates.get("peak_hbm_bw_gigabytes_per_second", 0)
            numbered = {each.number: each for each in programs if each.number is not None}
            yield Device("tpu", flops * 1e12, moved * 1e9), op_events.on_tpu(plane, numbered)
    for plane in planes:
        if plane.name.startswith("/host:CPU"):
            yield Device("cpu"), op_events.on_host(plane)


class _ModuleSkeleton:
    """As much of a module as is needed to make sense of its events."""

    def __init__(self, proto: bytes) -> None:
        module = _HloProto.FromString(proto).module
        self._computations = {each.id: each.instructions for each in module.computations}
        self.instructions = {each.name: each for own in self._computations.values() for each in own}
        self._entry = module.entry

    def _within(self, computations: Iterable[int], through: Sequence[str]) -> set[str]:
        names, seen, pending = set(), set(), list(computations)
        while pending:
            if (computation := pending.pop()) not in seen:
                seen.add(computation)
                for each in self._computations.get(computation, ()):
                    names.add(each.name)
                    pending += each.callees if each.opcode in through else ()
        return names

    @cached_property
    def once_a_run(self) -> set[str]:
        return self._within([self._entry], ["call"])

    def containers(self, timed: set[str]) -> set[str]:
        """Those whose time is that of other events. The CPU compiles a small loop to one kernel, which has none."""
        return {
            name
            for name in timed
            if (each := self.instructions.get(name)) and each.opcode in _CONTROL
            if each.opcode == "conditional" or not timed.isdisjoint(self._within(each.callees, _CONTROL))
        }

    def op_of(self, op: str, kernel: str) -> str:
        """A CUDA graph's kernels all name the graph. A fusion's is named for it, unless equal fusions share it."""
        if op in self.instructions and self.instructions[op].opcode != "call":
            return op
        return self._by_kernel.get(kernel.removesuffix(".kd"), op)

    @cached_property
    def _by_kernel(self) -> dict[str, str]:
        fusions = {name: each.about.twin for name, each in self.instructions.items() if each.opcode == "fusion"}
        shared = {one for name, twin in fusions.items() if twin not in ("", name) for one in (name, twin)}
        return {re.sub(r"\W", "_", name): name for name in fusions.keys() - shared}


def _timing(tracks: Tracks, outline: _ModuleSkeleton, device: Device) -> Timing:
    if device.platform == "gpu":
        tracks = {track: _with_own_ops(spans, outline) for track, spans in tracks.items()}
    timed = {span[2] for spans in tracks.values() for span in spans} - {""}
    # A GPU's events are kernels, which never hold one another.
    leaves = timed if device.platform == "gpu" else timed - outline.containers(timed)
    placed = leaves & outline.instructions.keys() if outline.instructions else leaves
    picoseconds, counts, busy = dict.fromkeys(timed | {""}, 0), Counter[str](), 0
    walls: dict[object, list[tuple[int, int]]] = defaultdict(list)
    for track, spans in tracks.items():
        spans.sort()
        for run in [spans] if track.run is not None else _runs_in(spans, outline.once_a_run):
            reached = last = first = run[0][0]
            for start, end, op, _ in run:
                picoseconds[op] += end - start
                if end > last:
                    last = end
                if end > reached and op in placed:
                    busy += end - (start if start > reached else reached)
                    reached = end
            walls[track.device].append((first, last - first))
        counts.update(_executions(spans, device.platform, is_one_run=track.run is not None))
    in_order = zip_longest(*([wall for _, wall in sorted(each)] for each in walls.values()))
    together = [[wall for wall in run if wall is not None] for run in in_order]
    return Timing(
        {op: OpTime(picoseconds[op] * _PICOSECOND, counts[op]) for op in sorted(placed)},
        tuple(sum(each) / len(each) * _PICOSECOND for each in together),
        device,
        len(walls),
        sum(map(len, walls.values())),
        busy * _PICOSECOND,
        {op: picoseconds[op] * _PICOSECOND for op in sorted(leaves - placed)},
    )


def _with_own_ops(spans: list[Span], outline: _ModuleSkeleton) -> list[Span]:
    ops = {key: outline.op_of(*key) for key in set(map(_op_and_kernel, spans))}
    if all(op == key[0] for key, op in ops.items()):
        return spans
    return [(start, end, ops[op, kernel], kernel) for start, end, op, kernel in spans]


def _runs_in(spans: list[Span], once_a_run: set[str]) -> list[list[Span]]:
    """A GPU marks no runs. One begins when the first kernel comes again, other than by a loop or within an op."""
    keys = list(map(_op_and_kernel, spans))
    outside = {key: number for key, number in Counter(keys).items() if key[0] in once_a_run}
    if not outside:
        return [spans]
    first, runs = keys[0], min(outside.values())
    if runs > 1 and runs + 1 in outside.values():
        # The profile may have begun within a run, and the longest pause is likeliest to lie between two.
        first = keys[max(range(1, len(spans)), key=lambda each: spans[each][0] - spans[each - 1][1])]
    if first in outside:
        starts = [position for position, key in enumerate(keys) if key == first][:: outside[first] // runs]
    else:
        marks = [(position, key == first) for position, key in enumerate(keys) if key == first or key in outside]
        starts = [position for (_, was_first), (position, is_first) in pairwise(marks) if is_first and not was_first]
    return [spans[start:end] for start, end in pairwise(sorted({0, *starts, len(spans)}))]


def _executions(spans: list[Span], platform: str, is_one_run: bool) -> dict[str, int]:
    """An op can be several events: a GPU's kernels, or the copies that the CPU makes before it sorts in place."""
    if platform == "gpu":
        counts: dict[str, int] = {}
        for (op, _), number in Counter(map(_op_and_kernel, spans)).items():
            counts[op] = min(number, counts.get(op, number))
        return counts
    ops = [span[2] for span in spans]
    if platform == "cpu" and is_one_run:
        ops = [op for op, before in zip(ops, ["", *ops], strict=False) if op != before]
    return Counter(ops)
