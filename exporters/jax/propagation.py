"""Have XLA spread a program's shardings to every value, and bring them back to the module of any stage.

It takes a real compilation. Shardy's passes alone give other answers, because XLA first rewrites some ops.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from graphtool.errors import shorten
from graphtool.exporters.hlo.parser import parse_hlo
from graphtool.exporters.hlo.partitioned import Partitioned
from graphtool.exporters.hlo.propagated import Propagated
from graphtool.exporters.hlo.spreading import Spreading, unknown
from graphtool.exporters.jax import tagging
from graphtool.exporters.jax.compiler_log import overheard
from graphtool.exporters.jax.compiling import as_hlo, compile_lowered
from graphtool.exporters.stablehlo.convert import convert_stablehlo
from graphtool.ir import Module
from graphtool.ir.placement import Leaves, Placement
from graphtool.program.program import Program
from graphtool.usercode.frames import FrameMaker
from graphtool.usercode.trace_options import TraceOptions

_PASSES = ("shardy-xla", "sharding-propagation")
# Only the dump is wanted, and not the machine code.
_HASTY = {"xla_backend_optimization_level": 0, "xla_llvm_disable_expensive_passes": True}


def propagate(module: Module, to_lower: Any, jaxpr: Any, options: TraceOptions, frames: FrameMaker) -> Placement:
    """The module's placement, with its values."""
    placement = module.report.placement or Placement()
    try:
        twin, text = _compiled_with_tags(to_lower, jaxpr, options, frames)
    except (RuntimeError, ValueError, NotImplementedError) as error:
        reason = shorten(" ".join(str(error).split()), 160)
        print(f"Note: only stated shardings are shown, since XLA cannot compile this here: {reason}", file=sys.stderr)
        return placement
    if not text:
        return placement
    propagated = Propagated(parse_hlo(text, "the propagated module", frames).module, placement.meshes)
    program, tagged = Program(module), tagging.tags_by_name(module, twin)
    if placement.is_partitioned:
        # A second compilation may choose other kernels, and then the operands have to tell.
        spreading: Spreading = Partitioned(program, tagged or {}, propagated, placement.meshes)
    elif tagged is None:
        return placement
    else:
        spreading = Spreading(program, tagged, propagated)
    spreading.follow(program.main, (), (), _of_inputs(module, propagated))
    return placement._replace(values=spreading.values, results=propagated.outputs)


def _compiled_with_tags(to_lower: Any, jaxpr: Any, options: TraceOptions, frames: FrameMaker) -> tuple[Module, str]:
    """The stage's module with tags for names, and the text of the propagated one. That is empty for one device."""
    if options.stage == "jaxpr":
        lowered, twin = tagging.with_equations_tagged(to_lower, jaxpr, options, frames)
        if lowered is None:
            return twin, ""
    else:
        lowered = tagging.with_operations_tagged(to_lower, options)
    # XLA has had its say once, or was not asked to compile.
    with tempfile.TemporaryDirectory(prefix="graphtool-") as folder, overheard(passes_on=False):
        flags = {"xla_dump_to": folder, "xla_dump_hlo_pass_re": "|".join(_PASSES), "xla_dump_hlo_as_text": True}
        if options.stage == "stablehlo":
            twin = convert_stablehlo(lowered.compiler_ir("stablehlo"), frames)
        elif options.stage != "jaxpr":
            twin = parse_hlo(as_hlo(lowered, options, flags)[0], f"the {options.stage} text", frames).module
        if options.stage != "optimized":
            compile_lowered(lowered, options, flags | _HASTY)
        dumps = sorted(path for name in _PASSES for path in Path(folder).glob(f"*.after_{name}.*.txt"))
        return twin, dumps[-1].read_text() if dumps else ""


def _of_inputs(module: Module, propagated: Propagated) -> list[Leaves]:
    parameters = module.main.parameters
    if module.dialect != "jaxpr" and len(parameters) == len(propagated.inputs):
        return [leaves for _, leaves in propagated.inputs]
    # Lowering drops the inputs that are not used.
    named = {(each.name, each.type): leaves for each, leaves in propagated.inputs}
    return [named.get((each.name, each.type), unknown(each)) for each in parameters]
