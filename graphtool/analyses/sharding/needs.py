"""Find the op that forces a collective.

XLA often gives a gather the line of the op that made the array, and not of the one that needs it whole:

    softmax at model.py:6 → all-gather at model.py:6 → top_k at model.py:7    is needed by line 7
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

from graphtool.analyses.provenance import input_gathered_by
from graphtool.ir import Frame, Node
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import facts_named, facts_of, only_rearranges, primitive_of
from graphtool.ir.placement import Constraint
from graphtool.program.flow import Op, Wire, behind
from graphtool.program.invocations import Instance
from graphtool.program.sites import has_line

_MAX_STEPS = 24
_REARRANGING = ("reshape", "slice", "concatenate", "pad")
_ASKS_FOR_A_SHARDING = ("sharding_constraint", "reshard", "device_put")

Users = Mapping[Op, Sequence[Op]]


def _is_asked_for(node: Node) -> bool:
    """Whether the record is of a collective or a sharding that the user wrote."""
    primitive = primitive_of(node)
    return primitive in _ASKS_FOR_A_SHARDING or facts_named(primitive).kind == Kind.COLLECTIVE


def forcing_line(
    recorded: Instance | None, op: Op, element: int | None, users: Users, constraints: Sequence[Constraint]
) -> Frame | None:
    """Of a collective that moves an array. `recorded` has its record, or that of one element of a merged one.

    `constraints` are those that could ask for this move.
    """
    if recorded and not has_line(recorded.node):
        recorded = None
    if recorded and _is_asked_for(recorded.node):
        return recorded.site.file_line
    passed: list[Op] = []

    def ends_the_search(reader: Op) -> bool:
        if not _can_force(reader):
            passed.append(reader)
        return _can_force(reader)

    reader = first_reader(op, element, users, ends_the_search)
    maker = maker_before(op, element or 0, _computes)
    if recorded and _has_the_record_of_its_cause(op, recorded.node, maker, reader):
        return recorded.site.file_line
    # An op that XLA left with no record may have been given its reader's line.
    own = [each.instance for each in passed if each.node and primitive_of(each.node)]
    made_at: set[object] = {line[:2] for each in (recorded, maker, *own) if each and (line := each.site.line)}
    made_at.add(input_gathered_by(op.instance, element or 0))
    asked = {Frame(*each.line) for each in constraints if each.of_operand in made_at}
    if not asked:
        return reader and reader.site.file_line
    # An op such as a sort may move an array again that a constraint has left where it was.
    is_in_doubt = reader and _is_compound(reader.node) and facts_of(op.instance.node).name != "all_gather"
    return asked.pop() if len(asked) == 1 and not is_in_doubt else None


def _has_the_record_of_its_cause(op: Op, recorded: Node, maker: Instance | None, reader: Instance | None) -> bool:
    """XLA gives what it adds for an op that op's record. What it adds between two ops gets the first one's."""
    primitive = facts_named(primitive_of(recorded))
    if primitive.kind == Kind.ELEMENTWISE or (primitive.kind == Kind.LAYOUT and primitive.name != "reshape"):
        return False
    if maker and _have_one_record(maker.node, recorded):
        return False
    # A reshape or a slice that made the array may have left no op to compare with.
    is_gather = facts_of(op.instance.node).name == "all_gather"
    return not (is_gather and primitive.name in _REARRANGING and reader and _is_compound(reader.node))


def _is_compound(node: Node) -> bool:
    return facts_of(node).kind != Kind.ELEMENTWISE


def maker_before(op: Op, position: int, is_wanted: Callable[[Op], bool] = lambda op: True) -> Instance | None:
    """The nearest such op with a line that made this operand."""
    for _ in range(_MAX_STEPS):
        if position >= len(op.uses) or not isinstance(wire := behind(op.uses[position].value), Wire):
            break
        op = wire.source
        # What a loop stacks was made by the op whose result it writes.
        position = 1 if op.node and facts_of(op.node).has(Trait.UPDATES) else 0
        if not position and tells(op) and is_wanted(op):
            return op.instance
        if not position and _computes(op):
            break
    return None


def first_reader(op: Op, element: int | None, users: Users, is_wanted: Callable[[Op], bool]) -> Instance | None:
    """The nearest such op that reads the result, or that element of it. An op of unknown origin ends a search."""
    pending = [(op, element)]
    for source, element in pending:
        for user, further in _readers(source, element, users):
            if further is None and is_wanted(user):
                return user.instance
            is_unknown = _computes(user) and not tells(user)
            if len(pending) < _MAX_STEPS and not is_unknown and not _is_another_collective(user):
                pending.append((user, further))
    return None


def _readers(source: Op, element: int | None, users: Users) -> Iterator[tuple[Op, int | None]]:
    """Each with the element that is still to be followed, where it takes the whole tuple."""
    for user in users[source]:
        wires = [use.value for use in user.uses if isinstance(use.value, Wire) and use.value.source is source]
        if element is not None and not all(each.result for each in wires):
            yield user, element
        elif element is None or any(each.result[-1] == element for each in wires):
            yield user, None


def tells(op: Op) -> bool:
    """A copy or a constant may have been given the line of the collective that reads it."""
    return op.node is not None and op.kind not in (Kind.LAYOUT, Kind.CONSTANT, Kind.COLLECTIVE) and has_line(op.node)


def _computes(op: Op) -> bool:
    return op.node is not None and not only_rearranges(op.node) and op.kind not in (Kind.CONSTANT, Kind.COLLECTIVE)


def _is_another_collective(op: Op) -> bool:
    return op.kind == Kind.COLLECTIVE and not facts_of(op.instance.node).has(Trait.ASYNC_END)


def _can_force(op: Op) -> bool:
    """An elementwise op of one array can be split in any way."""
    if not (tells(op) and _computes(op)):
        return False
    return op.kind != Kind.ELEMENTWISE or len({each for each in op.sources if not _is_constant(each)}) > 1


def _is_constant(op: Op) -> bool:
    return op.kind == Kind.CONSTANT or (
        op.kind == Kind.LAYOUT and all(each.kind == Kind.CONSTANT for each in op.sources)
    )


def _have_one_record(one: Node, other: Node) -> bool:
    return primitive_of(one) == primitive_of(other) and one.origin.source[:1] == other.origin.source[:1]
