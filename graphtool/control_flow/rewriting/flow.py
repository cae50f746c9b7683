"""How a block can end, and which variables are still needed where."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from graphtool.control_flow.rewriting.names import Names, bound, read

NEXT, BREAK, CONTINUE, RETURN = "next", "break", "continue", "return"
TRIES = (ast.Try, ast.TryStar)
Statements = Sequence[ast.stmt]


def endings(block: Statements) -> set[str]:
    """An exception is no ending here: under a traced condition it is refused, and otherwise it is Python's."""
    found = {NEXT}
    for statement in block:
        if NEXT in found:
            found = (found - {NEXT}) | _endings(statement)
    return found


def _endings(statement: ast.stmt) -> set[str]:
    match statement:
        case ast.Break() | ast.Continue() | ast.Return():
            return {type(statement).__name__.lower()}
        case ast.If():
            return endings(statement.body) | endings(statement.orelse)
        case ast.For() | ast.While():
            inner = endings(statement.body)
            after = set() if _is_endless(statement) else endings(statement.orelse)
            return after | (inner & {RETURN}) | ({NEXT} if BREAK in inner else set())
        case ast.With():
            return endings(statement.body) | {NEXT}
        case ast.Try() | ast.TryStar():
            handled = (endings(handler.body) for handler in statement.handlers)
            return endings([*statement.body, *statement.orelse]).union(*handled)
        case ast.Match():
            return {NEXT}.union(*(endings(case.body) for case in statement.cases))
    return {NEXT}


def _is_endless(loop: ast.For | ast.While) -> bool:
    return isinstance(loop, ast.While) and isinstance(loop.test, ast.Constant) and bool(loop.test.value)


class Needs(NamedTuple):
    """The variables that may be read after each way out of a block."""

    next: Names = Names()
    on_break: Names = Names()
    on_continue: Names = Names()
    always: Names = Names()

    def after(self, ways: set[str]) -> Names:
        by_way = {NEXT: self.next, BREAK: self.on_break, CONTINUE: self.on_continue}
        return self.always.union(*(by_way.get(way, ()) for way in ways))

    def then(self, block: Statements) -> "Needs":
        """For what comes before `block`."""
        return self._replace(next=needed_before(block, self))

    def also(self, *names: str) -> "Needs":
        return self._replace(always=self.always.union(names))


def needed_before(block: Statements, needs: Needs) -> Names:
    for statement in reversed(block):
        needs = needs._replace(next=_needed_before(statement, needs))
    return needs.next | needs.always


def inside_loop(loop: ast.For | ast.While, needs: Needs) -> Needs:
    """`next` is what the head of the loop needs."""
    head = needed_before(loop.orelse, needs) if not _is_endless(loop) else needs.always
    head |= read(loop.test if isinstance(loop, ast.While) else loop.target)
    # One round is enough, since a second finds only what the first did.
    inner = needed_before(loop.body, Needs(head, needs.next, head, needs.always))
    head |= inner - (bound([loop.target]) if isinstance(loop, ast.For) else Names())
    return Needs(head, needs.next, head, needs.always)


def inside_guarded(statement: ast.With | ast.Try | ast.TryStar, needs: Needs) -> Needs:
    """An exception may leave the body anywhere, for a handler or for what follows."""
    if isinstance(statement, ast.With):
        return needs.also(*needs.next)
    needs = needs.also(*needed_before(statement.finalbody, Needs()))
    handled = [read(handler.type) | needed_before(handler.body, needs) for handler in statement.handlers]
    return needs.also(*Names().union(*handled))


def _needed_before(statement: ast.stmt, needs: Needs) -> Names:
    match statement:
        case ast.Break() | ast.Continue() | ast.Return():
            return read(statement) | needs.after(_endings(statement))
        case ast.If():
            return read(statement.test) | needed_before(statement.body, needs) | needed_before(statement.orelse, needs)
        case ast.For():
            return read(statement.iter) | inside_loop(statement, needs).next
        case ast.While():
            return inside_loop(statement, needs).next
        case ast.With():
            return read(*statement.items) | needed_before(statement.body, inside_guarded(statement, needs))
        case ast.Try() | ast.TryStar():
            return needed_before([*statement.body, *statement.orelse], inside_guarded(statement, needs))
        case ast.Match():
            cases = [read(case.pattern, case.guard) | needed_before(case.body, needs) for case in statement.cases]
            return read(statement.subject).union(needs.next, *cases)
    return (needs.next - _surely_bound(statement)) | read(statement)


def _surely_bound(statement: ast.stmt) -> Names:
    if isinstance(statement, ast.AnnAssign) and not statement.value:
        return Names()
    return bound([statement]) - bound(node for node in ast.walk(statement) if isinstance(node, ast.NamedExpr))
