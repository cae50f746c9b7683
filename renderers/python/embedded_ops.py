"""Keep an op that has no source form as the bytes of `jax.export`."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax

from graphtool.errors import shorten
from graphtool.renderers.python.definitions import Definitions, encoded
from graphtool.renderers.python.literals import NoSourceError, call
from graphtool.renderers.python.naming import identifier
from graphtool.renderers.python.steps import Step, as_function, type_of
from graphtool.stages import PLATFORMS


def embedded(step: Step, definitions: Definitions) -> str:
    """The name of a function from the step's operands to its results."""
    name, alone = identifier(step.op), as_function(step)

    def op(*operands: Any) -> Any:
        results = alone(*operands)
        return results[0] if len(results) == 1 else results

    # As portable and as differentiable as the op allows. What is left out fails loudly when it is used.
    for order, platforms in [(order, each) for order in (1, 0) for each in (PLATFORMS, (definitions.platform,))]:
        try:
            with _without_locations():
                exported = jax.export.export(jax.jit(op), platforms=platforms)(*map(type_of, step.operands))
                data = exported.serialize(vjp_order=order)
            break
        except Exception as error:  # a primitive's own rules raise what they like
            reason = shorten(str(error).partition("\n")[0], 160)
    else:
        raise NoSourceError(f"{step.op}, which jax.export refuses ({reason}),")
    derivatives = "has a first derivative in reverse mode only" if order else "has no derivative"
    definitions.note(
        f"{name} has no source form, so it is embedded through jax.export, which needs the flatbuffers package. "
        f"It runs on {', '.join(platforms)}, {derivatives}, and cannot be mapped by jax.vmap."
    )
    return definitions.define(f"exported_{name}", call("_exported", encoded(data)))


@contextlib.contextmanager
def _without_locations() -> Iterator[None]:
    """They hold paths, and would make the bytes depend on the folder."""
    setting = "jax_traceback_in_locations_limit"
    before = jax.config.values[setting]
    jax.config.update(setting, 0)
    try:
        yield
    finally:
        jax.config.update(setting, before)
