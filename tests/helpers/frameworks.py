"""Trace PyTorch and TensorFlow targets in the test's own process."""

import gc

from graphtool.commands.steps import export_function
from graphtool.compare.verdict import compare
from graphtool.exporters.export import Export
from graphtool.exporters.files.saved_json import read_saved_json
from graphtool.exporters.files.saved_text import read_saved_text
from graphtool.ir import LayerForm
from graphtool.ir.module import UP
from graphtool.ir.verify import verify
from graphtool.renderers.json import render_json
from graphtool.renderers.text import render_text
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.shapes import parse_shape
from tests.helpers.support import export_options, nodes


def _exported(function, shapes, inputs, **options):
    # These exporters ask the collector for objects, and it does not list those that conftest.py has frozen.
    gc.unfreeze()
    reference = "" if inputs is None else "model:inputs"
    chosen = export_options(tuple(map(parse_shape, shapes)), inputs=reference, **options)
    staged = export_function(function, "f", inputs, chosen, FrameMaker())
    export = Export(staged.module, staged.native() if chosen.with_native else None)
    verify(export.module)
    return export


def traced_torch(function, *shapes, inputs=None, **statics):
    module = _exported(function, shapes, inputs, statics=statics, framework="torch").module
    assert render_text(read_saved_text(render_text(module), "saved")) == render_text(module)
    assert compare(read_saved_json(render_json(module), "saved"), module).same
    return module


def exported_tensorflow(function, *shapes, inputs=None, **options):
    return _exported(function, shapes, inputs, framework="tensorflow", **options)


def traced_tensorflow(function, *shapes, **options):
    return exported_tensorflow(function, *shapes, **options).module


def only(module, name):
    """The one ATen op of this name."""
    (node,) = [each for each in nodes(module) if each.op.split(".")[1] == name]
    return node


def placed(module, name=None, outer=()):
    """Each op with its layers from the entry. A shared body counts once for each call."""
    for node in module.computations[name or module.entry].nodes:
        yield node, outer + node.origin.layers
        for call in node.calls:
            yield from placed(module, call.computation, outer + node.origin.layers)


def path_of(layers):
    steps = []
    for layer in (each for each in layers if each.is_named):
        for step in layer.name.split("."):
            steps = steps[:-1] if step == UP else [*steps, step]
    return ".".join(steps)


def module_calls(module):
    """The path and the class of each call that made an op, in order."""
    chains = dict.fromkeys(layers[:end] for _, layers in placed(module) for end in range(1, len(layers) + 1))
    return [(path_of(chain), chain[-1].kind) for chain in chains if chain[-1].form != LayerForm.FUNCTION]


def places(module, op, phase=""):
    """Where each such op is, as in `Net/blocks.0/fc#1`."""
    return [
        "/".join(f"{each.name}#{each.number}" if each.number else each.name for each in layers)
        for node, layers in placed(module)
        if op in node.op.split(".") and node.origin.phase == phase
    ]


def roles(module):
    return {each.name: each.role for each in module.main.parameters}
