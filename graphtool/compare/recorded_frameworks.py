"""Take out of PyTorch's and TensorFlow's graphs what format version 1 did not record of them."""

from graphtool.ir import Computation, Module, Node, Operand
from graphtool.ir.dialects.aten import NAME_SEPARATOR, UPDATED, WRITTEN


def without_later_facts(module: Module) -> Module:
    """Version 1 showed a write through a view only as an order, and knew the trips of fewer loops."""
    if module.dialect not in ("aten", "tensorflow"):
        return module
    handed_back = {
        call.computation: sum(WRITTEN in result.details for result in node.results)
        for each in module.computations.values()
        for node in each.nodes
        for call in node.calls
    }
    computations = {name: _reduced(each, handed_back.get(name, 0)) for name, each in module.computations.items()}
    return module._replace(computations=computations)


def _reduced(computation: Computation, handed_back: int) -> Computation:
    before: dict[Operand, Operand] = {}
    nodes: list[Node] = []
    for node in computation.nodes:
        if node.op == UPDATED and node.operands and node.results:
            before[node.results[0].name] = before.get(node.operands[0], node.operands[0])
        else:
            results = tuple(each for each in node.results if WRITTEN not in each.details)
            # The constants and the shapes that give the trips are still compared.
            nodes.append(node._replace(results=results, trips=None))
    outputs = computation.outputs[: len(computation.outputs) - handed_back]
    return rewired(computation._replace(nodes=tuple(nodes), outputs=outputs), before)


def with_ties_of(other: Module, module: Module) -> Module:
    """Version 1 had an input for each name of a tied weight, and read one of them. Only `other` says which are tied."""
    if module.dialect != "aten" or module.version > 1:
        return module
    main = module.main
    types = {each.name: each.type for each in main.parameters}
    read = {operand for node in main.nodes for operand in node.operands} | set(main.outputs)
    first_names: dict[Operand, Operand] = {}
    for weight in other.main.parameters:
        names = [weight.name, *weight.original.split(NAME_SEPARATOR)]
        # Two that were both read were not tied.
        if all(types.get(name) == weight.type for name in names) and len(read.intersection(names)) <= 1:
            first_names |= dict.fromkeys(names[1:], weight.name)
    parameters = tuple(each for each in main.parameters if each.name not in first_names)
    tied = rewired(main._replace(parameters=parameters), first_names)
    return module._replace(computations=module.computations | {module.entry: tied})


def rewired(computation: Computation, replacements: dict[Operand, Operand]) -> Computation:
    def replaced(operands: tuple[Operand, ...]) -> tuple[Operand, ...]:
        return tuple(replacements.get(each, each) for each in operands)

    nodes = tuple(node._replace(operands=replaced(node.operands)) for node in computation.nodes)
    return computation._replace(nodes=nodes, outputs=replaced(computation.outputs))
