"""The changes between two computations that correspond, and between those that they call."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence

from graphtool.compare.canonical import Canonical, CanonicalForm, has_free_order
from graphtool.compare.changes import ADDED, CHANGED, REMOVED, REWIRED, Change, Counterpart, FieldChange
from graphtool.compare.diff import Diff
from graphtool.compare.differences import attribute_differences, node_differences, spelled, value_differences
from graphtool.compare.leads import Leads, Pairs
from graphtool.compare.pairing.matching import UNMATCHED, Matching, by_key
from graphtool.compare.vertices import Vertices
from graphtool.ir import CARRY, Call, Computation, Literal, Module, Node, Operand
from graphtool.ir.dialects.attributes import called_function
from graphtool.ir.dialects.ops import short_name
from graphtool.program.sites import Site

Sites = tuple[Site, Site]
"""Of the old call and of the new one."""


class Explainer:
    """What all the pairs of one comparison share."""

    def __init__(self, comparison: Diff, old: Canonical, new: Canonical, leads: Leads) -> None:
        self.leads = leads
        self.comparison = comparison
        self.old, self.new = old, new
        self.aspects = old.numbering.aspects
        self._found: dict[Hashable, Counter[Change]] = {}
        self.outputs: dict[Hashable, Pairs] = {}
        """Of each pair of computations that was compared."""

    def pair(self, old: str, new: str, inputs: Pairs, sites: Sites, is_entry: bool = False) -> Counter[Change]:
        """The changes within two computations and all that they call, each with the number of ways to reach it."""
        if (old, new, inputs) not in self._found:
            pair = Pair(self, old, new, inputs, sites, is_entry)
            self._found[old, new, inputs], self.outputs[old, new, inputs] = pair.changes(), pair.outputs
        return self._found[old, new, inputs]

    def note_equal(self, old: Node, new: Node) -> None:
        """Equal callees have no changes, but `check --update` still wants their old names."""
        pending = [(old, new)]
        while pending:
            old, new = pending.pop()
            for one, other in zip(old.calls, new.calls, strict=True):
                if other.computation not in self.comparison.counterparts:
                    forms = self.old.callee(old, one), self.new.callee(new, other)
                    pending += self._note_forms(one.computation, other.computation, *forms)

    def note_equal_entries(self) -> None:
        old, new = self.old.module.entry, self.new.module.entry
        for callers in self._note_forms(old, new, self.old.form(old), self.new.form(new)):
            self.note_equal(*callers)

    def _note_forms(self, old: str, new: str, before: CanonicalForm, after: CanonicalForm) -> list[tuple[Node, Node]]:
        """Returns the pairs of nodes that call something."""
        nodes = list(zip(before.nodes, after.nodes, strict=True))
        self.comparison.counterparts[new] = Counterpart(old, {other.name: one.name for one, other in nodes})
        return [each for each in nodes if each[0].calls]


class Pair:
    def __init__(self, explainer: Explainer, old: str, new: str, inputs: Pairs, sites: Sites, is_entry: bool) -> None:
        self.explainer = explainer
        self.aspects = explainer.aspects
        self.sites, self.is_entry = sites, is_entry
        self.inputs = inputs
        self.old = Vertices(explainer.old.module.computations[old], explainer.old)
        self.new = Vertices(explainer.new.module.computations[new], explainer.new)
        leads = explainer.leads.nodes(old, new)
        vertices = {self.new.node(each).name: each for each in self.new.node_vertices()}
        nodes = [
            (each, vertices[leads[name]])
            for each in self.old.node_vertices()
            if (name := self.old.node(each).name) in leads
        ]
        names = [_output_names(side.computation) for side in (self.old, self.new)]
        is_in_place = explainer.leads.are_inputs_in_place and len(names[0]) == len(names[1])
        self.outputs = by_name_or_position(*names) if is_in_place else ()
        ends = [(self.old.first_output + one, self.new.first_output + other) for one, other in self.outputs]
        self.matching = Matching(self.old, self.new, [*inputs, *nodes, *ends])
        self.matching.pair_replacements(*(side.calls_of for side in (self.old, self.new)))
        self.shifts: dict[int, dict[int, int]] = {}
        """For an old call, the position that each of its results has now."""
        self.found = Counter[Change]()

    def changes(self) -> Counter[Change]:
        old, new, to_old = self.old, self.new, self.matching.to_old
        names = {
            new.computation.parameters[other].name: old.computation.parameters[one].name for one, other in self.inputs
        }
        names |= {
            new.node(each).name: old.node(to_old[each]).name
            for each in new.node_vertices()
            if to_old[each] != UNMATCHED
        }
        self.explainer.comparison.counterparts.setdefault(
            new.computation.name, Counterpart(old.computation.name, names)
        )
        # A callee's parameters follow from its call, which is reported itself.
        if self.is_entry:
            self.parameters()
        for vertex in old.node_vertices():
            if self.matching.to_new[vertex] == UNMATCHED:
                self.report(REMOVED, old.node(vertex), module=self.explainer.old.module)
        for vertex in new.node_vertices():
            if to_old[vertex] == UNMATCHED:
                self.report(ADDED, new.node(vertex), module=self.explainer.new.module)
            else:
                self.matched(to_old[vertex], vertex)
        self.results()
        self.effect_order()
        attributes = (self.aspects.attributes(side.computation.attributes) for side in (old, new))
        if differences := attribute_differences(*attributes):
            self.report_other(CHANGED, "computation", new.computation.name, "", differences)
        return self.found

    def report(
        self, kind: str, node: Node, differences: Sequence[FieldChange] = (), module: Module | None = None
    ) -> None:
        holds = ops_in(module, [call.computation for call in node.calls]) if module else ()
        type_ = ", ".join(result.type for result in node.results)
        fields = type_, tuple(differences), *_from_entry(node, self.sites[kind != REMOVED])
        self.found[Change(kind, node.op, node.name, self.new.computation.name, node, *fields, holds=holds)] = 1

    def report_other(
        self, kind: str, what: str, name: str, type_: str, differences: Sequence[FieldChange] = ()
    ) -> None:
        fields = type_, tuple(differences), *self.sites[1]
        self.found[Change(kind, what, name, self.new.computation.name, None, *fields)] = 1

    def parameters(self) -> None:
        old, new = self.old.computation.parameters, self.new.computation.parameters
        for (one, other), in_order in zip(self.inputs, sorted(self.inputs, key=lambda pair: pair[1]), strict=True):
            differences = value_differences(self.aspects, old[one], new[other])
            if in_order != (one, other):
                differences.append(FieldChange("position", str(one), str(other)))
            if differences:
                self.report_other(CHANGED, "input", new[other].name, new[other].type, differences)
        for kind, values, partners in ((REMOVED, old, self.matching.to_new), (ADDED, new, self.matching.to_old)):
            for value, partner in zip(values, partners, strict=False):
                if partner == UNMATCHED:
                    self.report_other(kind, "input", value.name, value.type)

    def results(self) -> None:
        old, new = self.old.computation, self.new.computation
        is_shifted = not self.outputs
        if is_shifted:
            self.outputs = self.shifted_outputs()
        names = _output_names(new)
        for (one, other), in_order in zip(self.outputs, sorted(self.outputs, key=lambda pair: pair[1]), strict=True):
            before, after = old.outputs[one], new.outputs[other]
            if in_order != (one, other) and (self.is_entry or not is_shifted):
                self.report_other(REWIRED, "output", names[other], "", [FieldChange("position", str(one), str(other))])
            elif isinstance(before, Literal) and isinstance(after, Literal):
                if self.aspects.literal(before) != self.aspects.literal(after):
                    self.report_other(
                        CHANGED,
                        "output",
                        names[other],
                        after.type,
                        [FieldChange("value", spelled(before), spelled(after))],
                    )
            elif self.is_rewired(before, after):
                self.report_other(
                    REWIRED, "output", names[other], "", [FieldChange("value", self.as_now(before), spelled(after))]
                )
        for side, (kind, computation) in enumerate(((REMOVED, old), (ADDED, new)) if self.is_entry else ()):
            paired = {pair[side] for pair in self.outputs}
            for position, name in enumerate(_output_names(computation)):
                if position not in paired:
                    self.report_other(kind, "output", name, "")

    def shifted_outputs(self) -> Pairs:
        """Once inputs or outputs have come, gone or moved, an output is known by what it holds."""
        old, new = self.old.computation.outputs, self.new.computation.outputs
        counts = self.explainer.leads.output_counts
        if self.is_entry and counts == (len(old), len(new)):
            return self.explainer.leads.outputs
        before = [self.made_now(each) if isinstance(each, str) else each for each in old]
        after = [self.new.makers[each] if isinstance(each, str) else each for each in new]
        pairs = {
            one: other
            for ones, others in by_key(range(len(old)), range(len(new)), before.__getitem__, after.__getitem__)
            for one, other in zip(ones, others, strict=False)
        }
        left = (
            [each for each in range(len(old)) if each not in pairs],
            sorted(set(range(len(new))) - set(pairs.values())),
        )
        return tuple(sorted([*pairs.items(), *(zip(*left, strict=True) if len(old) == len(new) else ())]))

    def made_now(self, old: str) -> tuple[int, int]:
        """The new vertex and result that an old operand corresponds to."""
        one, position = self.old.makers[old]
        return self.matching.to_new[one], self.shifts[one].get(position, UNMATCHED) if one in self.shifts else position

    def as_now(self, old: Operand) -> str:
        """An old operand under its new name, since the two modules may give one name to different ops."""
        if isinstance(old, Literal):
            return old.value
        other, position = self.made_now(old)
        values = (
            self.new.computation.parameters[other : other + 1]
            if other < self.new.first_node
            else self.new.node(other).results
        )
        return values[position].name if UNMATCHED not in (other, position) and position < len(values) else old

    def corresponds(self, old: Operand, new: Operand) -> bool:
        if isinstance(old, Literal) or isinstance(new, Literal):
            return isinstance(old, Literal) and isinstance(new, Literal)
        return self.made_now(old) == self.new.makers[new]

    def is_rewired(self, old: Operand, new: Operand) -> bool:
        """An edge that only moved onto an added node, or off a removed one, belongs to that change."""
        if self.corresponds(old, new):
            return False
        was_removed = isinstance(old, str) and UNMATCHED in self.made_now(old)
        return not was_removed and not (
            isinstance(new, str) and self.matching.to_old[self.new.makers[new][0]] == UNMATCHED
        )

    def matched(self, one: int, other: int) -> None:
        old, new = self.old.node(one), self.new.node(other)
        operands: tuple[Sequence[Operand], Sequence[Operand]] = old.operands, new.operands
        if new.calls or old.calls:
            operands = self.callees(one, old, new)
        differences = []
        if self.old.labels[one] != self.new.labels[other] or new.calls:
            differences = node_differences(self.aspects, old, new, *operands)
        moved = [
            FieldChange(f"operand {position}", self.as_now(before), spelled(after))
            for position, (before, after) in enumerate(zip(*operands, strict=False))
            if self.is_rewired(before, after)
        ]
        if old.after or new.after:
            counterpart = self.explainer.comparison.counterparts[self.new.computation.name].nodes
            if sorted(old.after) != sorted(counterpart.get(name, "") for name in new.after):
                moved.append(FieldChange("after", ", ".join(old.after), ", ".join(new.after)))
        if differences or moved:
            self.report(CHANGED if differences else REWIRED, new, differences + moved)

    def callees(self, vertex: int, old: Node, new: Node) -> tuple[Sequence[Operand], Sequence[Operand]]:
        """Compare what two matched nodes call, and return their operands lined up."""
        explainer = self.explainer
        sides = (explainer.old, old), (explainer.new, new)
        forms = [[side.callee(node, call).number for call in node.calls] for side, node in sides]
        if forms[0] == forms[1]:
            explainer.note_equal(old, new)
            lined_up = explainer.old.reading(old)[1], explainer.new.reading(new)[1]
            orders = [[side.callee(node, call).parameters for call in node.calls] for side, node in sides]
            # Where nothing was reordered, the user's own positions are the ones to report.
            return (old.operands, new.operands) if orders[0] == orders[1] else lined_up
        followed: set[tuple[int, int]] = set()
        for before, after in zip(old.calls, new.calls, strict=False):
            inputs = self.callee_inputs(old, before, new, after, followed)
            sites = _from_entry(old, self.sites[0]), _from_entry(new, self.sites[1])
            # A fused op's scope and line are its own, wherever its fusion lies.
            sites = (Site(), Site()) if after.role == "fusion" else sites
            self.found.update(explainer.pair(before.computation, after.computation, inputs, sites))
            if len(old.results) > 1 and after.role in ("call", "body", "branch"):
                self.shifts[vertex] = dict(explainer.outputs[before.computation, after.computation, inputs])
        if not (has_free_order(old) and has_free_order(new)):
            return old.operands, new.operands
        bound = {binding.operand for call in new.calls for binding in call.bindings}
        followed |= {(each, each) for each in range(min(len(old.operands), len(new.operands))) if each not in bound}
        pairs = sorted(followed, key=lambda pair: pair[1])
        return [old.operands[one] for one, _ in pairs], [new.operands[other] for _, other in pairs]

    def callee_inputs(self, old: Node, before: Call, new: Node, after: Call, followed: set[tuple[int, int]]) -> Pairs:
        """Parameters pair up by the values that they are given, and those left over by position."""
        modules = self.explainer.old.module, self.explainer.new.module
        counts = [
            len(module.computations[call.computation].parameters)
            for module, call in zip(modules, (before, after), strict=True)
        ]
        skips = counts[0] - len(before.bindings), counts[1] - len(after.bindings)
        waiting: dict[Hashable, list[int]] = {}
        for position, binding in enumerate(after.bindings):
            operand = new.operands[binding.operand]
            waiting.setdefault(
                (binding.mode, self.new.makers[operand] if isinstance(operand, str) else operand), []
            ).append(position)
        pairs: dict[int, int] = {}
        for position, binding in enumerate(before.bindings if has_free_order(new) else ()):
            operand = old.operands[binding.operand]
            made = self.made_now(operand) if isinstance(operand, str) else operand
            if binding.mode != CARRY and (alike := waiting.get((binding.mode, made))):
                pairs[position] = alike.pop(0)
        left = sorted(set(range(len(after.bindings))) - set(pairs.values()))
        for position, binding in enumerate(before.bindings):
            other = next((each for each in left if after.bindings[each].mode == binding.mode), None)
            if position not in pairs and other is not None:
                pairs[position] = other
                left.remove(other)
        followed |= {(before.bindings[one].operand, after.bindings[other].operand) for one, other in pairs.items()}
        supplied = [(position, position) for position in range(min(skips))]
        return (*supplied, *sorted((skips[0] + one, skips[1] + other) for one, other in pairs.items()))

    def effect_order(self) -> None:
        latest = -1
        for vertex in self.new.node_vertices():
            one = self.matching.to_old[vertex]
            if one != UNMATCHED and self.explainer.new.has_effect(self.new.node(vertex)):
                if one < latest:
                    other = self.old.node(latest).name
                    self.report(
                        REWIRED, self.new.node(vertex), [FieldChange("order", f"before {other}", f"after {other}")]
                    )
                latest = max(latest, one)


def _from_entry(node: Node, caller: Site) -> Site:
    site = Site.of(node).within(caller)
    return site._replace(source=site.source or node.origin.source)


def _output_names(computation: Computation) -> Sequence[str]:
    names = computation.output_names
    return (
        names if len(names) == len(computation.outputs) else [f"result[{i}]" for i in range(len(computation.outputs))]
    )


def by_name_or_position(old: Sequence[str], new: Sequence[str]) -> Pairs:
    """By name where names tell. Those that were renamed keep their order."""
    places = {name: position for position, name in enumerate(new)}
    pairs = {one: places.pop(name) for one, name in enumerate(old) if name in places}
    if len(old) == len(new):
        renamed = [one for one in range(len(old)) if one not in pairs]
        pairs |= zip(renamed, sorted(set(range(len(new))) - set(pairs.values())), strict=True)
    return tuple(sorted(pairs.items()))


def ops_in(module: Module, names: list[str]) -> tuple[str, ...]:
    def walk() -> Iterator[str]:
        seen = set(names)
        while names:
            for node in module.computations[names.pop()].nodes:
                yield called_function(node) or short_name(node.op)
                fresh = {call.computation for call in node.calls} - seen
                seen.update(fresh)
                names.extend(sorted(fresh))

    return tuple(dict.fromkeys(walk()))
