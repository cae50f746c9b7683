"""Tell a program's weights from its data and its state, by how each input is used.

    conv(x, k)    table[ids]    h @ w    h * gain        k, table, w and gain are weights; x and ids are data

Each such use is a vote. The arrays of one argument are then taken together, so that a bias which could be anything is
a weight because the kernels beside it are. A framework that knows has the last word.
"""

import re
from collections import Counter
from collections.abc import Sequence

from graphtool.ir import SHARED, STATE, WEIGHT
from graphtool.ir.dialects.attributes import has_batch_axes
from graphtool.ir.dialects.facts import Kind, Trait
from graphtool.ir.dialects.ops import facts_named
from graphtool.ir.types import dimensions_of, is_float, size_of
from graphtool.program.flow import INPUT, OUTPUT, PORT, Flow, Op, Wire, behind
from graphtool.program.phases import BACKWARD, UPDATE, forward_ops

DATA = "data"

# A vote for a weight is positive, and one for data negative.
_SURE, _LIKELY = 4, 1
_STEP = re.compile(r"[^.\[\]'\"]+(?:\.\d+(?![\w]))*")
_VARIADIC = ("args", "kwargs")
_LINENS_WEIGHTS = "params"


def steps_of(name: str) -> list[str]:
    """`params.layers[3].w` has four, and XLA's `param.12` one."""
    return _STEP.findall(name) or [name]


def input_roles(flow: Flow) -> dict[Op, str]:
    """`DATA`, `WEIGHT` or `STATE` for each input."""
    inputs = [op for op in flow.ops if op.kind == INPUT]
    declared = {op: each.role for op in inputs if (each := op.instance.node.results[0]).role}
    if any(role == WEIGHT for role in declared.values()):
        return {op: WEIGHT if (role := declared.get(op, DATA)).startswith(SHARED) else role for op in inputs}
    uses = _Uses(forward_ops(flow))
    families: dict[tuple[str, ...], list[Op]] = {}
    for op in inputs:
        steps = steps_of(op.label)
        families.setdefault(tuple(steps[: 2 if steps[0] in _VARIADIC else 1]), []).append(op)
    uses.settle_pairs(list(families.values()))
    models = [family for family in families.values() if len(family) > 1 and uses.sum_for(family) > 0]
    has_update = any(op.phase == UPDATE for op in flow.ops)
    updated = {op.type for op in flow.ops if op.kind == OUTPUT} if has_update else set()
    kernels = [family for family in models if any(uses.votes[op] >= _SURE for op in family)]
    kept = Counter(op.type for op in flow.ops if op.kind == OUTPUT and _is_forward_only(op))
    roles: dict[Op, str] = {}
    for family in families.values():
        if family in models:
            role = _role_beside_a_model(family, kernels, kept) if kernels and family not in kernels else WEIGHT
            roles |= _roles_in_model(family, uses, has_update) if role == WEIGHT else dict.fromkeys(family, role)
        elif kernels and len(family) == 1 and uses.mixes_rows(family[0], kernels):
            roles[family[0]] = DATA
        elif any(op in uses.overwritten for op in family):
            roles |= {op: DATA if uses.votes[op] <= -_SURE else STATE for op in family}
        else:
            roles |= {op: _role_alone(op, uses, updated, _SURE if models else _LIKELY) for op in family}
    return roles


def _is_forward_only(output: Op) -> bool:
    return all(source.phase not in (BACKWARD, UPDATE) for source in output.sources)


def _role_beside_a_model(family: Sequence[Op], kernels: Sequence[Sequence[Op]], kept: Counter[str]) -> str:
    """For an argument that has no kernel, where others have: biases, running statistics, or tables of positions."""
    floats = Counter(op.type for op in family if is_float(op.type))
    if floats <= kept:
        return STATE
    own = {tuple(steps_of(op.label)[1:]) for op in family}
    for model in kernels:
        paths = {tuple(steps_of(op.label)[1:]) for op in model}
        if own.isdisjoint(paths) and {path[:-1] for path in own} <= {path[:-1] for path in paths} - {()}:
            return STATE  # in the same modules, under other names
    return WEIGHT if any(_rank(type_) <= 1 for type_ in floats) else DATA


def _role_alone(op: Op, uses: "_Uses", updated: set[str], needed: int) -> str:
    if uses.votes[op] >= needed and op.type not in uses.types_of_data:
        return WEIGHT
    is_only_kept = op not in uses.read or (not uses.votes[op] and is_float(op.type))
    return STATE if is_only_kept and op.type in updated else DATA


def _roles_in_model(family: Sequence[Op], uses: "_Uses", has_update: bool) -> dict[Op, str]:
    paths = {op: steps_of(op.label) for op in family}
    # Linen keeps `batch_stats` and caches beside `params`, and a train state its optimiser.
    homes = {
        tuple(path[: len(path) - path[::-1].index(_LINENS_WEIGHTS)])
        for op, path in paths.items()
        if _LINENS_WEIGHTS in path[1:-1] and uses.votes[op] > 0
    }
    roles = {}
    for op, path in paths.items():
        is_beside = bool(homes) and not any(tuple(path[: len(home)]) == home for home in homes)
        is_learnt = is_float(op.type) or uses.votes[op] >= _SURE
        is_only_updated = has_update and op not in uses.read
        if uses.votes[op] <= -_SURE:
            roles[op] = DATA
        elif is_beside or is_only_updated or not is_learnt or op in uses.overwritten:
            roles[op] = STATE
        else:
            roles[op] = WEIGHT
    return roles


class _Uses:
    def __init__(self, ops: Sequence[Op]) -> None:
        self.votes: Counter[Op] = Counter()
        self.read: set[Op] = set()
        self.overwritten: set[Op] = set()
        self.types_of_data: set[str] = set()
        # The input that a value still is, give or take a cast or a scale. None once inputs have been mixed.
        self._input_of: dict[Op, Op | None] = {}
        self._cast: set[tuple[Op, int]] = set()
        self._pairs: list[tuple[Op, Op]] = []
        self._on_the_right: set[Op | None] = set()
        for op in ops:
            if op.kind == INPUT:
                self._input_of[op] = op
            elif op.kind != OUTPUT:
                self._follow(op)

    def sum_for(self, family: Sequence[Op]) -> int:
        return sum(max(-_SURE, min(_SURE, self.votes[op])) for op in family)

    def mixes_rows(self, op: Op, models: Sequence[Sequence[Op]]) -> bool:
        """Whether it is a square on the left where all kernels are on the right, as a graph's adjacency is."""
        sizes = dimensions_of(op.type) or ()
        if len(sizes) < 2 or sizes[-1] != sizes[-2] or op in self._on_the_right or self.votes[op] <= 0:
            return False
        return all(each in self._on_the_right for model in models for each in model if self.votes[each] >= _SURE)

    def settle_pairs(self, families: Sequence[Sequence[Op]]) -> None:
        """A product of two inputs does not say which is the weight. Their other uses and their arguments may."""
        leanings = {op: total for family in families for total in [self.sum_for(family)] for op in family}
        for left, right in self._pairs:
            lead = self.votes[right] + leanings[right] - self.votes[left] - leanings[left]
            if not lead and left.type == right.type:
                lead = len(steps_of(right.label)) - len(steps_of(left.label))
            if not lead and left.type == right.type:
                self.types_of_data.add(left.type)
                continue
            is_right = lead > 0 if lead else _rank(right.type) > 1 or _rank(left.type) == 1
            weight, data = (right, left) if is_right else (left, right)
            self._vote(weight, _SURE)
            self._vote(data, -_SURE)

    def _follow(self, op: Op) -> None:
        input_of = self._input_of
        operands = {}
        for position, value, _ in op.uses:
            if type(value) is Wire and value.result:
                value = behind(value)
            if type(value) is Wire and value.source in input_of:
                operands[position] = value
                if value.source.kind == INPUT:
                    self.read.add(value.source)
        if not operands:
            if op.next and size_of(op.type) > 1:
                input_of[op] = None
            return
        if len(operands) == 1 and op.kind != Kind.CONTRACTION:
            if size_of(op.type) == 1 and is_float(op.type) and input_of[next(iter(operands.values())).source]:
                return  # one number taken from an array, such as a scale, tells nothing of the array
            input_of[op] = input_of[next(iter(operands.values())).source]
            if op.kind != Kind.INDEXING:
                return
        inputs = {position: input_of[wire.source] for position, wire in operands.items()}
        facts = facts_named(op.node.op) if op.node else None
        if facts is None or op.kind == PORT:
            input_of[op] = None
        elif op.kind == Kind.CONTRACTION:
            input_of[op] = self._multiplied(op, facts.name, inputs)
        elif facts.name == "gather":
            input_of[op] = self._looked_up(inputs)
        elif facts.has(Trait.UPDATES) or facts.has(Trait.SCATTERS):
            if (written := inputs.get(0)) and None in inputs.values():
                self.overwritten.add(written)
            input_of[op] = None
        else:
            input_of[op] = self._combined(op, facts.name, operands, inputs)

    def _multiplied(self, op: Op, name: str, inputs: dict[int, Op | None]) -> Op | None:
        assert op.node
        left, right = inputs.get(0), inputs.get(1)
        self._on_the_right.add(right)
        if name == "conv":
            self._vote(left, -_SURE)
            self._vote(right, _SURE if 0 in inputs else 0)
        elif name not in ("dot", "ragged_dot", "scaled_dot") and op.node.op != "custom-call":
            return None
        elif left and right and left is not right:
            if has_batch_axes(op.node.attributes) and left.type == right.type:
                self.types_of_data.add(left.type)
            elif not _may_be_a_weight(left.type) and is_float(right.type):
                self._vote(left, -_SURE)
                self._vote(right, _SURE)
            else:
                self._pairs.append((left, right))
        elif len(inputs) > 1 and left is right:
            self._vote(left, -_SURE)  # the likeness of each example to each other
        elif len(inputs) > 1:
            self._vote(left or right, _LIKELY if has_batch_axes(op.node.attributes) else _SURE)
        return None

    def _looked_up(self, inputs: dict[int, Op | None]) -> Op | None:
        table, index = inputs.get(0), inputs.get(1)
        if 1 not in inputs:
            return table
        if table and _rank(table.type) > 1 and (is_float(table.type) or index):
            self._vote(table, _SURE if index else _LIKELY)
        self._vote(index, -_SURE)
        return None if 0 in inputs or not index else index

    def _combined(self, op: Op, name: str, operands: dict[int, Wire], inputs: dict[int, Op | None]) -> Op | None:
        """An index, a scale or a mask leaves an array what it was."""
        arrays = [inputs[at] for at, wire in operands.items() if size_of(wire.type) > 1] or list(inputs.values())
        floats = [each for each in arrays if each is None or is_float(each.type)]
        if None not in arrays and floats:
            largest = max(size_of(each.type) for each in floats if each)
            floats += [each for each in arrays if each and _is_quantised(each.type) and size_of(each.type) > largest]
        arrays = floats or arrays
        distinct = list(dict.fromkeys(arrays))
        sizes = {inputs[at]: size_of(wire.type) for at, wire in operands.items()}

        def bulk(each: Op | None) -> tuple[int, int]:
            """Of what the op reads of it. Weights lie deeper in their argument than data does."""
            return (min(sizes[each], size_of(each.type)), -len(steps_of(each.label))) if each else (0, 0)

        main = None if None in distinct else max(distinct, key=bulk)
        if op.kind == Kind.ELEMENTWISE:
            for each in distinct:
                if each and each is not main and is_float(each.type) and size_of(each.type) > 1:
                    self._vote(each, -_LIKELY if _looks_like_a_batch(each.type, op.type, name) else _LIKELY)
        return main

    def _vote(self, input_: Op | None, vote: int) -> None:
        """Many uses of one kind say no more than one."""
        if input_ and vote > 0 and not is_float(input_.type) and _rank(input_.type) < 2:
            return  # a key, from which weights are drawn
        if input_ and (input_, vote) not in self._cast:
            self._cast.add((input_, vote))
            self.votes[input_] += vote


def _is_quantised(type_: str) -> bool:
    return type_.startswith(("i8[", "u8[", "i4[", "u4[", "i2[", "u2["))


def _may_be_a_weight(type_: str) -> bool:
    return is_float(type_) or _is_quantised(type_)


def _rank(type_: str) -> int:
    return type_.count(",") + 1 if not type_.endswith("[]") else 0


def _looks_like_a_batch(input_type: str, result_type: str, op_name: str) -> bool:
    """A weight is the same for every example, so it lacks the result's first axis."""
    own, whole = dimensions_of(input_type) or (), dimensions_of(result_type) or ()
    if not own or not whole or own[0] != whole[0]:
        return False
    if len(own) == 1:
        return len(whole) == 1 and op_name not in ("add", "mul")
    return len(own) == len(whole) or own[0] > 1
