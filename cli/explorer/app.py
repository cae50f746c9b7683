"""The terminal app."""

import gc
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple, TypeVar

from rich.text import Text
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Input, Static, Tree

from graphtool.cli.explorer import describing, showing
from graphtool.cli.explorer.commands import HELP, Session
from graphtool.cli.explorer.scope_tree import ScopeTree, Subtree, places_in
from graphtool.cli.explorer.widgets import OpList, Page, Picker, details
from graphtool.commands.targets import Target
from graphtool.errors import GraphtoolError
from graphtool.ir import Frame
from graphtool.ir.syntax import printable
from graphtool.program.node_names import shown_name
from graphtool.program.program import Place, Program
from graphtool.stages import STAGES
from graphtool.support.isolation import stop_workers
from graphtool.views.model import ViewOptions

KEYS = """\
↑ ↓  Move              Tab  Next pane       Space  Open a branch of the tree
o    To an operand     u    To a user       Enter  Into a call
c    To a caller       b    Back            s      The same line, a stage on
/    Search names, ops, types, scopes and file:line; every word must match
p    Open a picture of the op's neighbours, or of the tree's computation
w    Write that picture to a file           :      A command     q  Quit
"""
# They stand in the line that is typed in, since showing and hiding that would lay the whole screen out again.
_HINTS = "o operand  u user  ⏎ call  b back  / search  s stage  p picture  ? keys"
_PROMPTS = {"search": "name, op, type, scope or file:line", "command": "command; try help", "write": "picture.svg"}
_MAX_CHOICES = 200
_Result = TypeVar("_Result")


class _ShownOps(NamedTuple):
    stage: str
    title: str
    places: Sequence[Place]
    cursor: int = 0


class Explorer(App[None]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #scopes { width: 28%; max-width: 40; }
    #scopes, #ops, #details { border: round $panel-lighten-3; background: $surface; scrollbar-size: 1 1; }
    #scopes:focus, #ops:focus, #details:focus { border: round $accent; }
    #scopes, #ops, #details { border-title-color: $text; }
    #ops { height: 1fr; overflow-x: hidden; overflow-y: scroll; }
    #details { height: 45%; overflow-y: scroll; }
    #line { border: none; height: 1; padding: 0 1; }
    #line > .input--placeholder { color: $text-muted; }
    Picker, Page { align: center middle; }
    Picker OptionList, Page VerticalScroll { width: 100%; height: auto; max-height: 100%; border: round $accent; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("o,left", "follow('operand')"),
        Binding("u,right", "follow('user')"),
        Binding("enter", "enter_call"),
        Binding("c", "follow('caller')"),
        Binding("b,backspace", "go_back"),
        Binding("slash", "ask('search')"),
        Binding("colon", "ask('command')"),
        Binding("s", "next_stage"),
        Binding("p", "open_picture"),
        Binding("w", "ask('write')"),
        Binding("escape", "close_line"),
        Binding("question_mark", "keys"),
        Binding("q", "quit"),
    ]

    def __init__(self, session: Session, target: Target, browser: str | None = None) -> None:
        super().__init__()
        self._target, self._browser = target, browser
        self.stage = target.options.stage or session.export.module.dialect
        self._sessions = {self.stage: session}
        self._history: list[_ShownOps] = []
        self._title = self._asking = ""
        self._wanted_picture = ViewOptions()
        self.scopes, self.ops = ScopeTree(), OpList(session.program)
        self._facts, self._line = Static(), Input(placeholder=_HINTS, id="line")
        self._line.can_focus = self._line.cursor_blink = False
        self._details = VerticalScroll(self._facts, id="details")

    @property
    def session(self) -> Session:
        return self._sessions[self.stage]

    @property
    def program(self) -> Program:
        return self.session.program

    def compose(self) -> ComposeResult:
        yield Horizontal(self.scopes, Vertical(self.ops, self._details))
        yield self._line

    def on_mount(self) -> None:
        self._load_tree()
        self._show(self._computation(self.program.module.entry))
        self.ops.focus()
        self.call_after_refresh(self.run_worker, self._get_ready, thread=True)

    def _get_ready(self) -> None:
        """Some key would otherwise pay for indexing every op, and another for the collector's walk over them all."""
        self.session.search.for_words("x")
        gc.freeze()

    def _load_tree(self) -> None:
        self.scopes.load(self.program)
        self.scopes.border_title = self.stage

    def _computation(self, name: str, cursor: int | None = None) -> _ShownOps:
        computation = self.program.module.computations[name]
        first_op = len(computation.parameters) if computation.nodes else 0
        return _ShownOps(
            self.stage,
            shown_name(self.program.module, computation),
            self.program.places(name),
            first_op if cursor is None else cursor,
        )

    def _show(self, listing: _ShownOps) -> None:
        if listing.stage != self.stage:
            self.stage = listing.stage
            self._load_tree()
        self._title, self.ops.program = listing.title, self.program
        self.ops.border_title = Text(printable(f"{listing.title} · {len(listing.places):,}"))
        self.ops.show(listing.places, listing.cursor)

    def _go(self, listing: _ShownOps) -> None:
        self._history.append(_ShownOps(self.stage, self._title, self.ops.places, self.ops.cursor))
        self._show(listing)

    def _say(self, message: object, is_error: bool = False) -> None:
        self.notify(str(message), severity="error" if is_error else "information", markup=False)

    def on_op_list_moved(self) -> None:
        place = self.ops.place
        self._facts.update(details(self.program, place, self._target.folder) if place else "")
        self._details.border_title = Text(describing.in_brief(self.program, place)[0] if place else "")
        self._details.scroll_home(animate=False, immediate=True)

    def on_tree_node_highlighted(self, event: Tree.NodeHighlighted[Subtree]) -> None:
        if self.scopes.has_focus and (branch := event.node.data) and not branch.callees:
            whole = self._computation(branch.computation)
            part = (
                _ShownOps(self.stage, "/".join(branch.path), places_in(self.program, branch)) if branch.path else whole
            )
            self._show(part)

    def on_tree_node_selected(self, event: Tree.NodeSelected[Subtree]) -> None:
        event.node.expand()
        self.ops.focus()

    def _choose(self, what: str, choices: Sequence[str], then: Callable[[int], None]) -> None:
        if len(choices) > 1:
            self.push_screen(Picker(what, choices), lambda chosen: None if chosen is None else then(chosen))
        elif choices:
            then(0)
        else:
            self._say(f"This op has no {what}.")

    def action_follow(self, what: str) -> None:
        if place := self.ops.place:
            found = {"operand": self.program.operands, "user": self.program.users}.get(
                what, lambda _: self.program.callers[place.computation]
            )(place)
            if len(found) > _MAX_CHOICES:
                self._go(_ShownOps(self.stage, f"{what}s", found))
            else:
                lines = [describing.line(self.program, each) for each in found]
                self._choose(what, lines, lambda chosen: self._go(self._computation(*found[chosen])))

    def action_enter_call(self) -> None:
        if place := self.ops.place:
            calls = self.program.node(place).calls
            roles = [printable(f"{call.role} {call.case}") for call in calls]
            self._choose("call", roles, lambda chosen: self._go(self._computation(calls[chosen].computation)))

    def action_go_back(self) -> None:
        if self._history:
            self._show(self._history.pop())

    def action_keys(self) -> None:
        self.push_screen(Page(f"{KEYS}\n{HELP}"))

    def action_ask(self, what: str) -> None:
        self._asking, self._line.placeholder, self._line.can_focus = what, _PROMPTS[what], True
        self._wanted_picture = self._picture() if what == "write" else ViewOptions()
        self.set_focus(self._line, scroll_visible=False)

    def action_close_line(self) -> None:
        self.set_focus(self.ops, scroll_visible=False)
        self._line.placeholder, self._line.value, self._line.can_focus = _HINTS, "", False

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.action_close_line()
        if self._asking == "write":
            export, view, path = self.session.export, self._wanted_picture, event.value.strip() or _PROMPTS["write"]
            self._in_background(lambda: showing.save_picture(export, view, path), lambda _: self._say(f"Wrote {path}"))
        elif self._asking == "command":
            self._run(event.value)
        elif found := self.session.search.for_words(event.value):
            self._go(_ShownOps(self.stage, f"search {event.value}", found))
        else:
            self._say(f"Nothing matches {event.value}.")

    def _run(self, command: str) -> None:
        try:
            answer = self.session.run(command)
        except GraphtoolError as error:
            self._say(error, is_error=True)
            return
        if answer.quits:
            self.exit()
        elif answer.places:
            self._go(
                _ShownOps(
                    self.stage, command, answer.places, answer.places.index(answer.centre) if answer.centre else 0
                )
            )
            if answer.picture:
                self._open(answer.picture)
        elif answer.text:
            self.push_screen(Page(answer.text))

    def _picture(self) -> ViewOptions:
        place = self.ops.place
        if place is None:
            return ViewOptions()
        if not self.scopes.has_focus:
            return self.session.picture_of(place.computation, self.session.search.neighbourhood(place, 2), [place])
        is_whole = len(self.ops.places) == len(self.program.places(place.computation))
        return self.session.picture_of(
            place.computation,
            [] if is_whole else [each for each in self.ops.places if each.computation == place.computation],
        )

    def action_open_picture(self) -> None:
        self._open(self._picture())

    def _open(self, view: ViewOptions) -> None:
        export = self.session.export
        self._in_background(lambda: showing.open_picture(export, view, self._browser), self._say)

    def action_next_stage(self) -> None:
        if not self._target.is_python:
            self._say("A file has only one stage.")
            return
        stage = STAGES[(STAGES.index(self.stage) + 1) % len(STAGES)]
        source = self.program.node(self.ops.place).origin.source if self.ops.place else ()
        self._reach(stage, source[0] if source else None)

    def _reach(self, stage: str, line: Frame | None) -> None:
        if stage not in self._sessions:
            self._say(f"Tracing to {stage}…")
            # The user's prints would land on top of the screen.
            target = self._target.with_options(stage=stage).with_imports(quiet=True)

            def arrive(session: Session) -> None:
                self.clear_notifications()
                self._sessions[stage] = session
                self._reach(stage, line)

            self._in_background(lambda: Session(target.read(keep_native=True), self.session.colour_by), arrive)
            return
        program = self._sessions[stage].program
        if line and (places := self._sessions[stage].search.on_line(line)):
            self._go(_ShownOps(stage, str(line), places))
        else:
            self._go(_ShownOps(stage, program.module.entry, program.places(program.module.entry)))
            self._say(f"No op of {line} is left at this stage." if line else "That op has no source line.")

    def _in_background(self, work: Callable[[], _Result], then: Callable[[_Result], None]) -> None:
        def run() -> None:
            try:
                result = work()
            except GraphtoolError as error:
                self.call_from_thread(self._say, error, is_error=True)
            else:
                self.call_from_thread(then, result)

        self.run_worker(run, thread=True)

    def on_unmount(self) -> None:
        stop_workers()
