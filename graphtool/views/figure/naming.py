"""Name each part of a figure: by the user's name for it, its class or role, and its number of weights."""

import re
from collections.abc import Sequence

from graphtool.errors import count
from graphtool.ir import LayerForm, Node
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import short_name
from graphtool.program.module_names import range_name
from graphtool.program.weight_slices import count_of
from graphtool.program.weights import home_of
from graphtool.support.units import number_text
from graphtool.views import roles
from graphtool.views.figure import blocks
from graphtool.views.figure.arranging import Arrangement, cell_of
from graphtool.views.figure.parts import Form, Part
from graphtool.views.figure.stream import Stream
from graphtool.views.figure.wording import MAX_TITLE, Wording
from graphtool.views.groups import Item

BLOCK_KIND = "block"
# What a weight is called within its layer says nothing of the layer, and nor does XLA's name for it.
_ARRAY_NAME = re.compile(r"\d+|w|W|b|kernel|weight|bias|scale|embedding|.*\.\d+|arg\d+")


class Namer:
    def __init__(self, stream: Stream, arrangement: Arrangement) -> None:
        self._stream, self._arrangement = stream, arrangement

    def wording(self, part: Part, loops: Sequence[Node]) -> Wording:
        """`loops` are those of which the part is shown for one trip."""
        if part.kind == Form.REPEAT:
            return self._of_repeat(part, loops)
        if part.control:
            return self._of_control(part, loops)
        role = self._arrangement.role(part)
        name, class_name = self._name(part), self._class(part)
        weights = self._weights(part, loops)
        if role is None:
            what = class_name or (part.role.name if part.role else self._contents(part))
            return Wording(
                self._titled(part, name, part.above) or what,
                "",
                "" if what == name or not name else what,
                weights,
                BLOCK_KIND,
            )
        is_library = part.layer is not None and part.layer.form == LayerForm.LIBRARY
        # A class says more than ops can, but for a product's sizes.
        is_told_by_class = class_name and (
            not role.is_known or (is_library and role.name in ("norm", roles.AFFINE, roles.GAIN))
        )
        what = class_name if is_told_by_class else role.text
        if role.name in roles.JOINS.values() and not (part.layer and not is_library):
            return Wording(role.name)
        if (
            not name
            or (_is_same(name, role.name) and not part.above)
            or (is_library and name == class_name and role.is_known)
        ):
            title = class_name if is_told_by_class else role.name
            return Wording(title, "", "" if is_told_by_class else role.detail, weights, role.kind)
        if not class_name and (not role.is_known or (part.layer and not self._stream.pieces)):
            what = count(sum(op.count for op in self._stream.with_housed(part.ops)), "op")
        kind = Kind.OTHER if self._stream.is_solver and not part.contractions else role.kind
        return Wording(self._titled(part, name, part.above), "", "" if name.startswith(what) else what, weights, kind)

    def _name(self, part: Part) -> str:
        """The user's own. A bare layer that has none is called as its weights are."""
        role = self._arrangement.role(part) if part.contractions <= 1 else None
        is_bare = role is not None and role.name in (roles.LINEAR, roles.CONV, roles.EMBEDDING, roles.BIAS)
        if is_bare and part.call and not part.call.is_named:
            last = self._stream.modules.path(part.call).rpartition(".")[2]
            return last if last and not last.isdecimal() else part.title
        if is_bare and not part.title and (name := self._name_of_weights(part)):
            return name
        if index := self._place_in_a_list(part):
            return index
        return part.title

    def _name_of_weights(self, part: Part) -> str:
        largest = max(self._stream.pieces_in(part.ops), key=lambda piece: piece.size, default=None)
        home = home_of([largest.array.name]) if largest and largest.array.name else []
        if len(home) > 1:
            home = home[1:]  # the argument's name
        steps = [step for step in home[-2:] if not _ARRAY_NAME.fullmatch(step)]
        outer = {each.recorded_path[-1] for each in self._stream.calls[part.ops[0]].upwards() if each.is_named}
        return steps[-1] if steps and not home[-1].isdecimal() and steps[-1] not in outer else ""

    def _place_in_a_list(self, part: Part) -> str:
        """`layers.3`, for a function whose weights are that item."""
        if part.call is None or part.call.is_named or self._arrangement.role(part):
            return ""
        modules = self._stream.modules
        holder, index = [modules.argument(part.call), *modules.path(part.call).split(".")][-2:]
        return f"{holder}.{index}" if index.isdecimal() and holder and not holder.isdecimal() else ""

    def _titled(self, part: Part, name: str, above: Sequence[str]) -> str:
        """With the names of the calls that the part was lifted out of, as far as they fit. A module's are its path."""
        steps = [step for each in above if each for step in each.split(".")]
        if not (name and steps):
            return name
        own, path = self._name(part), self._stream.modules.path(part.call) if part.call else ""
        if part.layer and own != part.layer.kind:
            holders = path.removesuffix(own).split(".")[:-1] if f".{path}".endswith(f".{own}") else []
            # A wrapper that only calls one module is among the holders, and was never a box.
            starts = [at for at in range(len(holders) - len(steps) + 1) if holders[at] == steps[0]]
            steps = holders[starts[-1] if starts else -len(steps) :]
        while len(steps) > 1 and len(".".join([*steps, name])) > MAX_TITLE - 4:
            steps.pop(0)
        return ".".join([*steps, name])

    def _class(self, part: Part) -> str:
        if part.layer:
            return "" if part.layer.form == LayerForm.FUNCTION and not self._place_in_a_list(part) else part.layer.kind
        if part.kind == Form.CALL and len(part.parts) == 1 and isinstance(only := part.parts[0], Part):
            return self._class(only)
        return ""

    def _contents(self, part: Part) -> str:
        """For a part with no class, where what it holds says what it is."""
        items = self._arrangement.inside(part)
        names = {self._arrangement.role_name(each) or _given_role(each) for each in items}
        if roles.ATTENTION in names:
            return blocks.LAYER if "+" in names else roles.ATTENTION
        if part.title:
            return ""
        return blocks.RESIDUAL if "+" in names and part.contractions else "block"

    def _weights(self, part: Part, loops: Sequence[Node], each: str = "") -> str:
        number = count_of(self._stream.pieces_in(part.drawn_ops), loops)
        return f"{number_text(number)} {each or ('weights' if number > 1 else 'weight')}" if number else ""

    def _of_repeat(self, part: Part, loops: Sequence[Node]) -> Wording:
        units = [[each for each in instance if isinstance(each, Part)] for instance in part.instances]
        role = self._arrangement.role(part)
        main = max(range(len(units[0])), key=lambda at: (units[0][at].contractions, len(units[0][at].ops)))
        first = self.wording(units[0][main], loops)
        if len(units[0]) == 1:
            names = [self._name(unit[0]) for unit in units]
            title = range_name(names) if all(names) else first.title
            what = first.what or (first.title if all(names) and first.title != names[0] else "")
        else:
            names = [self._name(each) for unit in units for each in unit if self._is_like(each, units[0][main])]
            is_all = len(names) == len(units) * len(units[0]) and all(names)
            title = range_name(names) if is_all else role.name if role else self._contents(part)
            what = f"groups of {len(units[0])}" if is_all else role.detail if role else ""
        if role and role.detail and part.note and not self._have_one_role(units):
            what = "" if title == role.name else role.name
        if part.is_side_by_side or part.note:
            what = ", ".join(
                filter(None, (what, "side by side" if part.is_side_by_side else "sizes or constants vary"))
            )
        of_one, of_all = (count_of(self._stream.pieces_in(ops), loops) for ops in (part.drawn_ops, part.ops))
        weights = self._weights(part, loops, "shared" if of_one == of_all else "in the first" if part.note else "each")
        path = self._titled(units[0][main], title, part.above or units[0][0].above)
        return Wording(path, f"×{len(units)}", what, weights, role.kind if role else BLOCK_KIND)

    def _have_one_role(self, units: Sequence[Sequence[Part]]) -> bool:
        """Sizes included. A stack may not give those of its first layer as those of all."""
        return len({tuple(map(self._arrangement.role, unit)) for unit in units}) == 1

    def _is_like(self, part: Part, other: Part) -> bool:
        digits = re.compile(r"\d+")
        is_layers = part.kind == other.kind == Form.CALL
        return is_layers and digits.sub("", part.title) == digits.sub("", other.title)

    def _name_of_layers(self, loop: Part) -> str:
        home = home_of([piece.array.name for piece in self._stream.pieces_in(loop.ops) if piece.array.name])
        return home[-1] if len(home) > 1 and not _ARRAY_NAME.fullmatch(home[-1]) else self._contents(loop)

    def _of_control(self, part: Part, loops: Sequence[Node]) -> Wording:
        assert part.control
        role, trips = self._arrangement.role(part), part.control.trips
        told = role.text if role and role.is_known else ""
        kind = role.kind if role and told else BLOCK_KIND
        title, weights = short_name(part.control.op), self._weights(part, loops)
        if part.kind == Form.BRANCHES:
            return Wording(title, "", told or count(len(part.control.calls), "branch"), weights, kind)
        times, one_trip = f"×{trips}" if trips is not None else "", [*loops, part.control]
        pieces = self._stream.pieces_in(part.ops)
        if count_of(pieces, one_trip) < count_of(pieces, loops):
            calls = [each for each in part.parts if isinstance(each, Part) and each.contractions]
            main = cell_of(part) or (calls[0] if len(calls) == 1 else None)
            layer = self.wording(main, one_trip) if main else Wording(told or self._name_of_layers(part))
            each = self._weights(part, one_trip, "each")
            return Wording(
                self._titled(main or part, layer.title, part.above), times, layer.what or "in a loop", each, kind
            )
        if cell := cell_of(part):
            shared = self._weights(part, loops, "shared")
            return self.wording(cell, loops)._replace(times=times, what="in a loop", weights=shared)
        what = count(trips, "trip") if trips is not None else "until its condition fails"
        what = f"{what}: {told}" if told else what
        return (
            Wording(part.above[-1], "", f"{title}, {what}", weights, kind)
            if part.above
            else Wording(title, "", what, weights, kind)
        )


def _given_role(item: Item) -> str:
    return item.role.name if isinstance(item, Part) and item.role else ""


def _is_same(name: str, role: str) -> bool:
    return re.sub(r"[\W_]", "", name.lower()) == re.sub(r"[\W_]", "", role.lower())
