"""What lowering forgets of a traced program, as attributes for the lowered module."""

from typing import Any

from graphtool.exporters import constants
from graphtool.exporters.jax.exact import ExactWriter, exact_attribute
from graphtool.exporters.jax.fingerprints import fingerprints
from graphtool.exporters.jax.parameters import ParameterWriter, callbacks_in, sequence
from graphtool.ir import Module
from graphtool.ir.dialects.annotations import CALLBACK_CODE, TRACED_CALLS
from graphtool.ir.dialects.attributes import HOST_CALLBACKS
from graphtool.ir.dialects.concealing import text_digest
from graphtool.support.isolation import no_collection
from graphtool.usercode.frames import FrameMaker


def module_table(traced: Module) -> list[tuple[str, str]]:
    from graphtool.analyses.cost.traced_calls import record_of

    with no_collection():
        record = record_of(traced)
    return [(TRACED_CALLS, record)] if record else []


def host_callbacks(program: Any, frames: FrameMaker) -> list[tuple[str, str]]:
    if not (callbacks := callbacks_in(program)):
        return []
    text = sequence([ParameterWriter().write(each, "") for _, each in callbacks])
    exact = sequence([ExactWriter(equation).write(_with_statics(equation, each), "") for equation, each in callbacks])
    attributes = [(HOST_CALLBACKS, constants.abridged(text)), *exact_attribute(HOST_CALLBACKS, exact, text)]
    if code := [found for equation, _ in callbacks for _, found in fingerprints(equation, frames.is_users)]:
        attributes.append((CALLBACK_CODE, text_digest(" ".join(code))))
    return attributes


def _with_statics(equation: Any, callback: Any) -> Any:
    """What a print is given that is no array goes to the host with its format string."""
    statics = equation.params.get("static_args")
    return (callback, statics) if statics else callback
