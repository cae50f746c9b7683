"""A picture passes `check` while its graph and options stay, whichever version drew it."""

import re
from pathlib import Path

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import NamedSharding, PartitionSpec

from graphtool.commands.options.settings import render_options
from graphtool.commands.rendering import Renderer
from graphtool.commands.snapshots import judge
from graphtool.exporters.export import Export
from graphtool.renderers.picture.digest import graph_digest
from graphtool.renderers.picture.style import Style
from graphtool.support.version import VERSION
from graphtool.views.model import ViewOptions
from tests.helpers.support import f32, traced

pytestmark = pytest.mark.usefixtures("folder")


def export_of(function):
    return Export(traced(lambda x: function(x), f32(3)))


def store(format_, edit=lambda stamp: stamp):
    with Renderer([format_], render_options({})) as renderer:
        picture = renderer.render(export_of(jnp.sin))[format_]
    Path("picture").write_bytes(re.sub(rb"graphtool-digest[ \0][\w .]+", lambda found: edit(found[0]), picture))


def verdict(format_, function=jnp.sin, **options):
    return judge("picture", format_, export_of(function), render_options(options), ())


def restyled(stamp):
    return re.sub(rb"\w{16} graph", b"0123456789abcdef graph", stamp)


def in_another_style_and_version(stamp):
    return restyled(stamp).replace(VERSION.encode(), b"9.1.0")


@pytest.mark.parametrize("format_", ["mermaid", "dot", "svg"])
def test_a_change_of_graph_or_options_fails(format_):
    store(format_)
    assert verdict(format_)[1:4] == ("", None, "")
    assert verdict(format_, jnp.cos).problem == verdict(format_, direction="right").problem == "draws something else"


def test_a_change_of_style_alone_passes_with_a_note():
    store("mermaid", in_another_style_and_version)
    note = f"was drawn by another version of graphtool (9.1.0, and this is {VERSION})"
    assert verdict("mermaid")[1:4] == ("", None, note)
    assert verdict("mermaid", jnp.cos).problem == f"{note}, and from another graph or options"


def test_the_first_release_stamped_only_what_it_drew():
    store("mermaid", lambda stamp: stamp.partition(b" graph ")[0])
    assert not verdict("mermaid").problem
    assert "another version of graphtool (0.1," in verdict("mermaid").note
    assert verdict("mermaid", jnp.cos).problem.endswith("may differ only in style")


def test_a_picture_with_no_stamp():
    store("mermaid", lambda stamp: b"")
    assert verdict("mermaid").problem == "was not drawn by graphtool, or is damaged"


def test_the_digest_knows_how_an_input_is_sharded():
    def digest(*axes):
        sharding = NamedSharding(jax.sharding.Mesh(jax.devices(), "data"), PartitionSpec(*axes))
        module = traced(jnp.sin, jax.ShapeDtypeStruct((8, 8), "float32", sharding=sharding), stage="hlo")
        return graph_digest(module, ViewOptions(), Style())

    assert digest("data", None) == digest("data", None) != digest(None, "data")
