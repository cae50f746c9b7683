"""The parts of the app's screen. Names are always `Text`, never markup."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.geometry import Region, Size
from textual.message import Message
from textual.screen import ModalScreen
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widgets import OptionList, Static

from graphtool.cli.explorer import describing
from graphtool.errors import shorten
from graphtool.ir.dialects.facts import Kind
from graphtool.ir.dialects.ops import kind_of
from graphtool.program.program import Place, Program
from graphtool.renderers.source_lines import source_line

_OP_COLOURS = {
    Kind.CONTRACTION: "bright_blue",
    Kind.REDUCTION: "magenta",
    Kind.COLLECTIVE: "yellow",
    Kind.EFFECT: "red",
}


class OpList(ScrollView, can_focus=True):
    """Draws only the rows in view, since a computation may have 40,000."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(keys, f"move({step})", show=False)
        for keys, step in [
            ("up,k", -1),
            ("down,j", 1),
            ("pageup", -10),
            ("pagedown", 10),
            ("home", -(10**9)),
            ("end", 10**9),
        ]
    ]

    class Moved(Message):
        pass

    def __init__(self, program: Program) -> None:
        super().__init__(id="ops")
        self.program = program
        self.places: Sequence[Place] = ()
        self.cursor = 0

    @property
    def place(self) -> Place | None:
        return self.places[self.cursor] if self.places else None

    def show(self, places: Sequence[Place], cursor: int) -> None:
        self.places, self.cursor = places, cursor
        self.virtual_size = Size(0, len(places))
        self.action_move(0)

    def action_move(self, step: int) -> None:
        self.cursor = max(0, min(self.cursor + step, len(self.places) - 1))
        self.scroll_to_region(Region(0, max(0, self.cursor - 1), 1, 3), animate=False, immediate=True, force=True)
        self.refresh()
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            self.action_move(self.scroll_offset.y + offset.y - self.cursor)

    def render_line(self, y: int) -> Strip:
        row, width = self.scroll_offset.y + y, self.size.width
        if row >= len(self.places):
            return Strip.blank(width, self.rich_style)
        place = self.places[row]
        name, op, operands, types = describing.in_brief(self.program, place)
        # The end of a long name is what tells it from its neighbours.
        name = name if len(name) <= width * 0.4 else f"…{name[1 - int(width * 0.4) :]}"
        colour = _OP_COLOURS.get(kind_of(self.program.node(place)), "")
        text = Text.assemble(
            name, " ", (op, f"bold {colour}"), " ", (shorten(types, 30), "cyan"), " ", (operands, "dim")
        )
        text.truncate(width, overflow="ellipsis", pad=True)
        if row == self.cursor:
            text.stylize("reverse not dim")
        return Strip(text.render(self.app.console), width).apply_style(self.rich_style)


def details(program: Program, place: Place, folder: str) -> Text:
    facts = [
        Text.assemble((f"{key:<11} ", "dim"), shorten(value, 400)) for key, value in describing.facts(program, place)
    ]
    source = program.node(place).origin.source
    if not source or not (code := source_line(source[0], folder)):
        return Text("\n").join(facts)
    from rich.syntax import Syntax

    highlighted = Syntax("", "python", theme="ansi_dark", background_color="default").highlight(code)
    highlighted.rstrip()
    return Text("\n").join(
        [Text.assemble((f"{source[0].file.rpartition('/')[2]}:{source[0].line}  ", "yellow"), highlighted), *facts]
    )


class Picker(ModalScreen[int]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss")]

    def __init__(self, title: str, choices: Sequence[str]) -> None:
        super().__init__()
        self._list = OptionList(*(Text(choice, no_wrap=True, overflow="ellipsis") for choice in choices))
        self._list.border_title = title

    def compose(self) -> ComposeResult:
        yield self._list

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_index)


class Page(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q,enter,question_mark", "dismiss")]
    MAX_LINES = 500

    def __init__(self, text: str) -> None:
        super().__init__()
        lines = text.splitlines()
        if len(lines) > self.MAX_LINES:
            lines[self.MAX_LINES :] = ["… `explore --plain` prints it all."]
        self.text = "\n".join(lines)

    def compose(self) -> ComposeResult:
        with VerticalScroll() as frame:
            frame.border_subtitle = "Esc closes"
            yield Static(Text(self.text))
