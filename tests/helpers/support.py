"""Short ways to get a graph or a view, and to write a program."""

import collections
import tempfile
import textwrap
from pathlib import Path

import jax

from graphtool.exporters.export import Export
from graphtool.exporters.files.export import FileOptions, read_file
from graphtool.exporters.jax.export import export_call
from graphtool.exporters.options import ExportOptions, Hardware, StageOptions
from graphtool.ir.verify import verify
from graphtool.program.program import Program
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions
from graphtool.views.build import build_view
from graphtool.views.model import ViewOptions, plain_text

ROOT = Path(__file__).parents[2]
STAGES = ["jaxpr", "stablehlo", "hlo", "optimized"]
IMPORTS = "import jax, jax.numpy as jnp, numpy as np\n"


def f32(*shape):
    return jax.ShapeDtypeStruct(shape, "float32")


def i32(*shape):
    return jax.ShapeDtypeStruct(shape, "int32")


def export_options(*shapes, stage="", platform="cpu", with_shardings=False, keep_native=False, **tracing):
    chosen = StageOptions(stage, Hardware(platform), with_shardings=with_shardings)
    return ExportOptions(TraceOptions(*shapes, **tracing), chosen, with_native=keep_native)


def exported(function, *arguments, named=(), **options):
    name = getattr(function, "__name__", "f")
    chosen = export_options(**options)
    staged = export_call(function, name, arguments, named, chosen.trace, chosen.stage, FrameMaker())
    export = Export(staged.module, staged.native() if chosen.with_native else None)
    verify(export.module)
    return export


def traced(function, *arguments, **options):
    return exported(function, *arguments, **options).module


def parsed(content, **options):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "dump")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        module = read_file(str(path), FileOptions(**options)).module
    verify(module)
    return module


def nodes(module, op=None):
    return [node for each in module.computations.values() for node in each.nodes if op in (None, node.op)]


def op_counts(module, name=None):
    """A shared body counts once for each call."""
    counts = collections.Counter()
    for node in module.computations[name or module.entry].nodes:
        counts[node.op] += 1
        for call in node.calls:
            counts += op_counts(module, call.computation)
    return counts


def viewed(module, **options):
    return build_view(Program(module), ViewOptions(**options))


def text_of(box):
    return " | ".join(map(plain_text, box.lines))


def labels(view):
    return [box.lines[0][0].text for box in view.boxes()]


def titles(view):
    return [plain_text(cluster.title) for cluster in view.clusters()]


def words(view):
    return "\n".join([*map(text_of, view.boxes()), *titles(view)])


def edges(view):
    names = dict(zip((box.id for box in view.boxes()), labels(view), strict=True))
    return {(names[edge.source], names[edge.target], edge.kind.value, edge.label) for edge in view.edges}


def write(path, source, header=IMPORTS):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(header + textwrap.dedent(source).lstrip("\n"))
