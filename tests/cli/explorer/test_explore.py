"""The commands, the plain prompt and the terminal app."""

import asyncio
import os
import pty
import subprocess
import time
from pathlib import Path

import pytest
from jaxlib._hlo import hlo_module_from_text

from graphtool.cli.explorer.app import Explorer
from graphtool.cli.explorer.commands import Session
from graphtool.cli.explorer.describing import facts
from graphtool.cli.explorer.widgets import Page
from graphtool.commands.targets import resolve
from graphtool.errors import GraphtoolError
from graphtool.exporters.hlo.parser import parse_hlo
from graphtool.program.node_names import shown_name
from graphtool.usercode.frames import FrameMaker
from graphtool.views.build import build_view
from sample_programs import control_flow
from tests.helpers import oracles
from tests.helpers.commands import COMMAND, run
from tests.helpers.support import ROOT, exported, f32, labels, parsed
from tests.programs import zoo
from tests.programs.hlo_texts import SMALL, VARIED

DIAMOND = """HloModule m
fused { p = f32[4] parameter(0)
  ROOT inner = f32[4] tanh(p) }
ENTRY main {
  x = f32[4] parameter(0)
  top.1 = f32[4] exponential(x), metadata={op_name="[red]outer/inner/exp" op_type="Exp"}
  left.2 = f32[4] negate(top.1)
  far.3 = f32[4] fusion(left.2), kind=kLoop, calls=fused, backend_config={"tile":8}
  right.4 = f32[4] sine(top.1)
  join.5 = f32[4] subtract(far.3, right.4)
  ROOT last.6 = f32[4] abs(join.5)
}
"""


def session_of(text):
    return Session(parse_hlo(text, "m.hlo", FrameMaker()))


def listed(session, command):
    return [shown_name(session.export.module, session.program.node(place)) for place in session.run(command).places]


@pytest.mark.parametrize(
    "command, names",
    [
        ("list name FT", "left.2"),
        ("list .4", "right.4"),
        ("list op_name inner", "top.1"),
        ("list op_type exp", "top.1"),
        ("%JOIN.5", "top.1 left.2 far.3 right.4 join.5 last.6"),
        ("join.5 0", "join.5"),
        ("join.5 9 / far.3 right.4", "far.3 right.4 join.5 last.6"),
        ("allpaths join.5 top.1", "top.1 left.2 far.3 right.4 join.5"),
        ("allpaths top.1 join.5 3", "top.1 right.4 join.5"),
        ("allpaths left.2 right.4", ""),
        ("fused", "p inner"),
        ("search negate", "left.2"),
        ("/outer exponential", "top.1"),
    ],
)
def test_commands(command, names):
    assert listed(session_of(DIAMOND), command) == names.split()


def test_its_pictures_take_the_chosen_colours():
    session = Session(parse_hlo(DIAMOND, "m.hlo", FrameMaker()), "flops")
    assert session.run("join.5").picture.colour_by == "flops"


def test_switches_change_the_listing_and_the_picture():
    session = session_of(DIAMOND)

    def shown():
        answer = session.run("far.3 0")
        return (
            "tanh" in answer.text,
            "tanh" in labels(build_view(session.program, answer.picture)),
            "tile" in answer.text,
        )

    assert shown() == (True, True, False)
    assert session.run("backend_config").text == "backend_config is off\n"
    session.run("backend_config ON"), session.run("show_fusion_subcomputations off")
    assert shown() == (False, False, True)


@pytest.mark.parametrize(
    "command, words",
    [
        ("lsit computations", "Did you mean list?"),
        ("info jion.5", "Did you mean join.5?"),
        ("join.5 wide", "WIDTH"),
        ("extract fused", "is a computation"),
        ("allpaths x inner", "different computations"),
    ],
)
def test_a_wrong_command_gets_a_suggestion(command, words):
    with pytest.raises(GraphtoolError) as error:
        session_of(DIAMOND).run(command)
    assert words in str(error.value)


@pytest.mark.parametrize("height, instructions", [("", 6), ("0", 3), ("1", 5)])
def test_extract_stops_at_its_height(height, instructions):
    module = hlo_module_from_text(session_of(DIAMOND).run(f"extract join.5 {height}").text)
    assert len(module.computations()[-1].instructions()) == instructions


@pytest.mark.parametrize("name", ["varied", "rnn", "constants", "indexing"])
def test_xla_parses_the_extract_of_every_instruction(name):
    function, arguments = zoo.PROGRAMS.get(name, (None, None))
    session = session_of(
        exported(function, *arguments, stage="optimized", keep_native=True).native if function else VARIED
    )
    for _, node in session.program.everything:
        for height in ("", "0"):
            text = session.run(f"extract {node.original} {height}").text
            oracles.assert_is_the_hlo(parsed(text), text)


def test_an_extract_of_a_jaxpr_is_a_graph():
    session = Session(exported(control_flow.rnn, f32(3, 3), f32(7, 3)))
    assert [node.op for node in parsed(session.run("extract scan:tanh 1").text).main.nodes] == ["add", "tanh"]
    assert len(parsed(session.run("extract scan").text).computations) == 2


def test_piped_commands_go_on_after_an_error_and_can_compile_first(folder):
    Path("m.hlo").write_text(SMALL)
    done = run("explore", "--text_hlo=m.hlo", stdin="nonsense\ninfo b\nquit\ninfo a\n")
    assert "nonsense" in done.stderr
    assert done.stdout.startswith("b = negate(a) -> f32[2]\n")
    assert "parameter" not in done.stdout
    assert "fusion" in run("explore", "m.hlo", "--platform", "CPU", stdin="list computations\n").stdout


def test_the_prompt_completes_remembers_and_opens_pictures(folder):
    Path("m.hlo").write_text(DIAMOND)
    ours, theirs = pty.openpty()
    command = [*COMMAND, "explore", "m.hlo", "--plain", "--browser", "cp -t ."]
    environment = os.environ | {"XDG_STATE_HOME": str(folder), "TERM": "dumb"}
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment):
        for keys in (b"JOI\t 1\n", b"exit\n"):
            seen = b""
            while b"graphtool> " not in seen:
                seen += os.read(ours, 4096)
            os.write(ours, keys)
    assert Path("graphtool/history").read_text().split()[:2] == ["join.5", "1"]
    deadline = time.monotonic() + 10
    while not Path("view.svg").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert ">subtract<" in Path("view.svg").read_text()


def drive(target, script):
    """Runs the app headless at 80×24. `script` gets it and a function that presses keys and says where it is."""
    app = Explorer(Session(target.read(keep_native=True)), target)

    async def main():
        async with app.run_test(size=(80, 24)) as pilot:

            async def press(*keys):
                await pilot.press(*keys)
                await app.workers.wait_for_complete()
                await pilot.pause()
                return shown_name(app.program.module, app.program.node(app.ops.place))

            await script(app, press)

    asyncio.run(main())


def screen(app):
    return app.export_screenshot().replace("&#160;", " ")


@pytest.mark.slow
def test_the_app_follows_edges_enters_calls_and_goes_back(folder):
    Path("m.hlo").write_text(DIAMOND)

    async def script(app, press):
        assert await press() == "top.1"
        assert "[red]outer" in screen(app)
        assert await press("u", "down", "enter") == "right.4"
        assert await press("u") == "join.5"
        assert await press("o", "enter") == "far.3"
        assert await press("enter") == "inner"
        assert await press("c") == "far.3"
        assert await press("b", "b", "b") == "join.5"
        assert await press("slash", *"f32[4] sine", "enter") == "right.4"
        assert await press("colon", *"allpaths left.2 right.4", "enter", "escape") == "right.4"
        await press("w", *"out.svg", "enter")
        assert ">sine<" in Path("out.svg").read_text()
        assert await press("shift+tab", "down") == "top.1"
        assert len(app.ops.places) == 1
        await press("question_mark")
        assert isinstance(app.screen, Page)
        assert "show_fusion_subcomputations" in screen(app)

    drive(resolve("m.hlo", {})[0], script)


def test_the_app_opens_on_the_modules_and_lists_the_ops_of_one():
    pytest.importorskip("flax")

    async def script(app, press):
        assert "blocks.11" in screen(app)
        await press("shift+tab", *["down"] * 6, "enter")
        modules = [dict(facts(app.program, place)).get("module", "blocks.2") for place in app.ops.places]
        assert {each.removeprefix("blocks.2") for each in modules} == {"", ".reduce", ".mix", ".norm", ".restore"}

    inputs = {"inputs": "sample_programs.resnet:classify_inputs"}
    drive(resolve("sample_programs.resnet:classify", inputs, str(ROOT))[0], script)


def test_the_app_moves_between_stages_by_source_line():
    async def script(app, press):
        assert await press("slash", *"reduce_max", "enter") == "reduce_max"
        (line,) = app.program.node(app.ops.place).origin.source[:1]
        assert f"control_flow.py:{line.line}" in screen(app)
        assert "return" in screen(app)
        await press("s")
        assert app.stage == "stablehlo"
        assert "stablehlo.reduce" in {app.program.node(place).op for place in app.ops.places}
        assert {app.program.node(place).origin.source[0].line for place in app.ops.places} == {line.line}
        assert (await press("b"), app.stage) == ("reduce_max", "jaxpr")

    drive(resolve("rnn", {}, str(ROOT))[0], script)
