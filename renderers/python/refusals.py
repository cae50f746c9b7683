"""What cannot be written as a module, found before any of it is."""

from collections.abc import Iterator
from typing import Any

import jax
from jax.extend.core import jaxprs_in_params

from graphtool.errors import GraphtoolError
from graphtool.renderers.python.naming import EquationLines

_CALLBACKS = {"pure_callback": "jax.pure_callback", "debug_callback": "jax.debug.callback"}


def equations_in(program: Any) -> Iterator[tuple[Any, ...]]:
    """Each equation, followed by those that hold it."""
    pending, seen = [(getattr(program, "jaxpr", program), ())], set[int]()
    while pending:
        jaxpr, holders = pending.pop()
        for equation in jaxpr.eqns:
            yield (chain := (equation, *holders))
            inner = [each for each in jaxprs_in_params(equation.params) if id(each) not in seen]
            seen.update(map(id, inner))
            pending += [(each, chain) for each in inner]  # type: ignore[misc]


def require_no_callbacks(program: Any, origins: EquationLines) -> None:
    for chain in equations_in(program):
        op, callback = chain[0].primitive.name, chain[0].params.get("callback")
        if callable(callback):
            function = getattr(callback, "callback_func", None)
            called = getattr(getattr(function, "func", function), "__name__", "a Python function")
            raise GraphtoolError(
                f"{_CALLBACKS.get(op, op)} calls {called}, which a module that needs only JAX cannot hold"
                + origins.users_line(chain),
                "Use JAX's own ops or jax.debug.print there, or use another format.",
            )


def require_fixed_sizes(program: Any) -> None:
    for size in (size for aval in program.in_avals for size in aval.shape):
        if jax.export.is_symbolic_dim(size):
            problem = f"the symbolic size {size} has no Python form"
            raise GraphtoolError(problem, "Give it a number, or use --stage stablehlo with another format.")
