import re
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax

from graphtool.control_flow import faults
from graphtool.control_flow.functions import autograph
from graphtool.errors import GraphtoolError
from graphtool.exporters.export import Staged
from graphtool.exporters.jax import export as through_jax
from graphtool.exporters.jax.arguments import abstract_arguments
from graphtool.exporters.jax.inputs import evaluate_inputs
from graphtool.exporters.jax.numpy_code.agreement import require_agreement
from graphtool.exporters.jax.numpy_code.proxy import on_jax
from graphtool.exporters.options import StageOptions
from graphtool.usercode.failures import users_line_of
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions

_NARROWED = "Explicitly requested dtype"
_ASSIGNING = "Add --autograph, which converts x[i] = v, or build a new array with np.where, np.stack or np.concatenate."
_HINTS = {
    "JAX arrays are immutable": ("an item of a traced array is assigned to", _ASSIGNING),
    "setting an array element": ("a traced value is assigned into a NumPy array", _ASSIGNING),
    "boolean indices must be concrete": (
        "a boolean mask that is traced gives an array of unknown size",
        "Keep the size, with np.where(mask, x, 0) or a reduction's where=mask.",
    ),
    "__array__() was called": (
        "a traced value reaches real NumPy, by item assignment, an index, an array's method or another library",
        "Pass it to a function of np, such as np.take, np.dot or np.stack. --autograph converts x[i] = v.",
    ),
    "out argument": ("JAX has no out= argument", "Assign the result instead."),
    "'out' argument": ("JAX has no out= argument", "Assign the result instead."),
}


def export_target(
    function: Callable[..., Any], name: str, inputs: Any, options: TraceOptions, stage: StageOptions, frames: FrameMaker
) -> Staged:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", _NARROWED)
            return _checked_export(function, name, inputs, options, stage, frames)
    except UserWarning as warning:
        if not re.match(_NARROWED, str(warning)):
            raise
    print("Note: the code asks for a 64-bit type, so it is traced with x64 on.", file=sys.stderr)
    with jax.enable_x64(True):
        return _checked_export(function, name, inputs, options, stage, frames)


def _checked_export(
    function: Callable[..., Any], name: str, inputs: Any, options: TraceOptions, stage: StageOptions, frames: FrameMaker
) -> Staged:
    converted = on_jax(function, frames)
    try:
        export = through_jax.export_target(converted, name, inputs, replace(options, framework="numpy"), stage, frames)
    except (TypeError, ValueError, IndexError, NotImplementedError) as error:
        for words, (problem, hint) in _HINTS.items():
            if words in str(error):
                raise GraphtoolError(problem + users_line_of(error, frames), hint) from error
        raise
    positional, named = evaluate_inputs(inputs, options.inputs) if options.inputs else ([], [])
    arguments = abstract_arguments(function, name, positional, named, options)
    with jax.default_device(jax.devices("cpu")[0]), faults.checking(will_run=False):
        require_agreement(function, autograph(converted, frames) if options.autograph else converted, arguments)
    return export
