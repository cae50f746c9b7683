"""Hold a module to the limits that its configuration sets."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from graphtool.errors import count, shorten
from graphtool.ir import Frame, Literal, Module, Node
from graphtool.ir.dialects.ops import label_of, short_name
from graphtool.support.units import bytes_text, flops_text

if TYPE_CHECKING:
    from graphtool.analyses.stats import Stats

_MAX_NAMED = 5

LineOrScope = Frame | str
"""A line, or where there is none, an op or an input."""


class Budget(NamedTuple):
    max_ops: int | None = None
    max_flops: int | None = None
    max_peak_bytes: int | None = None
    max_collective_bytes: int | None = None
    forbid: tuple[str, ...] = ()


class Breach(NamedTuple):
    problem: str
    costliest: list[tuple[LineOrScope, str]]


def breaches(module: Module, budget: Budget) -> Iterator[Breach]:
    # Every command reads a `Budget`, and few hold a module to one.
    from graphtool.analyses.stats import Stats

    stats = Stats(module)
    if budget.max_ops is not None and (ops := stats.ops.total()) > budget.max_ops:
        amounts = ((_place(node), times) for node, times in stats.program.written)
        yield _breach(f"max-ops is {budget.max_ops:,}, and there are {ops:,}", amounts, lambda each: count(each, "op"))
    if budget.max_flops is not None:
        yield from _flops(stats, budget.max_flops)
    if budget.max_peak_bytes is not None:
        yield from _peak(stats, budget.max_peak_bytes)
    if budget.max_collective_bytes is not None:
        yield from _collectives(stats, budget.max_collective_bytes)
    for pattern in budget.forbid:
        yield from _forbidden(stats, pattern)


def _flops(stats: Stats, limit: int) -> Iterator[Breach]:
    total = stats.total
    if total.flops > limit:
        amounts = (
            (site.file_line or node.op, stats.costs.of_run(usage, node).flops * times)
            for usage, node, site, times in stats.costs.runs
        )
        yield _breach(f"max-flops is {limit:,}, and the graph takes {total.flops:,}", amounts, flops_text)
    elif total.unknown:
        unknown = ((run.site.file_line or label_of(run.node), 1) for run, _ in stats.unknown)
        problem = f"max-flops cannot be checked, because the cost of {', '.join(sorted(total.unknown))} is unknown"
        yield _breach(problem, unknown, lambda _: "unknown")


def _peak(stats: Stats, limit: int) -> Iterator[Breach]:
    from graphtool.analyses.memory.occupancy import Occupancy

    if not (peak := stats.memory.peak):
        yield Breach("max-peak-bytes cannot be checked, because a size is unknown", [])
    elif peak.is_a_bound and peak.bytes - peak.unknown_bytes <= limit < peak.bytes:
        reason = f"XLA has yet to choose how {bytes_text(peak.unknown_bytes)} is sharded"
        yield Breach(f'max-peak-bytes cannot be checked, because {reason}; set stage = "optimized"', [])
    elif peak.bytes > limit:
        amounts = (
            (each.site.file_line or "/".join(each.site.scope) or f"the {each.kind}", each.bytes)
            for each in Occupancy(stats.program).live
        )
        source = "XLA needs" if peak.is_compilers else f"the estimate is{' up to' if peak.is_a_bound else ''}"
        yield _breach(f"max-peak-bytes is {limit:,}, and {source} {peak.bytes:,}", amounts, bytes_text)


def _collectives(stats: Stats, limit: int) -> Iterator[Breach]:
    from graphtool.ir.dialects.partitioning import NOT_PARTITIONED, may_gain_collectives

    if stats.collective_bytes > limit:
        costliest: list[tuple[LineOrScope, str]] = []
        for each in sorted(stats.collectives, key=lambda each: -each.bytes * each.times)[:_MAX_NAMED]:
            what = f"{short_name(each.op)} of {shorten(each.type, 36)}" + (
                f" ×{each.times:,}" if each.times > 1 else ""
            )
            costliest.append((each.site.file_line or each.name, f"{bytes_text(each.bytes * each.times)}, {what}"))
        problem = f"max-collective-bytes is {limit:,}, and the collectives give {stats.collective_bytes:,}"
        yield Breach(problem, costliest)
    elif uncounted := stats.uncounted_collectives:
        reasons = dict.fromkeys(
            (run.site.file_line or stats.name_of(run.node), f"{short_name(run.node.op)}: {reason}")
            for run, reason in uncounted
        )
        problem = "max-collective-bytes cannot be checked, because not every collective can be counted"
        yield Breach(problem, list(reasons)[:_MAX_NAMED])
    elif may_gain_collectives(stats.module):
        yield Breach(f"max-collective-bytes cannot be checked: {NOT_PARTITIONED}", [])


def _forbidden(stats: Stats, pattern: str) -> Iterator[Breach]:
    from graphtool.rules.forbidding import Forbidden

    forbidden, main = Forbidden(pattern, stats.module), stats.module.main
    found: list[tuple[LineOrScope, int]] = [
        (f"input {each.name}", 1) for each in main.parameters if forbidden.has_type([each.type])
    ]
    found += [("a result", 1) for each in main.outputs if isinstance(each, Literal) and forbidden.has_type([each.type])]
    for node, times in stats.program.written:
        types = [each.type for each in node.results]
        types += [each.type for each in node.operands if isinstance(each, Literal)]
        if forbidden.is_op(node) or forbidden.has_type(types):
            found.append((_place(node), times))
    if found:
        yield _breach(f"forbid has {pattern}, and the graph uses it", found, lambda each: count(each, "use"))
    elif reason := forbidden.why_unchecked():
        yield Breach(f"forbid has {pattern}, which cannot be checked: {reason}", [])


def _place(node: Node) -> LineOrScope:
    return Frame(*node.origin.source[0][:2]) if node.origin.source else node.op


def _breach(problem: str, amounts: Iterable[tuple[LineOrScope, int]], text: Callable[[int], str]) -> Breach:
    sums: Counter[LineOrScope] = Counter()
    for place, amount in amounts:
        sums[place] += amount
    return Breach(problem, [(place, text(amount)) for place, amount in sums.most_common(_MAX_NAMED) if amount])
