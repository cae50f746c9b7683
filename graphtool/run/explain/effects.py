"""What happens once while tracing though it looks as if it would on every call, and the state that does."""

from collections.abc import Iterable, Iterator

from graphtool.errors import count
from graphtool.ir import Literal
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import constant_value, telling_attribute
from graphtool.ir.types import size_of
from graphtool.program.flow import Op, Region
from graphtool.run.explain.acts import Deed
from graphtool.run.explain.advice import Advice
from graphtool.run.explain.observation import Observation
from graphtool.run.explain.placing import OpsByLine
from graphtool.run.explain.report import Finding
from graphtool.run.explain.source import Statement

LARGE_ELEMENTS = 100_000
_STATE_VERBS = {"Read": "reads", "Write": "writes", "Accum": "writes"}


def find_trace_time_acts(observation: Observation, advice: Advice) -> Iterator[Finding]:
    for statement in observation.printed:
        message = "This prints only while tracing, when arrays have no values yet. Later calls print nothing."
        yield Finding("trace-time-effect", statement.file.name, statement.line, message, advice.printing)
    for statement, acts in observation.acts.items():
        for deed, (kind, message, remedy) in _deeds(advice).items():
            if subjects := sorted(act.subject for act in acts if act.deed is deed):
                yield Finding(kind, statement.file.name, statement.line, message.format(" and ".join(subjects)), remedy)


def _deeds(advice: Advice) -> dict[Deed, tuple[str, str, str]]:
    return {
        Deed.CLOCK: (
            "baked-value",
            "{} reads the clock only while tracing, so every call sees that same time.",
            "Read the clock outside the function, and pass the time as an argument.",
        ),
        Deed.RANDOM: (
            "baked-value",
            "{} draws only while tracing, so every call gets the same numbers.",
            advice.drawing,
        ),
        Deed.CHANGE: (
            "trace-time-effect",
            "This changes {}, from outside the function, only while tracing. Later calls leave it as it is.",
            advice.changing,
        ),
    }


def find_large_constants(placement: OpsByLine) -> Iterator[Finding]:
    first_readers: dict[Literal, Statement] = {}
    for op in placement.flow.ops:
        literals = [use.value for use in op.uses if isinstance(use.value, Literal)]
        if op.node and (value := constant_value(op.node)):
            literals.append(Literal(op.type, value))
        for literal in literals:
            if size_of(literal.type) >= LARGE_ELEMENTS and placement.chains[op]:
                first_readers.setdefault(literal, placement.chains[op][0])
    for statement in dict.fromkeys(first_readers.values()):
        types = [literal.type for literal, reader in first_readers.items() if reader is statement]
        what = f"An array of {types[0]} is" if len(types) == 1 else f"{count(len(types), 'large array')} are"
        message = f"{what} copied into the graph as a constant, which slows compiling and misses later changes."
        yield Finding("baked-value", statement.file.name, statement.line, message, "Pass it as an argument.")


def find_state(placement: OpsByLine, advice: Advice) -> Iterator[Finding]:
    for statement, made in placement.made.items():
        verbs = {verb for op in made.own if not _is_in_kernel(op.region) for verb in _state_verbs(op)}
        if verbs and not (verbs == {"reads"} and advice.keeps_weights_in_state):
            *others, last = sorted(verbs)
            does = f"{', '.join(others)} and {last}" if others else last
            remedy = "Nothing to mend if that is meant. For a pure function, take the value and return the new one."
            if "creates" in verbs:
                remedy = (
                    f"It starts afresh each time. To keep a value between calls, create the {advice.state} outside."
                )
            message = f"This {does} a {advice.state} on every call."
            yield Finding("state", statement.file.name, statement.line, message, remedy)


def effects_of(ops: Iterable[Op]) -> tuple[str, ...]:
    """Each with what it prints, where the module says."""
    nodes = [(op.label, op.node) for op in ops if op.node and op.node.effects and not _touches_state(op)]
    return tuple(
        dict.fromkeys(
            f'{label} "{telling_attribute(node)}"'.removesuffix(' ""') for label, node in nodes if not node.calls
        )
    )


def _state_verbs(op: Op) -> list[str]:
    if not op.node or op.node.calls:
        return []
    verbs = [_STATE_VERBS[effect] for effect in op.node.effects if effect in _STATE_VERBS]
    if op.type.startswith("Ref") and op.kind != Kind.LAYOUT:
        verbs.append("creates")
    return verbs


def _touches_state(op: Op) -> bool:
    return bool(_state_verbs(op)) or any(source.type.startswith("Ref") for source in op.sources)


def _is_in_kernel(region: Region | None) -> bool:
    """A kernel's refs are only its way to take arguments and return results."""
    while region and region.kind != "side":
        region = region.parent
    return region is not None
