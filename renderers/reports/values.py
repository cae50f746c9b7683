"""Write what `values` found, as text or as JSON."""

import json
import math
import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from rich.text import Text

from graphtool.analyses.values import range_text
from graphtool.errors import count, shorten
from graphtool.ir import Frame
from graphtool.ir.report import F16_MAX, Range
from graphtool.ir.syntax import printable
from graphtool.renderers.columns import GAP, padded
from graphtool.renderers.painting import painted
from graphtool.renderers.reports.sections import line_json
from graphtool.renderers.source_lines import source_line
from graphtool.run.values.report import (
    AS_CALLED,
    COMPILED,
    CONSTANT,
    INPUT,
    JITTED,
    NAN,
    OP_BY_OP,
    Comparison,
    Culprit,
    Difference,
    Occurrence,
    ValuesRun,
)

_MAX_ORIGINS, _MAX_LINES, _MAX_NAMES = 6, 60, 3
_LABEL = 10
_WITHOUT_AN_OP = {
    OP_BY_OP: "They agree at every op that they share, and part after the last",
    AS_CALLED: "They agree op by op, but not when each is called as it is: XLA rewrites and fuses what is jitted",
    JITTED: "They agree op by op, but not when both are under jax.jit, where XLA rewrites and fuses ops",
}


def values_json(run: ValuesRun) -> str:
    report = {
        "schema": 1,
        "origins": list(map(_origin_json, run.origins)),
        "lines": [line_json(line) | _range_json(found) for line, found in run.lines.items()],
        "results": [{"name": name, **_range_json(found)} for name, found in run.results.items()],
        "seeded": run.seeded,
        "notes": run.notes,
    }
    if run.comparison:
        report["against"] = _comparison_json(run.comparison)
    return json.dumps(report, indent=1, allow_nan=False) + "\n"


def _number_json(number: float | complex) -> float | str:
    """JSON has no NaN, no infinity and no complex number."""
    return number if isinstance(number, float | int) and math.isfinite(number) else str(number)


def _range_json(found: Range) -> dict[str, Any]:
    low, high = (found.low, found.high) if found.has_numbers else (None, None)
    return {"min": low, "max": high, "nan": found.nan, "inf": found.inf, "overflows_f16": found.magnitude > F16_MAX}


def _spot_json(spot: Occurrence) -> dict[str, Any]:
    details = {key: getattr(spot, key) for key in ("type", "module", "routine", "phase", "trips")}
    return {"op": spot.op, **line_json(spot.line), **details, "device": dict(spot.device)}


def _origin_json(origin: Culprit) -> dict[str, Any]:
    operands = [
        _range_json(each) if isinstance(each, Range) else None if each is None else _number_json(each)
        for each in origin.operands
    ]
    return {
        "kind": origin.kind,
        **_spot_json(origin.spot),
        "result": origin.results[0],
        "results": origin.results,
        "input": origin.input or None,
        "operands": operands,
        **{key: getattr(origin, key) for key in ("element", "elements", "made_from", "remedy", "decided")},
        "decides": origin.decides and _spot_json(origin.decides),
        "primitive": origin.primitive or None,
    }


def _difference_json(found: Difference) -> dict[str, Any]:
    return {
        "error": _number_json(found.error),
        "element": found.element,
        "values": list(map(_number_json, found.values)),
    }


def _comparison_json(comparison: Comparison) -> dict[str, Any]:
    first = None
    if parting := comparison.parting:
        ours, theirs = parting.spots
        first = _spot_json(ours or theirs or Occurrence("")) | {"other": theirs and _spot_json(theirs)}
        first |= _difference_json(parting.difference) if parting.difference else {}
        first["is_trip_exact"] = parting.is_trip_exact
    results = [{"name": name, **_difference_json(found)} for name, found in comparison.results.items()]
    return {
        "target": comparison.other,
        "tolerance": comparison.tolerance,
        "results": results,
        "parting": first,
        "way": comparison.way,
    }


def values_text(run: ValuesRun, folder: str = ".", width: int = 100, colour: bool = False) -> str:
    """The table comes first, so that the verdict is what stays on the screen."""
    writer = _ValuesWriter(folder, width)
    rows = [*writer.table(run)]
    for origin in run.origins[:_MAX_ORIGINS]:
        rows += [*writer.origin(origin, run.origins), Text()]
    if len(run.origins) > _MAX_ORIGINS:
        rows += [Text(f"And {count(len(run.origins) - _MAX_ORIGINS, 'more origin')}, which -f json lists."), Text()]
    if run.comparison and run.comparison.results:
        rows += [*writer.parting(run.comparison), Text()]
    notes = list(run.notes)
    if run.seeded:
        given = "1 input was only a shape" if run.seeded == 1 else f"{run.seeded:,} inputs were only shapes"
        notes.append(f"{given}, and got seeded values: floats from 0 to 1, integers from 1 to 7.")
    for text, style in [*((each, "") for each in notes), *((each, "bold") for each in _verdicts(run))]:
        rows += (Text(line, style) for line in textwrap.wrap(printable(text), width))
    return painted(rows, colour)


def _verdicts(run: ValuesRun) -> Iterator[str]:
    spoilt = {name for origin in run.origins for name in origin.results if name not in origin.decided}
    decided = {name for origin in run.origins for name in origin.decided} - spoilt
    results, origins = count(len(run.results), "result"), count(len(run.origins), "origin")
    if spoilt:
        others = f" What is not finite decides {len(decided):,} more." if decided else ""
        yield f"Not finite: {len(spoilt):,} of {results}, from {origins}.{others}"
    elif decided:
        what = "a NaN" if any(origin.kind == NAN for origin in run.origins) else "an infinity"
        yield f"Finite, but decided by {what}: {len(decided):,} of {results}, from {origins}."
    elif masked := sum(not found.is_finite for found in run.lines.values()):
        yield f"Every result is finite. What is not, on {count(masked, 'line')}, reaches none of them."
    else:
        yield "Every result is finite."
    if comparison := run.comparison:
        limit = f"the tolerance is {_share(comparison.tolerance)}"
        if comparison.results:
            yield f"Different in {comparison.other}: {len(comparison.results):,} of {results}; {limit}."
        else:
            yield f"{comparison.other} agrees: its results differ by at most {_share(comparison.largest)}, and {limit}."


def _share(error: float) -> str:
    return f"{100 * error:.3g}%"


def _number(number: float | complex) -> str:
    return f"{number:.6g}"


def _listed(names: Sequence[str]) -> str:
    more = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (f" and {more:,} more" if more > 0 else "")


def _named(spot: Occurrence) -> str:
    return f"{spot.op} at {spot.line}" if spot.line else spot.op


def _difference(found: Difference) -> str:
    if not found.values:
        return "some elements differ, but none of those that were kept"
    where = f" at {list(found.element)}" if found.element else ""
    size = f"{_share(found.error)} apart; " if math.isfinite(found.error) else ""
    return f"{size}{_number(found.values[0])} against {_number(found.values[1])}{where}"


class _ValuesWriter:
    def __init__(self, folder: str, width: int) -> None:
        self._folder, self._width = folder, width

    def table(self, run: ValuesRun) -> Iterator[Text]:
        starts = {origin.spot.line for origin in run.origins}

        def urgency(line: Frame) -> tuple[bool, bool, float]:
            return line in starts, not run.lines[line].is_finite, run.lines[line].magnitude

        shown = set(sorted(run.lines, key=urgency, reverse=True)[:_MAX_LINES])
        lines = [line for line in run.lines if line in shown]
        table = [["line", "min", "max", "NaN", "inf", ""]]
        for line in lines:
            found = run.lines[line]
            ends = [f"{each + 0:.3g}" if found.has_numbers else "" for each in (found.low, found.high)]
            counts = [f"{each:,}" if each else "" for each in (found.nan, found.inf)]
            name = printable(f"{line.file.rpartition('/')[2]}:{line.line}")
            table.append([name, *ends, *counts, "> f16" if found.magnitude > F16_MAX else ""])
        kept = [column for column in range(len(table[0])) if column < 3 or any(row[column] for row in table[1:])]
        heading, *rows = map(GAP.join, padded([[row[column] for column in kept] for row in table], range(1, 5)))
        if rows:
            yield Text(heading, "bold")
        for line, row in zip(lines, rows, strict=True):
            code = shorten(source_line(line, self._folder), max(self._width - len(row) - len(GAP), 20))
            yield Text.assemble((row, "bold red" if line in starts else ""), GAP, (code, "dim"))
        if len(run.lines) > len(lines):
            yield Text(f"and {count(len(run.lines) - len(lines), 'more line')}, which -f json lists")
        if rows:
            yield Text()

    def _fact(self, label: str, text: str, style: str = "") -> Iterator[Text]:
        lines = textwrap.wrap(printable(text), self._width - _LABEL - 2, break_on_hyphens=False)
        for number, line in enumerate(lines):
            yield Text.assemble((f"  {'' if number else label:<{_LABEL}}", "dim"), (line, style))

    def _spot(self, spot: Occurrence, by: str = "") -> Iterator[Text]:
        yield from self._fact("code", source_line(spot.line, self._folder) if spot.line else "")
        library = f"{spot.routine or spot.library.function} at {spot.library}" if spot.library else spot.routine
        yield from self._fact("within", "" if library == spot.op else library)
        yield from self._fact("module", spot.module)
        trips = ", then ".join(f"{trip:,}" for trip in spot.trips)
        device = ", ".join(f"{axis}={index}" for axis, index in spot.device)
        when = [spot.phase, trips and f"{by}trip {trips}", device and f"device {device}"]
        yield from self._fact("when", ", ".join(filter(None, when)))

    def origin(self, origin: Culprit, origins: Sequence[Culprit]) -> Iterator[Text]:
        spot, what = origin.spot, "NaN" if origin.kind == NAN else _number(origin.value or math.inf)
        headings = {
            INPUT: f"{what} came in with the input {origin.input}",
            CONSTANT: f"{what} from a {_named(spot)}",
            COMPILED: f"{what} only under jax.jit"
            + (f", from {_named(spot._replace(op=origin.primitive))}" if origin.primitive else ""),
        }
        yield Text(printable(headings.get(spot.op, f"{what} from {_named(spot)}")), "bold red")
        yield from self._spot(spot)
        if origin.element:
            array = "" if spot.op in (INPUT, CONSTANT) else f" of {spot.type}"
            others = f", and {origin.elements - 1:,} more" if origin.elements > 1 else ""
            yield from self._fact("element", f"{list(origin.element)}{array}{others}")
        operands = [
            f"[{range_text(each)}]" if isinstance(each, Range) else "…" if each is None else _number(each)
            for each in origin.operands
        ]
        if operands:
            yield from self._fact(
                "operands", f"{spot.op}({', '.join(operands)}) → {spot.type.partition('[')[0]} {what}"
            )
        sources = [origins[each] for each in origin.made_from]
        named = [f"the input {each.input}" if each.input else _named(each.spot) for each in sources]
        yield from self._fact("made from", f"the infinity from {_listed(named)}" if named else "")
        reached = [name for name in origin.results if name not in origin.decided]
        yield from self._fact("reaches", _listed(reached) + ("" if origin.is_direct else ", as a NaN"))
        by = f", through {_named(origin.decides)}" if origin.decides else ""
        yield from self._fact("decides", _listed(origin.decided) + by)
        yield from self._fact("remedy", origin.remedy, "cyan")

    def parting(self, comparison: Comparison) -> Iterator[Text]:
        if parting := comparison.parting:
            ours, theirs = parting.spots
            spot = ours or theirs or Occurrence("")
            only = "" if ours and theirs else f", in {'the target' if ours else comparison.other}"
            heading = "They first part at" if parting.is_trip_exact else "They part in a long loop, as first seen at"
            yield Text(printable(f"{heading} {_named(spot)}{only}"), "bold red")
            yield from self._spot(spot, "" if parting.is_trip_exact else "by ")
            if ours and theirs:
                yield from self._fact("other", _named(theirs) if theirs.line != ours.line else "")
                yield from self._fact("types", f"{ours.type} against {theirs.type}" if ours.type != theirs.type else "")
            if parting.unmatched:
                yield from self._fact("after", f"{_named(parting.unmatched)}, which only {comparison.other} has")
            found = _difference(parting.difference) if parting.difference else "the target has no such op"
            yield from self._fact("values", found)
        else:
            yield Text(_WITHOUT_AN_OP[comparison.way], "bold red")
        for name, each in list(comparison.results.items())[:_MAX_NAMES]:
            yield from self._fact("reaches", f"{name}: {_difference(each)}")
