"""Run `values` in the test's own process, and hold it against `jax.jit` and against comments in the program."""

import functools
import inspect
import re

import jax
import numpy as np
import pytest

from graphtool.exporters.jax.configuration import configured
from graphtool.exporters.jax.traced_call import trace_call
from graphtool.exporters.jax.values import to_numpy
from graphtool.run.values.session import ValuesSession
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions


def session_of(function, *arguments, **options):
    return ValuesSession(trace_call(function, "f", arguments, (), TraceOptions(**options), FrameMaker()))


def checked_run(function, *arguments):
    """Its results must be those of `jax.jit`."""
    session = session_of(function, *arguments)
    run = session.run()
    expected = jax.tree.leaves(jax.jit(function)(*arguments))
    for ours, theirs in zip(session.results.values(), expected, strict=True):
        assert (ours.array.shape, ours.array.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(to_numpy(ours.array) + 0.0, to_numpy(theirs) + 0.0, rtol=2e-4, atol=1e-6)
    return run


def marked(function):
    """A comment such as `# nan log [3]` gives an origin's kind, op and trips. Several are parted by semicolons."""
    lines, start = inspect.getsourcelines(function)
    return sorted(
        (start + number, kind, op, tuple(map(int, re.findall(r"\d+", trips))))
        for number, line in enumerate(lines)
        for kind, op, trips in re.findall(r"\b(nan|inf) (\w[\w-]*)( \[.*?\])?", line.partition("  # ")[2])
    )


def found(run):
    return sorted((each.spot.line.line, each.kind, each.spot.op, each.spot.trips) for each in run.origins)


def needs_fused_multiply_add(test):
    """For a test in which `x * x - y * y` is to be 0 op by op, and not under `jax.jit`."""

    @functools.wraps(test)
    def checked(*arguments, **named):
        x = np.linspace(0.1, 0.9, 64, dtype=np.float32)
        with configured({"jax_disable_most_optimizations": False}):
            if not jax.jit(lambda x, y: x * x - y * y)(x, x).any():
                pytest.skip("XLA does not fuse a product into a difference on this CPU")
            test(*arguments, **named)

    return checked
