"""Write timings as tables with remarks, or as JSON."""

import itertools
import json
import textwrap
from collections.abc import Container, Iterator, Sequence
from typing import Any

from rich.cells import cell_len
from rich.text import Text

from graphtool.ir.syntax import printable
from graphtool.renderers.columns import GAP, padded
from graphtool.renderers.painting import painted
from graphtool.run.bench.results import BenchReport, Row, Series
from graphtool.support.units import seconds_text

_Cell = tuple[str, str]
"""Text, and its style."""

_MAX_REMARKS = 10
_ONLY_DISPATCH = "*"


def target_labels(report: BenchReport) -> dict[str, str]:
    """Without the module, where that leaves them distinct."""
    short = {row.series.target: printable(row.series.target.rpartition(":")[2]) for row in report.rows}
    return short if len(set(short.values())) == len(short) else {name: printable(name) for name in short}


def series_labels(report: BenchReport) -> dict[Series, str]:
    targets = target_labels(report)
    return {
        each: f"{targets[each.target]} {each.engine}" if len(targets) > 1 else each.engine for each in report.curves()
    }


def timings_json(report: BenchReport) -> str:
    floors = [floor._asdict() | {"call_s": timing.median} for floor, timing in report.floors.items()]
    crossings = [
        each._asdict() | {"faster_below": each.faster_below._asdict(), "faster_above": each.faster_above._asdict()}
        for each in report.crossings()
    ]
    document = {
        "schema": 1,
        "rows": [_json_row(row, report) for row in report.rows],
        "dispatch_floor_s": report.dispatch_floor,
        "floors": floors,
        "agreements": [each._asdict() for each in report.agreements],
        "sweep": report.sweep and report.sweep._asdict(),
        "crossings": crossings,
    }
    return json.dumps(document | vars(report.machine), indent=1) + "\n"


def _json_row(row: Row, report: BenchReport) -> dict[str, Any]:
    ran = not row.error
    return {
        **row.series._asdict(),
        "size": row.size,
        **{key: getattr(row.setup, key) for key in ("trace_s", "compile_s", "transfer_s", "first_call_s")},
        "call_s": row.timing.median if ran else None,
        "quartiles_s": row.timing.quartiles if ran else None,
        "rounds": len(row.timing.samples),
        "calls": row.timing.calls,
        "floor_s": row.floor.median if ran else None,
        "only_dispatch": ran and row.is_only_dispatch,
        "within_noise_of": [each.series._asdict() for each in report.near(row)] if ran else [],
        "matches": row.matches,
        "types": row.types,
        "notes": row.notes,
        "error": row.error or None,
    }


def timings_text(report: BenchReport, width: int = 100, colour: bool = False) -> str:
    writer = _TimingsWriter(report, width)
    blocks = [writer.table(), writer.summary(), writer.remarks(), writer.method()]
    lines = [line for block in map(list, blocks) if block for line in [Text(), *block]][1:]
    return painted(lines, colour)


def _table(rows: Sequence[Sequence[_Cell]], to_right: Container[int]) -> list[Text]:
    texts = padded([[text for text, _ in row] for row in rows], to_right)
    return [
        Text.assemble(*((text + GAP, style) for text, (_, style) in zip(line, row, strict=True)))
        for line, row in zip(texts, rows, strict=True)
    ]


class _TimingsWriter:
    def __init__(self, report: BenchReport, width: int) -> None:
        self._report, self._width = report, width
        self._labels = series_labels(report)

    def _wrapped(self, text: str, style: str = "", indent: str = "") -> Iterator[Text]:
        for line in text.splitlines():
            pieces = textwrap.wrap(
                printable(line),
                self._width,
                initial_indent=indent,
                subsequent_indent=indent + "  ",
                break_on_hyphens=False,
            )
            yield from (Text(piece, style) for piece in pieces)

    def _at(self, size: int | None) -> str:
        return f" at {self._report.sweep.name}={size:,}" if self._report.sweep else ""

    def table(self) -> Iterator[Text]:
        heads = ("  engine", "trace", "compile", "transfer", "call ", "spread", "values", "result")
        rows = self._report.rows
        header, *lines = _table([[(each, "dim") for each in heads], *map(self._cells, rows)], to_right=range(1, 6))
        yield header
        said: set[tuple[Series, str]] = set()
        groups = itertools.groupby(zip(rows, lines, strict=True), lambda each: (each[0].series.target, each[0].size))
        for (target, size), members in groups:
            yield Text.assemble((printable(target), "bold"), (self._at(size), "cyan"))
            for row, line in members:
                if row.error:
                    first, *rest = self._wrapped(row.error, "yellow", " " * line.cell_len)
                    yield from (line.append(first.plain.lstrip(), "yellow"), *rest)
                else:
                    yield line
                for note in (each for each in row.notes if (row.series, each) not in said):
                    said.add((row.series, note))
                    yield from self._wrapped(note, "red" if note.startswith("differs") else "dim", "    ")

    def _cells(self, row: Row) -> list[_Cell]:
        name, setup = (f"  {row.series.engine}", ""), row.setup
        if row.error:
            return [name]
        steps = [(seconds_text(each), "") for each in (setup.trace_s, setup.compile_s, setup.transfer_s)]
        low, high = row.timing.quartiles
        spread = f"±{(high - low) / 2 / row.timing.median:.0%}" if len(row.timing.samples) > 1 else "1 call"
        peers = [
            each for each in self._report.timed if (each.series.target, each.size) == (row.series.target, row.size)
        ]
        values = ("same", "green") if row.matches else ("DIFFER", "bold red")
        if row is peers[0] and (len(peers) == 1 or not all(each.matches for each in peers)):
            values = ("-", "")
        return [name, *steps, self._call(row), (spread, ""), values, (_types(row.types), "cyan")]

    def _call(self, row: Row) -> _Cell:
        rivals = [each.timing.median for each in self._report.timed if each.size == row.size]
        style = "bold green" if len(rivals) > 1 and row.timing.median == min(rivals) else "bold"
        return seconds_text(row.timing.median) + (_ONLY_DISPATCH if row.is_only_dispatch else " "), style

    def summary(self) -> Iterator[Text]:
        sweep, curves = self._report.sweep, self._report.curves()
        if not sweep or len(sweep.sizes) < 2:
            return
        each_block = max((self._width - max(map(cell_len, self._labels.values()))) // 12, 1)
        for start in range(0, len(sweep.sizes), each_block):
            sizes = sweep.sizes[start : start + each_block]
            rows = [[(f"call at {sweep.name} =", "dim"), *((f"{size:,} ", "cyan") for size in sizes)]]
            for series, curve in curves.items():
                cells = [self._call(curve[size]) if size in curve else ("- ", "") for size in sizes]
                rows.append([(self._labels[series], ""), *cells])
            yield from [*_table(rows, to_right=range(1, len(sizes) + 1)), Text()]
        crossings = [
            f"{self._labels[each.faster_above]} overtakes {self._labels[each.faster_below]} between "
            f"{sweep.name}={each.between[0]:,} and {each.between[1]:,}, near {each.near:,}."
            for each in self._report.crossings()
        ]
        yield from self._listed(crossings or ["No two engines cross by more than the noise at these sizes."])

    def _listed(self, remarks: Sequence[str]) -> Iterator[Text]:
        yield from self._wrapped("\n".join(remarks[:_MAX_REMARKS]))
        if len(remarks) > _MAX_REMARKS:
            yield from self._wrapped(f"… and {len(remarks) - _MAX_REMARKS} more, which --format json has.")

    def remarks(self) -> Iterator[Text]:
        report, labels, targets = self._report, self._labels, target_labels(self._report)
        if any(row.is_only_dispatch for row in report.timed):
            yield from self._wrapped(
                f"{_ONLY_DISPATCH} Only dispatch: under twice the engine's floor, so it says little of the function."
            )
        ties = [(self._at(tie[0].size), ", ".join(labels[row.series] for row in tie)) for tie in report.ties()]
        yield from self._listed([f"Within noise of each other{at}: {names}." for at, names in ties])
        differing = {(each.target, each.other) for each in report.agreements if not each.matches}
        groups: dict[tuple[str, bool], list[str]] = {}
        for pair in dict.fromkeys((each.target, each.other) for each in report.agreements):
            groups.setdefault((pair[1], pair in differing), []).append(targets[pair[0]])
        for (other, differs), names in groups.items():
            verdict = "Other values than" if differs else "The same values as"
            yield from self._wrapped(f"{verdict} {targets[other]}: {', '.join(names)}.", "yellow" if differs else "")

    def method(self) -> Iterator[Text]:
        machine = self._report.machine
        floors = ", ".join(
            f"{floor.engine}{' async' if floor.is_async else ''} {seconds_text(timing.median)}".replace(" ", "\xa0")
            for floor, timing in sorted(self._report.floors.items())
        )
        for line in textwrap.wrap(
            f"Dispatch floor: {floors}.", self._width, subsequent_indent="  ", break_on_hyphens=False
        ):
            yield Text(line.replace("\xa0", " "), "dim")
        dispatch = {
            True: "CPU async dispatch is on. Short JAX calls may rank differently with --sync-dispatch.\n",
            False: "CPU async dispatch is off.\n",
            None: "",
        }[machine.async_dispatch]
        versions = ", ".join(f"{name} {version}" for name, version in machine.versions.items())
        spread = "A call is a median, and its spread is half the interquartile range."
        yield from self._wrapped(f"{dispatch}{spread}\nOn {machine.device}, with {versions}.", "dim")


def _types(types: Sequence[str]) -> str:
    if len(whole := ", ".join(types)) <= 16:
        return whole or "none"
    elements = ", ".join(dict.fromkeys(each.partition("[")[0] for each in types))
    return f"{elements} ×{len(types)}" if len(types) > 1 else elements
