"""Hold what Python did against the graph that came of it."""

from collections import Counter
from collections.abc import Collection, Iterator

from graphtool.ir import Module
from graphtool.ir.dialects.facts import Kind
from graphtool.run.explain import effects, repeats, unused, upcasts
from graphtool.run.explain.advice import advice_for
from graphtool.run.explain.observation import Observation
from graphtool.run.explain.placing import Made, OpsByLine
from graphtool.run.explain.report import Excerpt, Explanation, LineRole, Verdict
from graphtool.run.explain.source import Definition, Statement, first_line

# A long list of ops is cut short, and a matrix product says more than a reshape.
_PROMINENCE: dict[str, int] = {Kind.CONTROL: 0, Kind.CONTRACTION: 0, Kind.LAYOUT: 2, Kind.CONSTANT: 2}


def judge(observation: Observation, module: Module, statics: Collection[str]) -> Explanation:
    placement = OpsByLine(module, observation.files)
    excerpts = tuple(_excerpts(observation, placement))
    advice = advice_for(module)
    findings = [
        *unused.find_unused(observation, placement, advice),
        *effects.find_trace_time_acts(observation, advice),
        *effects.find_large_constants(placement),
        *effects.find_state(placement, advice),
        *repeats.find_unrolled_loops(observation, placement, advice),
        *repeats.find_retraces(observation, placement, statics),
        *upcasts.find_upcasts(placement),
    ]
    lines = ((each.file, each.line + offset) for each in excerpts for offset in range(len(each.source)))
    order = {place: position for position, place in enumerate(lines)}
    return Explanation(excerpts, tuple(sorted(findings, key=lambda each: order.get((each.file, each.line), -1))))


def _excerpts(observation: Observation, placement: OpsByLine) -> Iterator[Excerpt]:
    """In the order in which they were first entered."""
    shown: set[Statement] = set()
    for statement in (*observation.runs, *placement.made):
        if statement in shown:
            continue
        file, outermost = statement.file, (*statement.functions, statement.clauses[0])[0]
        # Otherwise it is a lambda outside any function.
        name, line, end_line = "", statement.line, statement.end_line
        if isinstance(outermost, Definition):
            name, line, end_line = file.names[outermost], first_line(outermost), outermost.end_lineno or end_line
        statements = file.between(line, end_line)
        shown.update(statements)
        judged = [each for each in statements if not each.is_signature or each in placement.made]
        verdicts = tuple(_verdict(each, observation, placement) for each in judged)
        yield Excerpt(file.name, name, line, tuple(file.lines[line - 1 : end_line]), verdicts)


def _verdict(statement: Statement, observation: Observation, placement: OpsByLine) -> Verdict:
    made = placement.made.get(statement)
    if made is None:
        role, made = LineRole.TRACE_TIME if statement in observation.runs else LineRole.NOT_RUN, Made()
    else:
        role = LineRole.DEAD if made.is_dead else LineRole.GRAPH
    is_dead = role is LineRole.DEAD
    own = sorted(made.own, key=lambda op: _PROMINENCE.get(op.kind, 1))
    ops = Counter(op.label for op in own if placement.is_dead(op) == is_dead)
    helper_ops = sum(placement.is_dead(op) == is_dead for op in made.through_helpers)
    printed = "".join(observation.printed.get(statement, ()))
    return Verdict(
        statement.line, statement.end_line, role, dict(ops), helper_ops, printed, effects.effects_of(made.own)
    )
