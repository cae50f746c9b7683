"""Each stage's own text, with constants whole and none of this machine's folders."""

import re
from typing import Any

import jax
import numpy as np
from jax.extend import core

from graphtool.exporters.jax.parameters import scrubbed
from graphtool.exporters.jax.values import array_text, read_aval, to_numpy
from graphtool.ir.dialects.concealing import with_jaxprs_callbacks_concealed
from graphtool.usercode.frames import FrameMaker

_QUOTED_PATH = re.compile(r'(?:(?<=loc\(")|(?<=\d ")|(?<=source_file="))(?:/|[A-Za-z]:\\)[^"\n]+(?=")')


def jaxpr_text(closed: Any) -> str:
    """JAX prints no closed-over array, so they follow the program, in the order of their first use."""
    arrays: dict[int, tuple[Any, Any]] = {}
    pending, seen = [closed], set()
    while pending:
        program = pending.pop()
        jaxpr = getattr(program, "jaxpr", program)
        if id(jaxpr) in seen:
            continue
        seen.add(id(jaxpr))
        held = list(zip(jaxpr.constvars, getattr(program, "consts", ()), strict=False))
        used = [*(variable for equation in jaxpr.eqns for variable in equation.invars), *jaxpr.outvars]
        held += [(each, each.val) for each in used if isinstance(each, core.Literal) and np.ndim(each.val)]
        arrays |= {id(value): (each.aval, value) for each, value in held if not isinstance(value, jax.Ref)}
        for equation in reversed(jaxpr.eqns):
            values = [
                item for each in equation.params.values() for item in (each if isinstance(each, tuple) else [each])
            ]
            pending += [value for value in reversed(values) if isinstance(value, (core.Jaxpr, core.ClosedJaxpr))]
    lines = [with_jaxprs_callbacks_concealed(scrubbed(closed.pretty_print(use_color=False)))]
    for number, (aval, value) in enumerate(arrays.values()):
        lines.append(f"# constant {number}: {read_aval(aval)[0]} = {array_text(to_numpy(value), whole=True)}")
    return "\n".join(lines) + "\n"


def with_portable_paths(text: str, frames: FrameMaker) -> str:
    return _QUOTED_PATH.sub(lambda path: frames.portable(path[0]), text).rstrip("\n") + "\n"
