"""Have XLA spread a program's shardings to every value, and bring them back to the module of any stage.

It takes a real compilation. Shardy's passes alone give other answers, because XLA first rewrites some ops.
"""

import contextlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from graphtool.errors import shorten
from graphtool.exporters.hlo.parser import parse_hlo
from graphtool.exporters.hlo.partitioned import Partitioned
from graphtool.exporters.hlo.propagated import Propagated
from graphtool.exporters.hlo.spreading import Spreading, unknown
from graphtool.exporters.jax import tagging
from graphtool.exporters.jax.compiler_log import overheard
from graphtool.exporters.jax.compiling import compile_program, hlo_text, optimized_text
from graphtool.exporters.options import Hardware, StageOptions
from graphtool.exporters.stablehlo.convert import convert_stablehlo
from graphtool.ir import Module
from graphtool.ir.placement import Leaves, Placement
from graphtool.program.program import Program
from graphtool.usercode.frames import FrameMaker

_PASSES = ("shardy-xla", "sharding-propagation")
# Only the dump is wanted, and not the machine code.
_HASTY = {"xla_backend_optimization_level": 0, "xla_llvm_disable_expensive_passes": True}


def propagated(module: Module, lowered: Any, stage: StageOptions, frames: FrameMaker) -> Module:
    """`lowered` is a second lowering of the module's program, and is changed."""
    with _unless_refused():
        tagging.tag_operations(lowered)
        twin = None
        if stage.name == "stablehlo":
            twin = convert_stablehlo(lowered.compiler_ir("stablehlo"), frames)
        elif stage.name == "hlo":
            twin = parse_hlo(hlo_text(lowered), "the text from XLA", frames).module
        compiled, text = _compiled(lowered, stage.hardware, is_hasty=twin is not None)
        twin = twin or parse_hlo(optimized_text(compiled), "the text from XLA", frames).module
        return _with_values(module, twin, text, frames)
    return module


def propagated_to_jaxpr(module: Module, traced: Any, jaxpr: Any, hardware: Hardware, frames: FrameMaker) -> Module:
    """`jaxpr` is the module's. It is that of `traced`, or one that calls it."""
    with _unless_refused():
        lowered, twin = tagging.with_equations_tagged(traced, jaxpr, hardware, frames)
        if lowered is not None:
            return _with_values(module, twin, _compiled(lowered, hardware, is_hasty=True)[1], frames)
    return module


@contextlib.contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError, NotImplementedError) as error:
        reason = shorten(" ".join(str(error).split()), 160)
        print(f"Note: only stated shardings are shown, since XLA cannot compile this here: {reason}", file=sys.stderr)


def _with_values(module: Module, twin: Module, text: str, frames: FrameMaker) -> Module:
    """`twin` is the module with tags for names, and `text` the propagated module, which is empty for one device."""
    placement = module.report.placement or Placement()
    if not text:
        return module
    spread = Propagated(parse_hlo(text, "the propagated module", frames).module, placement.meshes)
    program, tagged = Program(module), tagging.tags_by_name(module, twin)
    if placement.is_partitioned:
        # A second compilation may choose other kernels, and then the operands have to tell.
        spreading: Spreading = Partitioned(program, tagged or {}, spread, placement.meshes)
    elif tagged is None:
        return module
    else:
        spreading = Spreading(program, tagged, spread)
    spreading.follow(program.main, (), (), _of_inputs(module, spread))
    placement = placement._replace(values=spreading.values, results=spread.outputs)
    return module._replace(report=module.report._replace(placement=placement))


def _compiled(lowered: Any, hardware: Hardware, is_hasty: bool) -> tuple[Any, str]:
    """With the text of the propagated module."""
    # XLA has had its say once, or was not asked to compile.
    with tempfile.TemporaryDirectory(prefix="graphtool-") as folder, overheard(passes_on=False):
        flags = {"xla_dump_to": folder, "xla_dump_hlo_pass_re": "|".join(_PASSES), "xla_dump_hlo_as_text": True}
        compiled = compile_program(lowered, hardware, flags | _HASTY if is_hasty else flags)
        dumps = sorted(path for name in _PASSES for path in Path(folder).glob(f"*.after_{name}.*.txt"))
        return compiled, dumps[-1].read_text() if dumps else ""


def _of_inputs(module: Module, spread: Propagated) -> list[Leaves]:
    parameters = module.main.parameters
    if module.dialect != "jaxpr" and len(parameters) == len(spread.inputs):
        return [leaves for _, leaves in spread.inputs]
    # Lowering drops the inputs that are not used.
    named = {(each.name, each.type): leaves for each, leaves in spread.inputs}
    return [named.get((each.name, each.type), unknown(each)) for each in parameters]
