"""Which names a piece of syntax reads and binds."""

import ast
from collections.abc import Iterable, Iterator

Names = frozenset[str]
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_SCOPES = (*FUNCTIONS, ast.ClassDef)


def in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all below them, but for the bodies of functions and classes and the targets of comprehensions."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        for field, value in ast.iter_fields(node):
            is_inner = (
                field == "body"
                if isinstance(node, _SCOPES)
                else isinstance(node, ast.comprehension) and field == "target"
            )
            if not is_inner:
                pending += [
                    each for each in (value if isinstance(value, list) else [value]) if isinstance(each, ast.AST)
                ]


def bound(nodes: Iterable[ast.AST]) -> Names:
    names: set[str | None] = set()
    for node in in_scope(nodes):
        match node:
            case ast.Name(ctx=ast.Store() | ast.Del()):
                names.add(node.id)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
            case ast.MatchMapping():
                names.add(node.rest)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
            case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
                names.add(node.name)
    return frozenset(filter(None, names))


def read(*nodes: ast.AST | None) -> Names:
    """It may name too many, and never too few."""
    names: set[str] = set()
    for node in in_scope(filter(None, nodes)):
        match node:
            case ast.Name(ctx=ast.Load() | ast.Del()):
                names.add(node.id)
            case ast.AugAssign(target=ast.Name() as target):
                names.add(target.id)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda() | ast.ClassDef():
                names |= _free(node)
    return frozenset(names)


def captured(body: Iterable[ast.AST]) -> Names:
    """What a closure or a generator may use at any later time."""
    nodes = list(in_scope(body))
    lazy = [read(node) for node in nodes if isinstance(node, ast.GeneratorExp)]
    return Names().union(*lazy, *(_free(node) for node in nodes if isinstance(node, _SCOPES)))


def declared(body: Iterable[ast.AST], kind: type[ast.Global] | type[ast.Nonlocal]) -> Names:
    return Names(name for node in in_scope(body) if isinstance(node, kind) for name in node.names)


def parameters(arguments: ast.arguments) -> list[str]:
    every = (*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs, arguments.kwarg)
    return [each.arg for each in every if each]


def _free(scope: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef) -> Names:
    body: list[ast.AST] = [scope.body] if isinstance(scope, ast.Lambda) else list(scope.body)
    own = Names() if isinstance(scope, ast.ClassDef) else bound(body) | set(parameters(scope.args))
    return (read(*body) - own) | declared(body, ast.Nonlocal)
