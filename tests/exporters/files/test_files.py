"""Every kind of file target, as tools write them and as people save them."""

import contextlib
import functools
import gzip
import io
import json

import jax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jaxlib.mlir.dialects import stablehlo

from graphtool.errors import GraphtoolError
from graphtool.ir import NO_ORIGIN, Origin
from graphtool.ir.calls import inlined_sizes
from graphtool.renderers.json import render_json
from graphtool.renderers.picture.dot import to_dot
from graphtool.renderers.picture.style import Style
from graphtool.renderers.text import render_text
from sample_programs import control_flow
from tests.helpers.commands import refused, run
from tests.helpers.support import ROOT, exported, f32, nodes, op_counts, parsed, viewed, write
from tests.programs import generated
from tests.programs.hlo_texts import SMALL, VARIED

SAVED = ROOT / "tests/saved"


@functools.cache
def sample(kind):
    export = exported(
        control_flow.rnn,
        f32(3, 3),
        f32(7, 3),
        stage=kind if kind in ("hlo", "stablehlo") else "jaxpr",
        keep_native=True,
    )
    return {"text": render_text, "json": render_json}.get(kind, lambda _: export.native)(export.module)


SAVINGS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": lambda text: text.encode("utf-16-be"),
    "tabs": lambda text: text.replace("\n  ", "\n\t"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "log": lambda text: f"compiling HloModule now, see http://x/y\nit's 'odd\"\n{text}\ndone (3 s)\n",
    "shell": lambda text: f"INFO:root:\n{text}metrics {{'loss': 1.0}}\n% ls\n",
    "glog": lambda text: "".join(f"I1225 09:00:00.123456   42 dump.cc:10] {line}" for line in text.splitlines(True)),
    "fence": lambda text: f"# Report\n\nHere it is:\n\n```text\n{text}```\n\nThanks {{all}}\n",
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("kind", ["hlo", "stablehlo", "text", "json"])
def test_files_as_people_save_them(kind, saving):
    assert parsed(SAVINGS[saving](sample(kind))) == unchanged(kind)


@functools.cache
def unchanged(kind):
    return parsed(sample(kind))


def in_field_one(message):
    length, prefix = len(message), b""
    while length >= 0x80:
        prefix, length = prefix + bytes([length & 0x7F | 0x80]), length >> 7
    return b"\x0a" + prefix + bytes([length]) + message


@functools.cache
def binaries():
    jitted, arguments = jax.jit(control_flow.rnn), (f32(3, 3), f32(7, 3))
    lowered = jitted.lower(*arguments)
    proto = lowered.compiler_ir("hlo").as_serialized_hlo_module_proto()
    lowered.compiler_ir("stablehlo").operation.write_bytecode(bytecode := io.BytesIO())
    return {
        "HloModuleProto": proto,
        "HloProto": in_field_one(proto),
        "HloSnapshot": in_field_one(in_field_one(proto)) + b"\x22\x03cpu",
        "bytecode": bytecode.getvalue(),
        "portable": stablehlo.serialize_portable_artifact_str(lowered.as_text(), stablehlo.get_current_version()),
        "jax.export": bytes(jax.export.export(jitted)(*arguments).serialize(vjp_order=1)),
    }


@pytest.mark.parametrize("kind", ["HloModuleProto", "HloProto", "HloSnapshot", "bytecode", "portable", "jax.export"])
def test_binary_files(kind):
    data = binaries()[kind]
    found, expected = op_counts(parsed(data)), op_counts(unchanged("hlo" if kind.startswith("Hlo") else "stablehlo"))
    # Reading a portable artifact merges equal constants.
    assert {op for op in found | expected if found[op] != expected[op]} <= {"stablehlo.constant"}
    with pytest.raises(GraphtoolError, match="dump"):
        parsed(data[: len(data) // 5])


def test_quantised_types():
    quantised = "tensor<2x!quant.uniform<i8:f32, 0.5:2>>"
    text = f"""func.func @main(%a: tensor<2xf32>) -> {quantised} {{
  %0 = stablehlo.uniform_quantize %a : (tensor<2xf32>) -> {quantised}
  return %0 : {quantised}
}}"""
    module = parsed(text)
    assert module.main.nodes[0].results[0].type == "quant.uniform<i8:f32, 5.000000e-01:2>[2]"
    assert parsed(render_text(module)).main.nodes == module.main.nodes


def test_what_a_region_captures_is_a_parameter():
    module = parsed("""func.func @main(%p: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %0 = "stablehlo.if"(%p) ({ stablehlo.return %x : tensor<f32> }, {
    %1 = "vendor.op"(%x) {knob = 3 : i32} : (tensor<f32>) -> tensor<f32>
    stablehlo.return %1 : tensor<f32> }) : (tensor<i1>) -> tensor<f32>
  return %0 : tensor<f32>
}""")
    (choice,) = module.main.nodes
    assert [choice.operands[call.bindings[0].operand] for call in choice.calls] == ["arg1", "arg1"]
    assert nodes(module, "vendor.op")[0].attributes == (("knob", "3"), ("knob.type", "i32"))


def test_broken_stablehlo_has_its_line():
    with pytest.raises(GraphtoolError, match=r"dump:4: .*undeclared"):
        parsed("a log line\n\nfunc.func @main() -> tensor<f32> {\n  return %x : tensor<f32>\n}\n")


def test_a_character_that_cannot_be_seen_is_named():
    with pytest.raises(GraphtoolError, match="dump:2: unexpected no-break space"):
        parsed("func.func @main() { // é\n\xa0\xa0return\n}\n")


@pytest.mark.parametrize("kind", ["hlo", "stablehlo"])
def test_several_modules_in_one_file(kind):
    first, second = (sample(kind).replace("jit_rnn", name) for name in ("first", "second"))
    with pytest.raises(GraphtoolError, match=r"(?s)2 modules.*first.*second.*--module"):
        parsed(first + second)
    assert parsed(first + second, module="sec*") == unchanged(kind)._replace(name="second")
    assert parsed(first + second, module="first") == unchanged(kind)._replace(name="first")


def test_a_dump_directory(folder):
    write("model.py", "def f(x):\n    jax.jit(jnp.cos)(np.ones(2))\n    return jnp.tanh(x) + 1\n")
    run(
        "export",
        "model:f",
        "-s",
        "f32[3]",
        "--stage",
        "optimized",
        XLA_FLAGS="--xla_dump_to=dump --xla_dump_hlo_as_text --xla_dump_hlo_as_proto",
    )
    write(folder / "dump/module_0099.other.before_optimizations.txt", SMALL, header="")
    listed = json.loads(run("list", "dump", "-f", "json").stdout)["modules"]
    (program,) = (each for each in listed if "jit_f" in each["name"])
    assert [each["stage"] for each in program["phases"]] == ["hlo", "optimized", "stablehlo"]
    assert "stablehlo.tanh" in run("export", "dump", "--module", "jit_f", "--stage", "stablehlo").stdout
    assert "--module" in refused("export", "dump")
    assert "is_scheduled" in run("export", "dump", "--module", "jit_f").stdout
    assert "is_scheduled" not in run("export", "dump", "--module", "*jit_f*", "--stage", "hlo").stdout


def test_the_size_limit_holds_after_decompression():
    bomb = gzip.compress(b" " * 5_000_000 + SMALL.encode())
    with pytest.raises(GraphtoolError, match="--max-input-size"):
        parsed(bomb, max_bytes=100_000)
    with pytest.raises(GraphtoolError, match="cut short"):
        parsed(bomb[:-9])


@pytest.mark.parametrize("kind", ["hlo", "text", "json"])
def test_a_cut_file_never_gives_a_graph(kind):
    text = sample(kind).rstrip()
    for end in {*range(0, len(text), 41), *(position for position, char in enumerate(text) if char == "\n")}:
        with pytest.raises(GraphtoolError, match=r"dump:\d+: |empty"):
            parsed(text[:end])


def stored_in_text(module):
    def bare(node):
        return node._replace(origin=Origin(node.origin.scope, node.origin.phase) if any(node.origin[:2]) else NO_ORIGIN)

    return {name: each._replace(nodes=tuple(map(bare, each.nodes))) for name, each in module.computations.items()}


@pytest.mark.slow
@settings(max_examples=settings().max_examples * 3)
@given(generated.modules())
def test_text_and_json_read_back_whatever_the_names(module):
    assert parsed(render_json(module)) == module
    assert parsed(render_text(module)) == module._replace(computations=stored_in_text(module))
    assert parsed(render_text(module, with_source=True)) == parsed(render_text(module))


@pytest.mark.parametrize("path", sorted(SAVED.glob("*-v*")), ids=lambda path: path.name)
def test_every_format_version_still_opens(path):
    module = parsed(path.read_bytes())
    counts = op_counts(module)
    assert (counts["tanh"], counts["scan"] + counts["while"]) == (1, 1)
    assert [node.trips for node in nodes(module) if node.trips] == [20]
    assert [each.name for each in module.main.parameters] == ["weights", "tokens"]


@pytest.mark.parametrize("path", sorted(SAVED.glob("*-v2.*")), ids=lambda path: path.name)
def test_version_2_has_layers_and_the_tree_of_the_result(path):
    module = parsed(path.read_bytes())
    assert [layer.kind for layer in nodes(module, "tanh")[0].origin.layers][-1] == "Cell"
    assert dict(module.attributes)["result_tree"] == "[*, *]"


@pytest.mark.parametrize("kind, old, new", [("text", "text 3", "text 4"), ("json", '"schema": 3', '"schema": 4')])
def test_a_later_version_is_refused(kind, old, new):
    with pytest.raises(GraphtoolError, match="version 4"):
        parsed(sample(kind).replace(old, new))


_PIECES = [
    *'{}()[]",=%@#`\\\n :-*',
    "ROOT ",
    "ENTRY ",
    "0",
    "99999999999999999999",
    "null",
    "parameter(0)",
    "tuple",
    "while",
    "/*",
    "//",
    "carry ",
]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["hlo", "varied", "text", "json"])
@settings(max_examples=settings().max_examples * 5)
@given(
    edits=st.lists(
        st.tuples(st.floats(0, 1), st.integers(0, 12), st.sampled_from(["", *_PIECES])), min_size=1, max_size=3
    )
)
def test_any_damage_ends_in_a_graph_or_a_clean_error(kind, edits):
    text = VARIED if kind == "varied" else sample(kind)
    for place, length, piece in edits:
        start = int(place * len(text))
        text = text[:start] + piece + text[start + length :]
    with contextlib.suppress(GraphtoolError), pytest.MonkeyPatch.context() as patch:
        # XLA's parser, which gets a second try at some of these, takes a process each.
        patch.setattr("graphtool.exporters.files.native_readers.hlo_text_in_full", lambda text, file: "")
        module = parsed(text)
        assert render_text(parsed(render_text(module))) == render_text(module)
        view = viewed(module)
        assert sum(box.ops for box in view.boxes()) == inlined_sizes(module)[module.entry]
        assert to_dot(view, Style()).startswith("digraph")
