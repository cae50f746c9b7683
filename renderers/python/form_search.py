"""Choose how to write an op: the first form that, traced in turn, gives back that very op.

So `a / b` is never written for a division of integers, and a function that changes between releases of JAX costs
only readability.
"""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import jax

from graphtool.renderers.python.forms import lax_forms, numpy_forms, primitive_forms
from graphtool.renderers.python.literals import NAMESPACE, NoSourceError, dtype_text, numbers
from graphtool.renderers.python.settings import as_written
from graphtool.renderers.python.steps import Constant, Step, operation, program_of, steps_of, type_of

_Forms = Callable[[Step, Sequence[str]], Iterator[str]]
# Each with whether its numbers are written bare, as in `x + 1.0`.
_FAMILIES: list[tuple[_Forms, bool]] = [
    (numpy_forms, True),
    (numpy_forms, False),
    (lax_forms, False),
    (primitive_forms, False),
]


class Form(NamedTuple):
    family: _Forms
    position: int
    has_bare_numbers: bool
    order: list[int]
    """Which of the step's results the expression gives, in its order."""
    is_sequence: bool

    def write(self, step: Step, operands: Sequence[str]) -> str:
        return next(itertools.islice(self.family(step, operands), self.position, None))


def number_text(value: Any, is_bare: bool) -> str | None:
    """None for anything but a scalar constant that has an exact decimal form."""
    text = numbers(value.value) if isinstance(value, Constant) and value.is_number else None
    return text and (f"({text})" if is_bare else f"{dtype_text(value.aval.dtype)}({text})")


class Chooser:
    def __init__(self) -> None:
        self._chosen: dict[Hashable, Form | None] = {}

    def form_of(self, step: Step) -> Form | None:
        key = operation(step), tuple(number_text(each, True) for each in step.operands)
        if key not in self._chosen:
            with warnings.catch_warnings(action="ignore"), as_written(step.equation):
                self._chosen[key] = next(_faithful_forms(step), None)
        return self._chosen[key]


def _faithful_forms(step: Step) -> Iterator[Form]:
    tried = set()
    for family, is_bare in _FAMILIES:
        operands = [number_text(each, is_bare) or f"operand_{i}" for i, each in enumerate(step.operands)]
        with contextlib.suppress(NoSourceError):
            for position, text in enumerate(family(step, operands)):
                if text not in tried and (results := _results_of(text, operands, step)):
                    yield Form(family, position, is_bare, *results)
                tried.add(text)


def _results_of(text: str, operands: Sequence[str], step: Step) -> tuple[list[int], bool] | None:
    """None unless the text does just what the step does."""
    variables = {name: type_of(each) for name, each in zip(operands, step.operands, strict=True) if name.isidentifier()}
    made = []

    def evaluate(*values: Any) -> Any:
        made.append(eval(text, NAMESPACE | dict(zip(variables, values, strict=True))))
        return made[0]

    try:
        inputs, steps, outputs = steps_of(program_of(evaluate, *variables.values()))
    except Exception:  # a wrong guess can fail in any way
        return None
    if len(steps) != 1 or operation(steps[0]) != operation(step) or any(each.aval.weak_type for each in outputs):
        return None
    passed = dict(zip(variables, inputs, strict=True))
    wanted = [passed.get(name) or each.identity for name, each in zip(operands, step.operands, strict=True)]
    got = [each.identity if isinstance(each, Constant) else each for each in steps[0].operands]
    if got != wanted or set(outputs) != set(steps[0].results):
        return None
    return [steps[0].results.index(each) for each in outputs], not isinstance(made[0], jax.Array)
