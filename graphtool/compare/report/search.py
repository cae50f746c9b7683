"""Find the edits: first what the user's code does differently, then what follows, then whatever is left."""

from collections.abc import Iterable

from graphtool.compare.changes import CHANGED, Change, FieldChange
from graphtool.compare.diff import Diff
from graphtool.compare.pairing.ops import Pairing
from graphtool.compare.pairing.sides import Provenance, Vertex
from graphtool.compare.report import interface
from graphtool.compare.report.consequences import Causes
from graphtool.compare.report.edits import Edit
from graphtool.compare.report.moves import move_edits
from graphtool.compare.report.op_entries import described
from graphtool.compare.report.remainder import Told, compiler_edit, remaining_changes
from graphtool.compare.report.retyping import Retyping, swaps_in, swaps_text
from graphtool.compare.report.structure import Structure
from graphtool.compare.report.wrappers import wrapper_edits
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import common_name
from graphtool.program.flow import OUTPUT, PORT

_BOOKKEEPING = ("add", "add_any", "dynamic_slice", "dynamic_update_slice")


def find_edits(comparison: Diff, pairing: Pairing) -> tuple[list[Edit], list[Change]]:
    """With the changes that no edit accounts for."""
    search = _EditSearch(pairing)
    edits = search.edits()
    donations = list(interface.donation_edits(pairing))
    renames = interface.rename_edit(pairing, is_alone=not edits and not donations)
    compiled = compiler_edit(pairing) if pairing.is_compiled else None
    new_ends, new_shape = search.has_new_ends or bool(renames), search.has_new_shape or bool(renames or compiled)
    left = remaining_changes(comparison, pairing, Told(search.retyping.swaps, new_ends, new_shape, bool(donations)))
    return [*edits, *donations, *filter(None, [renames, compiled])], list(left)


class _EditSearch:
    def __init__(self, pairing: Pairing) -> None:
        self._pairing = pairing
        self._structure, self._causes = Structure(pairing), Causes(pairing.modules)
        self._deltas = pairing.deltas
        self.retyping = Retyping(pairing)
        self._strays = [vertex for side in pairing[:2] for vertex in side.vertices if not vertex.partner]
        self._settings = {vertex: own for vertex in self._deltas if (own := self.retyping.own_settings(vertex))}
        self._moved = [vertex for vertex, delta in self._deltas.items() if delta.moves]
        self._wrappers = wrapper_edits(pairing)
        # Another optimiser nests its state in another way.
        self.has_new_ends = any(each.is_end or each.provenance == Provenance.UPDATE for each in self._strays)
        self.has_new_shape = bool(self._strays or self._moved or self._wrappers)
        self._casts = self.retyping.casts_among(self._strays)
        # Whatever caused a collective, it is worth an entry, and it is itself the cause of nothing.
        self._collectives = [
            vertex
            for vertex in self._strays
            if vertex.op.kind == Kind.COLLECTIVE and vertex.call in pairing.modules.partners
        ]
        self._apart = self._casts.union(self._collectives)

    def edits(self) -> list[Edit]:
        causes = self._causes
        causes.add([*self._wrappers, *self._structure.weight_edits()])
        for provenance in (Provenance.OWN, Provenance.UPDATE):
            self._add_edits(provenance, self._apart)
            self._follow()
        of_inputs = self.retyping.input_edits()
        incidental = self._casts | (self._bookkeeping() if causes.edits or of_inputs or self._collectives else set())
        self._add_edits(Provenance.DERIVED, incidental | self._apart)
        self._follow()
        causes.add(of_inputs)
        causes.spread(lambda vertex, _: vertex in self._deltas)
        for vertex in causes.unexplained(self.retyping.vertices):
            if edit := self.retyping.edit_for(vertex):
                causes.attach(vertex, edit)
        causes.add(edit for vertex in self._collectives for edit in self._structure.edits([vertex]))
        causes.attach_to_nearest(incidental)
        causes.add(
            self._setting_edit(each, self._deltas[each].types) for each in causes.unexplained(self.retyping.vertices)
        )
        causes.add(self._structure.edits(causes.unexplained(vertex for vertex in self._strays if not vertex.is_end)))
        causes.attach_by_path(vertex for vertex in self._strays if vertex.is_end)
        causes.add(interface.end_edits(self._pairing, causes.unexplained(self._strays)))
        return causes.edits

    def _bookkeeping(self) -> set[Vertex]:
        """A backward pass sums, stacks, reshapes and orders its terms as the forward pass dictates."""
        found = {vertex for vertex in self._moved if vertex not in self._settings}
        found.update(vertex for vertex in self._strays if _only_arranges(vertex) and vertex not in self._apart)
        return {vertex for vertex in found if _provenance_of(vertex) == Provenance.DERIVED and not vertex.is_end}

    def _add_edits(self, provenance: Provenance, incidental: set[Vertex]) -> None:
        def left(vertices: Iterable[Vertex]) -> list[Vertex]:
            of_provenance = [each for each in vertices if _provenance_of(each) == provenance and each not in incidental]
            # A vertex may be in a new checkpoint and have a new setting too.
            return of_provenance if provenance == Provenance.OWN else self._causes.unexplained(of_provenance)

        strays = [each for each in self._causes.unexplained(left(self._strays)) if not each.is_end]
        settings, moved = left(self._settings), left(self._moved)
        self._causes.add(self._structure.edits(strays))
        self._causes.add(self._setting_edit(vertex, self._settings[vertex]) for vertex in settings)
        self._causes.add(move_edits(moved, self._deltas))

    def _setting_edit(self, vertex: Vertex, differences: list[FieldChange]) -> Edit:
        is_type = all(each.what == "type" for each in differences)
        detail = swaps_text(swaps_in(differences)) if is_type else described(differences)
        return Edit(CHANGED, f"output {vertex.name}" if vertex.op.kind == OUTPUT else vertex.name, detail, [vertex])

    def _follow(self) -> None:
        differing = [vertex for vertex in (*self._strays, *self._settings, *self._moved) if vertex not in self._apart]
        self._causes.attach_by_place(vertex for vertex in differing if _provenance_of(vertex) == Provenance.DERIVED)
        self._causes.spread(self._may_follow)

    def _may_follow(self, vertex: Vertex, edit: Edit) -> bool:
        if vertex in self._apart:
            return False
        if vertex.partner:
            has_own_setting = vertex in self._settings and _provenance_of(vertex) != Provenance.DERIVED
            if vertex not in self._deltas or has_own_setting:
                return False
            # A new type that comes from an input is counted with that input.
            return vertex not in self.retyping.from_inputs or bool(self._deltas[vertex].moves)
        if vertex.provenance == Provenance.UPDATE and not vertex.is_end:
            return bool(edit.weights) and not self._structure.is_whole_routine(vertex)
        return vertex.is_end or vertex.provenance == Provenance.DERIVED


def _only_arranges(vertex: Vertex) -> bool:
    is_idle = not (vertex.users and vertex.sources)
    return vertex.op.kind in (Kind.LAYOUT, PORT) or common_name(vertex.name) in _BOOKKEEPING or is_idle


def _provenance_of(vertex: Vertex) -> Provenance:
    """A result that is a gradient changes with the backward pass."""
    if vertex.op.kind == OUTPUT and vertex.sources:
        return vertex.sources[0].provenance
    return vertex.provenance
