"""Take a TensorFlow function to the stage that was asked for."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from graphtool.errors import GraphtoolError
from graphtool.exporters.export import Staged
from graphtool.exporters.options import StageOptions
from graphtool.exporters.tensorflow.compiling import compiled
from graphtool.exporters.tensorflow.convert import convert_graph
from graphtool.exporters.tensorflow.labels import inputs_of, output_names_of
from graphtool.exporters.tensorflow.tracing import python_function, trace
from graphtool.support.isolation import no_collection
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions


def export_target(
    function: Callable[..., Any], name: str, inputs: Any, options: TraceOptions, stage: StageOptions, frames: FrameMaker
) -> Staged:
    traced = trace(function, name, inputs, options, frames, stage.is_lowered)
    graph = traced.concrete.graph
    with no_collection():
        labelled = inputs_of(traced, function, frames)
        module = convert_graph(graph, labelled, output_names_of(traced.concrete), traced.origins)
    producer = f"tensorflow {tf.__version__}"
    if stage.is_lowered:
        module, text = compiled(traced, labelled, module, stage.name, frames)
        return Staged(module._replace(name=name, producer=producer), lambda: text)
    if (compiles := traced.concrete.function_def.attr.get("_XlaMustCompile")) and compiles.b:
        module = module._replace(attributes=(("jit_compile", "True"),))
    return Staged(module._replace(name=name, producer=producer), lambda: _graph_def_text(graph))


def to_code(function: Callable[..., Any], frames: FrameMaker) -> str:
    try:
        return str(tf.autograph.to_code(python_function(function)))
    except Exception as error:  # AutoGraph's own kind is private
        cause = str(error).partition("\n")[0]
        raise GraphtoolError(
            f"AutoGraph cannot convert it: {cause}", "Name a function that has Python source."
        ) from error


def _graph_def_text(graph: Any) -> str:
    definition = graph.as_graph_def()
    definition.library.function.sort(key=lambda function: function.signature.name)
    return str(definition)
