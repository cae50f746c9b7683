"""Rewrite `if`, `while` and `for` as calls that take their blocks as functions.

    for value in values:           def loop_body(value):
        if value % 2:                  nonlocal total
            continue                   def if_false():
        total += value                     nonlocal total
                                           total += value
                                       ag.if_(value % 2, None, if_false)
                                   ag.for_(values, loop_body)

A function cannot jump out of its caller. So what follows a jump moves into the other branch where it can, and
otherwise the jump sets a flag, and what follows is the branch for when the flag is not set.
"""

import ast
import copy
from collections.abc import Container
from typing import NamedTuple

from graphtool.control_flow.rewriting import flow, names
from graphtool.control_flow.rewriting.expressions import Expressions
from graphtool.control_flow.rewriting.flow import BREAK, CONTINUE, NEXT, RETURN, Needs, Statements, endings
from graphtool.control_flow.rewriting.names import Names
from graphtool.control_flow.rewriting.scopes import Scopes
from graphtool.control_flow.rewriting.syntax import Builder, any_of, assign, lambda_, load, placed

_SEE_LOCALS = ("locals", "vars", "eval", "exec", "dir")


def obstacle(function: ast.FunctionDef | ast.Lambda) -> str:
    """Why its blocks cannot become functions, if that is so."""
    for node in names.in_scope([function.body] if isinstance(function, ast.Lambda) else function.body):
        match node:
            case ast.Yield() | ast.YieldFrom():
                return "it is a generator"
            case ast.Call(func=ast.Name(id=name)) if name in _SEE_LOCALS and (name[0] == "e" or not node.args):
                return f"it calls {name}()"
            case ast.Try() | ast.TryStar() if endings(node.finalbody) != {NEXT}:
                return "it jumps out of a finally block"
    return ""


def rewritten(
    function: ast.FunctionDef | ast.Lambda, build: Builder, shadowed: Container[str]
) -> ast.FunctionDef | ast.Lambda:
    if isinstance(function, ast.Lambda):
        return Expressions(function, build, shadowed, lambda each: each).rewrite(function)
    return _Function(function, build, shadowed).rewritten()


class _BlockContext(NamedTuple):
    """Where a block stands."""

    needs: Needs
    flags: dict[str, str]
    """The variable that each kind of jump sets."""
    is_last: bool = False
    """Nothing in the function follows, so the block's own `return` is the function's."""
    is_followed: bool = False
    """Something follows in the innermost loop, which a `continue` must skip."""

    def before(self, rest: Statements) -> "_BlockContext":
        return _BlockContext(self.needs.then(rest), self.flags, False, self.is_followed or bool(rest))


class _Branch(NamedTuple):
    body: list[ast.stmt]
    needed_before: Names
    needed_after: Names


class _Function:
    def __init__(self, function: ast.FunctionDef, build: Builder, shadowed: Container[str]) -> None:
        self._function, self._build, self._scopes = function, build, Scopes(function)
        self._result = build.name("result")
        self._expressions = Expressions(
            function,
            build,
            shadowed,
            lambda each: each if obstacle(each) else _Function(each, build, shadowed).rewritten(),
        )

    def rewritten(self) -> ast.FunctionDef:
        function = copy.copy(self._function)
        needs = Needs(always=names.captured(function.body) | self._scopes.outer)
        body = self._block(function.body, _BlockContext(needs, {RETURN: self._build.name("returned")}, is_last=True))
        function.body = self._scopes.whole(body, flow.needed_before(function.body, needs))
        return placed(function, function)

    def _block(self, block: Statements, place: _BlockContext) -> list[ast.stmt]:
        done: list[ast.stmt] = []
        for position, statement in enumerate(block):
            rest, ways = block[position + 1 :], endings([statement])
            if ways == {NEXT}:
                done += [placed(each, statement) for each in self._statement(statement, place.before(rest))]
            else:
                return done + [
                    placed(each, statement) for each in self._jumping(statement, rest if NEXT in ways else [], place)
                ]
        return done

    def _jumping(self, statement: ast.stmt, rest: Statements, place: _BlockContext) -> list[ast.stmt]:
        """A statement that may jump, and all that follows it."""
        if isinstance(statement, ast.If) and rest:
            for taken, other in (("body", "orelse"), ("orelse", "body")):
                if rest and NEXT not in endings(getattr(statement, taken)):
                    statement = copy.copy(statement)
                    setattr(statement, other, [*getattr(statement, other), *rest])
                    rest = []
        can_return = not isinstance(statement, (ast.For, ast.While)) and not (
            isinstance(statement, flow.TRIES) and statement.orelse
        )
        if not rest and (can_return or not place.is_last):
            return self._statement(statement, place)
        ways = endings([statement])
        if not place.is_last:
            return [*self._statement(statement, place.before(rest)), *self._unless(ways - {NEXT}, rest, place)]
        returned, before = place.flags[RETURN], place.before(rest)
        done = [*assign([returned], False), *self._build.unused([self._result])]
        done += self._statement(statement, before._replace(needs=before.needs.also(returned, self._result)))
        if NEXT not in ways:
            return [*done, ast.Return(load(self._result))]
        early = _Branch([ast.Return(load(self._result))], Names(), place.needs.always)
        return done + self._choose(load(returned), early, self._branch(rest, place), is_result=True)

    def _unless(self, jumps: set[str], rest: Statements, place: _BlockContext) -> list[ast.stmt]:
        """`rest`, for when none of the jumps was taken."""
        flags = [place.flags[jump] for jump in sorted(jumps)]
        return self._guarded(flags, place.needs.after(jumps), rest, place)

    def _guarded(
        self, flags: list[str], needed_if_skipped: Names, rest: Statements, place: _BlockContext
    ) -> list[ast.stmt]:
        if not rest or not flags:
            return self._block(rest, place)
        branch = self._branch(rest, place)
        # Here the flags are known not to be set, so a loop that looks at one need not be traced for it.
        branch.body[:0] = assign(self._scopes.assigned(branch.body).intersection(flags), False)
        return self._choose(any_of(flags), _Branch([], needed_if_skipped, needed_if_skipped), branch)

    def _statement(self, statement: ast.stmt, place: _BlockContext) -> list[ast.stmt]:
        rewrite = self._expressions.rewrite
        match statement:
            case ast.If():
                branches = [self._branch(each, place) for each in (statement.body, statement.orelse)]
                return self._choose(self._expressions.test(statement.test), *branches, is_result=place.is_last)
            case ast.For() | ast.While():
                return self._loop(statement, place)
            case ast.Return() if not place.is_last:
                value = rewrite(statement.value) if statement.value else ast.Constant(None)
                return [*assign([self._result], value), *assign([place.flags[RETURN]], True)]
            case ast.Break():
                return assign([place.flags[BREAK]], True)
            case ast.Continue():
                return assign([place.flags[CONTINUE]], True) if place.is_followed else []
            case ast.With():
                inner = place._replace(needs=flow.inside_guarded(statement, place.needs))
                return [ast.With([rewrite(each) for each in statement.items], self._body(statement.body, inner))]
            case ast.Try() | ast.TryStar():
                return [self._try(statement, place)]
            case ast.Match():
                cases = [
                    ast.match_case(each.pattern, each.guard and rewrite(each.guard), self._body(each.body, place))
                    for each in statement.cases
                ]
                return [ast.Match(self._expressions.known(rewrite(statement.subject)), cases)]
            case ast.Global() | ast.Nonlocal() | ast.AnnAssign(value=None):
                return []
            case ast.AnnAssign(value=ast.expr() as value):
                # A nonlocal cannot be annotated, and Python does not evaluate a local's annotation.
                return [ast.Assign([rewrite(statement.target)], rewrite(value))]
        return [rewrite(statement)]

    def _body(self, block: Statements, place: _BlockContext) -> list[ast.stmt]:
        return self._block(block, place) or [ast.Pass()]

    def _branch(self, block: Statements, place: _BlockContext) -> _Branch:
        return _Branch(
            self._block(block, place), flow.needed_before(block, place.needs), place.needs.after(endings(block))
        )

    def _choose(self, test: ast.expr, *branches: _Branch, is_result: bool = False) -> list[ast.stmt]:
        assigned = [self._scopes.assigned(each.body) for each in branches]
        kept = Names().union(*(own & each.needed_after for own, each in zip(assigned, branches, strict=True)))
        scratch = Names().union(*(own & each.needed_before for own, each in zip(assigned, branches, strict=True)))
        scratch = scratch.difference(*(each.needed_after for each in branches))
        done: list[ast.stmt] = []
        functions: list[ast.expr] = []
        for name, own, branch in zip(map(self._build.name, ("if_true", "if_false")), assigned, branches, strict=True):
            # After a jump a variable may be of no more use, and then need not agree with the other branch.
            spare = (kept | (own & branch.needed_before)) - branch.needed_after - scratch
            if body := branch.body + ([] if is_result else self._build.unused(spare)):
                done.append(self._scopes.block(name, body, branch.needed_before | branch.needed_after | kept))
            functions.append(load(name) if body else ast.Constant(None))
        if not isinstance(functions[1], ast.Name):
            del functions[1]
        listed = ast.Constant(" ".join(sorted(scratch))) if scratch else None
        call = self._build.call("if_", test, *functions, scratch=listed)
        return [*done, ast.Return(call) if is_result else ast.Expr(call)]

    def _loop(self, loop: ast.For | ast.While, place: _BlockContext) -> list[ast.stmt]:
        build, jumps = self._build, endings(loop.body) - {NEXT}
        flags = place.flags | {
            jump: build.flag(word) for jump, word in ((BREAK, "broke"), (CONTINUE, "skipped")) if jump in jumps
        }
        stops = [flags[jump] for jump in sorted(jumps - {CONTINUE})]
        needs = flow.inside_loop(loop, place.needs)
        body = self._block(loop.body, _BlockContext(needs.also(*(flags[jump] for jump in jumps)), flags))
        body[:0] = assign(self._scopes.assigned(body).intersection(flags[jump] for jump in jumps), False)
        shared = needs.after({NEXT, *jumps}).union(stops)
        until = lambda_(any_of(stops)) if stops else None
        done = assign([flags[BREAK]] if BREAK in jumps else [], False)
        name = build.name("loop_body")
        if isinstance(loop, ast.For):
            is_own = isinstance(loop.target, ast.Name) and loop.target.id not in shared
            item = ast.unparse(loop.target) if is_own else build.name("item")
            body[:0] = [] if is_own else [ast.Assign([self._expressions.rewrite(loop.target)], load(item))]
            done.append(self._scopes.block(name, body, shared, item))
            spare = (self._scopes.assigned(body) & shared) - needs.after(jumps - {CONTINUE}) - set(stops)
            listed = ast.Constant(" ".join(sorted(spare))) if stops and spare else None
            call = build.call("for_", self._expressions.iterable(loop.iter), load(name), until=until, scratch=listed)
        else:
            test: list[ast.stmt] = [ast.Return(self._expressions.test(loop.test))]
            done.append(self._scopes.block(build.name("loop_test"), test, shared))
            done.append(self._scopes.block(name, body, shared))
            call = build.call("while_", load(build.name("loop_test")), load(name), until=until)
        # What only a `break` hands on has no value yet, and needs none.
        done += build.unused((self._scopes.assigned(body) & shared) - needs.after({NEXT}) - set(stops))
        skipped = place.needs.after({NEXT if jump == BREAK else jump for jump in jumps - {CONTINUE}})
        return [*done, ast.Expr(call), *self._guarded(stops, skipped, loop.orelse, place)]

    def _try(self, statement: ast.Try | ast.TryStar, place: _BlockContext) -> ast.stmt:
        inner = place._replace(needs=flow.inside_guarded(statement, place.needs))
        jumps = endings(statement.body) - {NEXT}
        body = self._body(statement.body, inner.before(statement.orelse) if statement.orelse else inner)
        handlers = []
        for handler in statement.handlers:
            # A `finally` or an `__exit__` that raises calls off a jump that was under way.
            called_off = assign(
                self._scopes.assigned(body).intersection(place.flags[jump] for jump in jumps if not place.is_last),
                False,
            )
            handled = [ast.Expr(self._build.call("caught")), *called_off, *self._block(handler.body, inner)]
            handlers.append(ast.copy_location(ast.ExceptHandler(handler.type, handler.name, handled), handler))
        after = place.needs.also(*place.needs.after(endings([statement])))
        final = self._body(statement.finalbody, _BlockContext(after, place.flags)) if statement.finalbody else []
        return type(statement)(body, handlers, self._unless(jumps, statement.orelse, inner), final)
