"""Which framework a target is written in, and what each can do."""

import functools
import importlib
import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, cast

from graphtool.errors import GraphtoolError
from graphtool.exporters.export import Staged
from graphtool.exporters.options import ExportOptions, StageOptions
from graphtool.stages import STAGES
from graphtool.usercode.extras import FRAMEWORK_EXTRAS, missing_extra
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions


class Exporter(Protocol):
    def export_target(
        self,
        function: Callable[..., Any],
        name: str,
        inputs: Any,
        options: TraceOptions,
        stage: StageOptions,
        frames: FrameMaker,
    ) -> Staged:
        """`inputs` is what `--inputs` named."""


class Framework(NamedTuple):
    title: str
    exporter: str
    converter: str
    """The module whose `to_code` gives the source with its control flow converted, if there is one."""
    stages: tuple[str, ...]
    """Those that `--stage` can name."""
    lacks: tuple[str, ...] = ()


_JAX_ONLY = (
    "--chip",
    "--pass",
    "--profile",
    "--transform",
    "--platform",
    "--devices",
    "--simplify",
    "the python format",
)
_FRAMEWORKS = {
    "jax": Framework("JAX", "exporters.jax.export", "control_flow.functions", STAGES),
    "numpy": Framework("NumPy", "exporters.jax.numpy_code.export", "control_flow.functions", STAGES),
    "tensorflow": Framework(
        "TensorFlow", "exporters.tensorflow.export", "exporters.tensorflow.export", ("hlo", "optimized"), _JAX_ONLY
    ),
    "torch": Framework("PyTorch", "exporters.torch.export", "", (), (*_JAX_ONLY, "--autograph")),
}


def framework_of(function: Any, options: TraceOptions) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    kinds = [*type(function).__mro__, *type(getattr(function, "__self__", None)).__mro__]
    packages = {str(kind.__module__).partition(".")[0] for kind in kinds}
    told = next((name for name in FRAMEWORK_EXTRAS if name in packages), "")
    if told and options.framework not in ("", told):
        raise GraphtoolError(
            f"--framework is {options.framework}, but the target is a {_FRAMEWORKS[told].title} object"
        )
    return told or options.framework or "jax"


def exporter_for(function: Any, options: ExportOptions) -> Exporter:
    trace, stage = options.trace, options.stage
    name = framework_of(function, trace)
    framework = _FRAMEWORKS[name]
    asked = {
        "--pass": stage.passes is not None,
        "--profile": options.profile,
        "--chip": bool(stage.hardware.chip),
        "--transform": bool(trace.transforms),
        "--platform": stage.hardware.platform != "cpu",
        "--devices": stage.hardware.devices is not None,
        "--simplify": trace.simplify,
        "--autograph": trace.autograph,
        "the python format": options.with_python,
    }
    for option in framework.lacks:
        if asked[option]:
            raise GraphtoolError(f"{option} does not work with {framework.title}")
    if stage.name and stage.name not in framework.stages:
        others = f", or give --stage {' or '.join(framework.stages)}" if framework.stages else ""
        raise GraphtoolError(f"--stage {stage.name} does not work with {framework.title}", f"Leave it out{others}.")
    return cast(Exporter, _imported(name, framework.exporter))


def converted_source(function: Any, options: TraceOptions, frames: FrameMaker) -> str:
    name = framework_of(function, options)
    if not _FRAMEWORKS[name].converter:
        raise GraphtoolError(f"to-code does not work with {_FRAMEWORKS[name].title}")
    return str(_imported(name, _FRAMEWORKS[name].converter).to_code(function, frames))


def require_timeable(function: Any, options: TraceOptions) -> None:
    if (name := framework_of(function, options)) in FRAMEWORK_EXTRAS:
        raise GraphtoolError(f"bench does not work with {_FRAMEWORKS[name].title}")


def _imported(name: str, module: str) -> Any:
    if name in FRAMEWORK_EXTRAS and not importlib.util.find_spec(name):
        raise missing_extra(name)
    return importlib.import_module(f"graphtool.{module}")
