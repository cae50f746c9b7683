"""Cut an instruction, and what it reads, out into a module of its own."""

from graphtool.exporters.hlo.extract import extract_text
from graphtool.ir import Computation, Module
from graphtool.program.program import Place, Program
from graphtool.program.wiring import PARAMETER
from graphtool.renderers.text import render_text
from graphtool.support.reachability import reachable


def extract(program: Program, root: Place, height: int | None, native: str | None) -> str:
    """Past `height` steps, operands become parameters. HLO comes out as HLO, and the rest in the text format."""
    kept = {place for place in reachable([root], program.operands, height) if program.node(place).op != PARAMETER}
    cut = sorted({operand for place in kept for operand in program.operands(place)} - kept) if kept else [root]
    nodes, inputs = [program.node(place) for place in sorted(kept)], [program.node(place) for place in cut]
    computations = program.module.computations
    called = reachable(
        [call.computation for node in nodes for call in node.calls],
        lambda name: [call.computation for node in computations[name].nodes for call in node.calls],
    )
    if program.module.dialect == "hlo" and native:
        names = (
            [each.original for each in group] for group in (inputs, nodes, [computations[name] for name in called])
        )
        return extract_text(native, computations[root.computation].original, *names)
    own = {node.name for node in nodes}
    entry = Computation(
        root.computation,
        tuple(result for node in inputs for result in node.results),
        tuple(node._replace(after=tuple(name for name in node.after if name in own)) for node in nodes),
        tuple(result.name for result in program.node(root).results),
    )
    held = {entry.name: entry} | {name: each for name, each in computations.items() if name in called}
    return render_text(Module("extracted", program.module.dialect, entry.name, held, producer=program.module.producer))
