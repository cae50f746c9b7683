"""Write a program's steps as the statements of one function.

a = mul -2.0 x; b = exp a; c = add 1.0 b    becomes    decay = jnp.exp(-2.0 * x), and 1.0 + decay where c is used
"""

import collections
import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

from graphtool.errors import GraphtoolError
from graphtool.renderers.python.definitions import Definitions
from graphtool.renderers.python.embedded_ops import embedded
from graphtool.renderers.python.form_search import number_text
from graphtool.renderers.python.layout import comment, indented, statement, tidy
from graphtool.renderers.python.literals import NoSourceError, call, packed, tuple_of
from graphtool.renderers.python.naming import LocalNames, identifier, noun_for, scope_of
from graphtool.renderers.python.settings import managers_of
from graphtool.renderers.python.steps import Constant, Step, steps_of

PythonOperand = str | Constant
Writer = Callable[["Block", Step, list[PythonOperand], Sequence[str]], Sequence[PythonOperand]]
"""Writes a step that is more than an expression, given its operands and the user's names for its results."""

_LONGEST_NESTED = 48


class _Line(NamedTuple):
    targets: str
    expression: str
    start: int
    end: int


class Block:
    def __init__(self, definitions: Definitions, writers: Mapping[str, Writer]) -> None:
        self.definitions = definitions
        self.lines: list[str] = []
        self._writers = writers
        self._names = LocalNames()
        self._depth = 1
        self._scope = self._written_scope = ""
        self._last_assignment: _Line | None = None
        self._last_with: tuple[str, int] | None = None
        """Its opening line, and where it ends."""

    def nested(self, sees_variables: bool = True) -> Self:
        """For a function that is defined in this one."""
        block = self.separate()
        block._names, block._depth = LocalNames(self._names.taken if sees_variables else ()), self._depth + 1
        return block

    def separate(self) -> Self:
        return type(self)(self.definitions, self._writers)

    def name(self, stem: str) -> str:
        return self.reserve(self._names.fresh(identifier(stem), self.definitions.globals.taken))

    def reserve(self, name: str) -> str:
        self._names.taken.add(name)
        self.definitions.locals.add(name)
        return name

    def text(self, operand: PythonOperand, is_bare: bool = False) -> str:
        if isinstance(operand, str):
            return operand
        return number_text(operand, is_bare) or self.definitions.constant(operand)

    def texts(self, operands: Sequence[PythonOperand]) -> list[str]:
        return [self.text(each) for each in operands]

    def end_paragraph(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def _mark_scope(self) -> None:
        if self._scope != self._written_scope:
            self.end_paragraph()
            if self._scope:
                self.lines.append(comment(self._scope))
            self._written_scope = self._scope

    def add(self, expression: str, opening: str = "") -> None:
        self._mark_scope()
        start = len(self.lines)
        self.lines += statement(opening, expression, self._depth)
        self._last_assignment = _Line(opening.removesuffix(" = "), expression, start, len(self.lines))

    def assign(self, stems: Sequence[str], expression: str, pattern: Callable[[list[str]], str] = packed) -> list[str]:
        names = [self.name(stem) if stem != "_" else stem for stem in stems]
        targets = pattern(names)
        is_bracketed = targets.startswith("(") and not targets.endswith(",)")
        self.add(expression, f"{targets[1:-1] if is_bracketed else targets} = " if names else "")
        return names

    def unpack(self, stem: str, stems: Sequence[str]) -> tuple[str, list[str]]:
        """A parameter that holds `packed` values, and the name of each."""
        parameter = self.name(stems[0] if len(stems) == 1 else stem)
        return parameter, [parameter] if len(stems) == 1 else self.assign(stems, parameter) if stems else []

    def as_function(self, name: str, parameters: Sequence[str], result: str) -> list[str]:
        last = self._last_assignment
        if last and last.targets and last.end == len(self.lines) and result in (last.targets, f"({last.targets})"):
            del self.lines[last.start :]
            result = last.expression
        self.add(result, "return ")
        return [f"def {name}({', '.join(parameters)}):", *indented(self.lines)]

    def define(self, name: str, body: Self, parameters: Sequence[str], result: str) -> str:
        self.end_paragraph()
        self.lines += [*body.as_function(name, parameters, result), ""]
        return name

    def result_of(self, program: Any, arguments: Sequence[PythonOperand]) -> str:
        return packed(self.texts(self.run(program, arguments)))

    def run(self, program: Any, arguments: Sequence[PythonOperand], names_outputs: bool = False) -> list[PythonOperand]:
        """An output is an expression to be used once, unless `names_outputs`."""
        inputs, steps, outputs = steps_of(program)
        values: dict[Any, PythonOperand] = dict(zip(inputs, arguments, strict=True))
        uses = collections.Counter(outputs * (2 if names_outputs else 1))
        for step in steps:
            # A nested function would compute an expression at each of its calls, and a `with` under its own settings.
            needs_names = step.op in self._writers or managers_of(step.equation)[0]
            uses.update(step.operands * (2 if needs_names else 1))
        for step, variables in zip(steps, self.definitions.origins.variables(steps), strict=True):
            operands = [values.get(each, each) for each in step.operands]
            self._scope = scope_of(step)
            try:
                with self._under_settings(step):
                    results = self._step(step, operands, variables, [uses[each] for each in step.results])
            except NoSourceError as error:
                problem = f"{error} has no Python form{self.definitions.origins.users_line([step.equation])}"
                raise GraphtoolError(problem, "Export a function without it, or use another format.") from None
            values.update(zip(step.results, results, strict=True))
        return [values.get(each, each) for each in outputs]

    @contextlib.contextmanager
    def _under_settings(self, step: Step) -> Iterator[None]:
        """Steps in a row that have the same settings share one `with`."""
        managers, left_out = managers_of(step.equation)
        for name in left_out:
            self.definitions.note(f"JAX has no public way to set {name}, so that setting is left out.")
        if not managers:
            yield
            return
        self._mark_scope()
        opening, start = f"with {', '.join(managers)}:", len(self.lines)
        is_open = self._last_with == (opening, start)
        self._depth += 1
        yield
        self._depth -= 1
        if any(self.lines[start:]):
            body = indented(self.lines[start:])
            self.lines[start:] = body if is_open else [opening, *body]
            self._last_with, self._last_assignment = (opening, len(self.lines)), None

    def _step(
        self, step: Step, operands: list[PythonOperand], variables: Sequence[str], uses: list[int]
    ) -> Sequence[PythonOperand]:
        if step.op not in self._writers:
            return self._expression(step, operands, variables, uses)
        stems = variables or [""] * len(uses)
        stems = [stem if count else "_" for stem, count in zip(stems, uses, strict=True)]
        return self._writers[step.op](self, step, operands, stems)

    def _expression(
        self, step: Step, operands: list[PythonOperand], variables: Sequence[str], uses: list[int]
    ) -> list[str]:
        if form := self.definitions.chooser.form_of(step):
            # The form was tried with an array for a parameter, even if a number has since been passed for it.
            are_bare = [form.has_bare_numbers and isinstance(each, Constant) for each in step.operands]
            text = form.write(step, [f"({self.text(*each)})" for each in zip(operands, are_bare, strict=True)])
            order, is_sequence = form.order, form.is_sequence
        else:
            text = call(embedded(step, self.definitions), *self.texts(operands))
            order, is_sequence = list(range(len(uses))), len(uses) != 1
        can_nest = uses == [1] and not (
            is_sequence or variables or step.equation.effects or managers_of(step.equation)[0]
        )
        if can_nest and len(text := tidy(text)) <= _LONGEST_NESTED:
            return [text]
        stems = variables or [noun_for(step.op)] * len(uses)
        stems = [stem if uses[index] else "_" for stem, index in zip(stems, order, strict=True)]
        names = self.assign(stems, text, tuple_of if is_sequence else packed)
        if is_sequence:
            self._last_assignment = None  # it may be a list, which is not the tuple that a function returns
        return [names[order.index(index)] for index in range(len(uses))]
