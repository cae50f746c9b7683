"""What `--profile` hands the JAX exporter. The command makes it, so only its methods, in the worker, import JAX."""

from collections.abc import Sequence
from typing import Any

from graphtool.ir import Module
from graphtool.usercode.binding import Argument
from graphtool.usercode.inputs import Given


class Profiler:
    def __init__(self, platform: str) -> None:
        self._platform = platform

    def real_inputs(self, inputs: Any, reference: str) -> Given:
        from graphtool.run.bench.engines.profiled_calls import real_inputs

        return real_inputs(inputs, reference)

    def timed(self, module: Module, compiled: Any, users_trace: Any, arguments: Sequence[Argument]) -> Module:
        """`users_trace` is that of the user's own `jit`, if it is what was compiled."""
        from graphtool.run.bench.engines.profiled_calls import Executable, time_ops

        timing = time_ops(Executable(compiled, users_trace), module, arguments, self._platform)
        return module._replace(report=module.report._replace(timing=timing))
