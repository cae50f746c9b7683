"""Cut a source file into statements. A compound statement is its header, and statements that share a line are one."""

import ast
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

Definition = ast.FunctionDef | ast.AsyncFunctionDef
_Clause = ast.stmt | ast.ExceptHandler | ast.match_case


@dataclass(eq=False)
class Statement:
    file: "SourceFile"
    line: int
    end_line: int
    functions: tuple[Definition, ...]
    """Those that it lies in, outermost first."""
    clauses: list[_Clause] = field(default_factory=list)

    def parts(self) -> Iterator[ast.AST]:
        """Its expressions, without those of the statements under it."""
        for clause in self.clauses:
            yield from _header(clause)

    @property
    def is_signature(self) -> bool:
        """The header of an outermost function, which ran at import."""
        return not self.functions and len(self.clauses) == 1 and isinstance(self.clauses[0], Definition)

    @cached_property
    def discards_its_value(self) -> bool:
        """Whether it is a bare expression, or sets only variables that its function never reads."""
        clause = self.clauses[-1]
        if not isinstance(clause, (ast.Assign, ast.AnnAssign)) or not self.functions:
            return isinstance(clause, ast.Expr)
        targets = clause.targets if isinstance(clause, ast.Assign) else [clause.target]
        stored = [node for target in targets for node in ast.walk(target) if isinstance(node, ast.expr)]
        names = (node for node in ast.walk(self.functions[0]) if isinstance(node, ast.Name))
        read = {name.id for name in names if isinstance(name.ctx, ast.Load)}
        return all(
            node.id not in read if isinstance(node, ast.Name) else isinstance(node, (ast.Tuple, ast.List, ast.Starred))
            for node in stored
        )


class SourceFile:
    def __init__(self, path: str, name: str) -> None:
        self.name = name
        linecache.checkcache(path)
        self.lines = [line.rstrip("\r\n") for line in linecache.getlines(path)]
        self.statements: list[Statement] = []
        self.names: dict[Definition, str] = {}
        """Each function's, with its class's."""
        self._at: dict[int, Statement] = {}
        try:
            with warnings.catch_warnings(action="ignore"):  # importing it has given them once
                tree = ast.parse("\n".join(self.lines))
        except (SyntaxError, ValueError):  # code that was compiled under the name of a template
            return
        self._add_children(tree, (), "")

    def at(self, line: int) -> Statement | None:
        return self._at.get(line)

    def between(self, line: int, end_line: int) -> list[Statement]:
        return list(dict.fromkeys(filter(None, map(self.at, range(line, end_line + 1)))))

    def _add_children(self, parent: ast.AST, functions: tuple[Definition, ...], prefix: str) -> None:
        for clause in ast.iter_child_nodes(parent):
            if not isinstance(clause, _Clause) or _compiles_to_nothing(clause):
                continue
            self._add(clause, functions)
            if isinstance(clause, Definition):
                self.names[clause] = prefix + clause.name
                self._add_children(clause, (*functions, clause), f"{prefix}{clause.name}.")
            elif isinstance(clause, ast.ClassDef):
                self._add_children(clause, functions, f"{prefix}{clause.name}.")
            else:
                self._add_children(clause, functions, prefix)

    def _add(self, clause: _Clause, functions: tuple[Definition, ...]) -> None:
        line, end_line = first_line(clause), _last_line_of_header(clause)
        statement = self._at.get(line)
        if statement is None:
            statement = Statement(self, line, end_line, functions)
            self.statements.append(statement)
        statement.clauses.append(clause)
        statement.end_line = max(statement.end_line, end_line)
        self._at |= dict.fromkeys(range(line, end_line + 1), statement)


def first_line(clause: _Clause) -> int:
    if isinstance(clause, ast.match_case):
        return clause.pattern.lineno
    return min([clause.lineno, *(decorator.lineno for decorator in getattr(clause, "decorator_list", ()))])


def _header(clause: _Clause) -> Iterator[ast.AST]:
    return (child for child in ast.iter_child_nodes(clause) if not isinstance(child, _Clause))


def _last_line_of_header(clause: _Clause) -> int:
    is_compound = hasattr(clause, "body") or isinstance(clause, ast.Match)
    nodes = [node for part in _header(clause) for node in ast.walk(part)] if is_compound else [clause]
    return max([getattr(clause, "lineno", 0), *(getattr(node, "end_lineno", 0) for node in nodes)])


def _compiles_to_nothing(clause: _Clause) -> bool:
    """Docstrings and declarations neither run nor fail to."""
    if isinstance(clause, ast.Expr):
        return isinstance(clause.value, ast.Constant)
    return isinstance(clause, (ast.Global, ast.Nonlocal)) or (isinstance(clause, ast.AnnAssign) and not clause.value)
