"""Tell which op after one of XLA's passes is which op before it.

XLA never uses a name twice, so an op that keeps its name is itself. But fusing, inlining and partitioning all give new
names. So this walks back from each op that is known to its operands, on both sides at once:

    tanh.1 = tanh(div.3)     tanh.1 = tanh(multiply)          multiply was made from div.3
    add.3 = add(tanh.1, …)   fusion { add.0 = add(tanh.0, …) }    tanh.0 is tanh.1, since add.0 is add.3
"""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from graphtool.compare.passes.state import PassState, Source
from graphtool.exporters.hlo.inventory import Instruction
from graphtool.ir import Origin, lookup

# How many removed ops may lie between a known op and the next.
_REACH = 4


class _OperandPair(NamedTuple):
    """What one operand of one op was, and is."""

    old: Source
    new: Source
    user: str
    is_direct: bool = True
    """Or else `new` is only an operand of what took the place of `old`."""


class Lineage:
    """Each table is by the new name, unless it says otherwise."""

    def __init__(self, old: PassState, new: PassState) -> None:
        self.old, self.new = old, new
        self.renamed: dict[str, str] = {}
        """An op may have several heirs, and may stay beside them."""
        self.made_from: dict[str, str] = {}
        self.made_for: dict[str, str] = {}
        """The user, where an op was put between it and its operand."""
        self.inlined_from: dict[str, tuple[str, ...]] = {}
        self.replaced_by: dict[str, str] = {}
        """By the old name."""
        self.fresh = [name for name in new.instructions if name not in old.instructions]
        self.gone = [name for name in old.instructions if name not in new.instructions]
        self._slots: deque[_OperandPair] = deque()
        self._unlike: deque[_OperandPair] = deque()
        self._walk()
        self._pair_fusions()

    def earlier(self, name: str) -> str | None:
        return name if name in self.old.instructions else self.renamed.get(name)

    def _walk(self) -> None:
        for name, instruction in self._touched():
            if instruction.op == "get-tuple-element":
                self._add(self.old.source(name), self.new.source(name), "")
            elif not self.new.is_plumbing(instruction):
                self._look_into(Source(self.old.instructions[name]), Source(instruction))
        for computation, root in self.new.roots.items():
            was = self.old.entry if computation == self.new.entry else computation
            if was in self.old.roots and self.old.roots[was] != root:
                self._add(self.old.result(was), self.new.result(computation), "")
        self._follow()
        # An op that nothing known leads to, such as a dead one, may still be the only one of its kind and line.
        heirs = set(self.renamed.values())
        lone = _lone(self.old, (name for name in self.gone if name not in heirs))
        for key, now in _lone(self.new, (name for name in self.fresh if name not in self.renamed)).items():
            if key in lone and now.name not in self.renamed:
                self._pair(Source(lone[key]), Source(now))
                self._follow()
        for name in self.renamed:
            self.made_from.pop(name, None)
        # A scatter, say, may become a whole loop.
        for name, parent in list(self.made_from.items()):
            if self.new.instructions[name].op in ("while", "conditional", "call"):
                for inner in self.new.inside(self.new.instructions[name]):
                    if not self.earlier(inner):
                        self.made_from.setdefault(inner, parent)

    def _touched(self) -> Iterator[tuple[str, Instruction]]:
        """The ops that kept their names, and may have other operands."""
        old, new = self.old, self.new
        for name, instruction in new.instructions.items():
            if name in old.instructions and instruction.op != "fusion":
                is_as_it_was = old.instructions[name] is instruction and old.fusion_of(name) is new.fusion_of(name)
                if not is_as_it_was:
                    yield name, instruction

    def _follow(self) -> None:
        """What is certain goes first."""
        while self._slots or self._unlike:
            if self._slots:
                self._fill(self._slots.popleft())
            else:
                self._explain(self._unlike.popleft())

    def _add(self, old: Source | None, new: Source | None, user: str) -> None:
        if old and new and old.instruction.name != new.instruction.name:
            self._slots.append(_OperandPair(old, new, user))

    def _look_into(self, old: Source, new: Source) -> None:
        was, now = old.instruction, new.instruction
        before, after = self.old.operands(old), self.new.operands(new)
        if len(before) == len(after):
            for pair in zip(before, after, strict=True):
                self._add(*pair, now.name)
        else:
            self._align(old, now.name, list(filter(None, before)), list(filter(None, after)))
        for one, other in zip(was.callees, now.callees, strict=False):
            self._add(self.old.result(one), self.new.result(other), "")

    def _align(self, old: Source, user: str, before: Sequence[Source], after: Sequence[Source]) -> None:
        """A loop's carry has gained or lost values, or collectives were combined. The rest keep their order."""

        def keys(state: PassState, other: PassState, sources: Sequence[Source]) -> list[Hashable]:
            ops = (each.instruction for each in sources)
            return [
                each.name if each.name in other.instructions else (each.op, each.shape, _mark(state.origin(each)))
                for each in ops
            ]

        matcher = SequenceMatcher(None, keys(self.old, self.new, before), keys(self.new, self.old, after), False)
        for kind, start, stop, first, last in matcher.get_opcodes():
            if kind == "equal":
                for pair in zip(before[start:stop], after[first:last], strict=True):
                    self._add(*pair, user)
            else:
                self._unlike += [_OperandPair(old, each, user, is_direct=False) for each in after[first:last]]

    def _pair(self, old: Source, new: Source) -> None:
        self.renamed[new.instruction.name] = old.instruction.name
        if old.calls:
            self.inlined_from[new.instruction.name] = tuple(each.name for each in old.calls)
        self._look_into(old, new)

    def _fill(self, slot: _OperandPair) -> None:
        was, now = slot.old.instruction, slot.new.instruction
        if self.earlier(now.name) != was.name:
            self.replaced_by.setdefault(was.name, now.name)
        # A loop of one trip is inlined too.
        is_opened = was.op == "call" or (was.op == "while" and not self.earlier(now.name))
        if is_opened and was.op != now.op and was.name not in self.new.instructions:
            self._add(self.old.entered(slot.old), slot.new, slot.user)
        elif now.op == "call" != was.op and not self.earlier(now.name):
            self.made_from[now.name] = was.name
            self._add(slot.old, self.new.entered(slot.new), slot.user)
        elif not self.earlier(now.name):
            if self._may_be(was, now):
                self._pair(slot.old, slot.new)
            else:
                self._unlike.append(slot)

    def _may_be(self, was: Instruction, now: Instruction) -> bool:
        """For two in the same place."""
        if was.op != now.op or _differ(self.old.origin(was), self.new.origin(now)):
            return False
        if was.name in self.new.instructions:
            # Only a true copy, and not another op of the kind that was put after it.
            operands = (each.instruction.name for each in self.new.operands(Source(now)) if each)
            return (was.literal, was.attributes) == (now.literal, now.attributes) and was.name not in operands
        return True

    def _explain(self, slot: _OperandPair) -> None:
        """A new op that is not what stood in its place: one from a little further up, or else one made from those."""
        now = slot.new.instruction
        if self.earlier(now.name) or now.name in self.made_from:
            return
        mark = _mark(self.new.origin(now))
        near = list(self._near(slot.old))
        alike = [each for each in near if _mark(self.old.origin(each.instruction)) == mark]
        # Where nothing was recorded, as for most constants, only the text can tell.
        likely = alike if mark else [each for each in alike if _text(each.instruction) == _text(now)]
        if same := next((each for each in likely if self._may_be(each.instruction, now)), None):
            self._pair(same, slot.new)
            return
        if mark and not alike and not slot.is_direct:
            return
        parent = alike[0] if mark and alike else slot.old
        self.made_from[now.name] = parent.instruction.name
        if slot.old.calls:
            self.inlined_from[now.name] = tuple(each.name for each in slot.old.calls)
        operands = list(filter(None, self.new.operands(slot.new)))
        if slot.is_direct and any(each.instruction.name == slot.old.instruction.name for each in operands):
            self.made_for[now.name] = slot.user
        self._unlike += [_OperandPair(parent, each, now.name, is_direct=False) for each in operands]

    def _near(self, start: Source) -> Iterator[Source]:
        """Nearest first. An op that is still there may be dead, and what it read be taken up by its replacement."""
        level, seen = [start], {start.instruction.name}
        for _ in range(_REACH):
            yield from level
            passed = [each for each in level if each is start or each.instruction.name not in self.new.instructions]
            operands = (operand for each in passed for operand in self.old.operands(each) if operand)
            found = {each.instruction.name: each for each in operands if each.instruction.name not in seen}
            level = list(found.values())
            seen.update(found)

    def _pair_fusions(self) -> None:
        """A fusion is the one that gave its first result before."""
        taken = set()
        for name in self.fresh:
            if self.new.instructions[name].op != "fusion":
                continue
            result = self.new.source(name, element=(0,))
            was = self.earlier(result.instruction.name) if result else None
            fusion = self.old.fusion_of(was) if was else None
            if fusion and fusion.name not in self.new.instructions and fusion.name not in taken:
                self.renamed[name] = fusion.name
                taken.add(fusion.name)


def _mark(origin: Origin) -> Hashable:
    """What the ops that come from one of JAX's share. None where nothing was recorded."""
    name = lookup(origin.metadata, "op_name")
    return (name, origin.stack, origin.layers) if name or origin.stack else None


def _text(instruction: Instruction) -> tuple[str, ...]:
    return instruction.shape, instruction.literal, instruction.attributes


def _differ(one: Origin, other: Origin) -> bool:
    """Inlining adds to the outer end of a name and of a stack, and any pass may drop them."""
    return bool(one.stack and other.stack) and one.stack[0] != other.stack[0]


def _lone(state: PassState, names: Iterable[str]) -> dict[Hashable, Instruction]:
    groups: dict[Hashable, list[Instruction]] = {}
    for instruction in map(state.instructions.__getitem__, names):
        if (
            instruction.op != "fusion"
            and not state.is_plumbing(instruction)
            and (mark := _mark(state.origin(instruction)))
        ):
            groups.setdefault((instruction.op, mark), []).append(instruction)
    return {key: group[0] for key, group in groups.items() if len(group) == 1}
