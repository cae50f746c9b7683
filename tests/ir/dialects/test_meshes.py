"""Groups of devices and shardings, in each spelling, against NumPy on the grid of devices and JAX's own shardings."""

import math

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphtool.ir import Computation, Module, Node
from graphtool.ir.dialects.meshes import axes_of, read_groups
from graphtool.ir.dialects.shardings import StatedShardings, written
from graphtool.ir.placement import Mesh

EMPTY = Module("", "hlo", "main", {"main": Computation("main", (), (), ())})


def listed(numbers):
    return ",".join(map(str, numbers))


@st.composite
def grids(draw):
    """A mesh, its grid of devices, and that grid as XLA abbreviates it."""
    sizes = draw(st.lists(st.integers(2, 4), min_size=1, max_size=3))
    order = draw(st.permutations(range(len(sizes))))
    grid = np.arange(math.prod(sizes)).reshape(sizes).transpose(order)
    mesh = Mesh(tuple(zip("abc", grid.shape, strict=False)), tuple(map(int, grid.flat)))
    return mesh, grid, sizes, order


@given(grids(), st.data())
def test_the_axes_of_a_collective(drawn, data):
    mesh, grid, sizes, order = drawn
    along = data.draw(st.lists(st.sampled_from(range(grid.ndim)), min_size=1, unique=True))
    moved = [*(each for each in range(grid.ndim) if each not in along), *along]
    groups = grid.transpose(moved).reshape(-1, math.prod(grid.shape[each] for each in along)).tolist()
    made_up = ",".join(f"'axis_{at}'={size}" for at, size in enumerate(grid.shape))
    chosen = ",".join(f"'axis_{at}'" for at in along)
    spellings = [
        "{" + ",".join(f"{{{listed(each)}}}" for each in groups) + "}",
        str(groups),
        f"[{len(groups)},{len(groups[0])}]<=[{listed(sizes)}]T({listed(order[each] for each in moved)})",
        f"mesh[{made_up}], device_ids=([{listed(sizes)}]T({listed(order)})) {{{chosen}}}",
        f"mesh[{made_up}], device_ids=({listed(grid.flat)}) {{{chosen}}}",
    ]
    expected = tuple("abc"[each] for each in sorted(along))
    for text in spellings:
        assert read_groups(text) == tuple(map(tuple, groups))
        node = Node("n", "all-reduce", attributes=(("replica_groups", text),))
        assert axes_of(node, [mesh], grid.size) == expected
        assert axes_of(node, [], grid.size) == ()
    pairs = zip(grid.flat, np.roll(grid, 1, along).flat, strict=True)
    text = "{" + ",".join(f"{{{listed(each)}}}" for each in pairs) + "}"
    assert (
        axes_of(Node("n", "collective-permute", attributes=(("source_target_pairs", text),)), [mesh], None) == expected
    )


@given(grids(), st.data())
def test_tiles_get_the_names_of_their_axes(drawn, data):
    mesh, grid, *_ = drawn
    axes = data.draw(st.permutations(range(grid.ndim)))
    uses = [data.draw(st.integers(0, 2)) for _ in axes]
    rows, columns, unused = ([axis for axis, use in zip(axes, uses, strict=True) if use == at] for at in range(3))
    tiles = [math.prod(grid.shape[each] for each in part) for part in (rows, columns, unused)]
    text = (
        f"{{devices=[{listed(tiles)}]{listed(grid.transpose(rows + columns + unused).flat)} last_tile_dim_replicate}}"
    )
    (found,) = StatedShardings(EMPTY, [mesh]).read(text, "f32[64,64]")
    assert found.dims == tuple(tuple("abc"[each] for each in part) for part in (rows, columns))
    assert found.ways == tuple(tiles[:2])


@pytest.mark.parametrize("spec", [("a", None), (None, ("b", "a")), ("b", "a"), ()])
def test_types_are_written_as_jax_writes_them(spec):
    kinds = (jax.sharding.AxisType.Explicit,) * 2
    sharding = jax.NamedSharding(jax.sharding.AbstractMesh((4, 2), ("a", "b"), kinds), jax.P(*spec))
    own = jax.make_jaxpr(abs)(jax.ShapeDtypeStruct((8, 16), "float32", sharding=sharding)).in_avals[0].str_short(True)
    stated = StatedShardings(EMPTY, [Mesh((("a", 4), ("b", 2)))])
    assert written("f32[8,16]", stated.read(str(sharding._to_xla_hlo_sharding(2)), "f32[8,16]")[0]) == own


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{devices=[4,1,2]<=[8] last_tile_dim_replicate}", "f32[8/4,4]"),
        ("{mesh['x'=4], [{'x':(1)2}, {'x':(2)2}]}", "f32[8@x(2 of 4),4@x(2 of 4)]"),
        ("{mesh['x'=4,'y'=2], [{'x'}, {}], unreduced={'y'}}", "f32[8@x,4]{U:y}"),
        ("P(None, ('x', 'y')) on (x=2, y=2)", "f32[8,4@(x,y)]"),
        ('#sdy.sharding<@mesh, [{"x", ?}, {}]>', None),
        ("{maximal device=1}", None),
        ("{devices=[4,1]<=[8]}", None),
        ("{devices=[99999999,99999999]<=[99999999,99999999]}", None),
        ("{mesh['x'=4], [{'y'}, {}]}", None),
        ("{devices=[2]0,1}", None),
    ],
)
def test_what_is_not_stated_is_not_known(text, expected):
    (found,) = StatedShardings(EMPTY).read(text, "f32[8,4]")
    assert (found and written("f32[8,4]", found)) == expected


@pytest.mark.parametrize(
    "text", ["[2,4]<=[7]", "[2,4]<=[4,2]T(0,0)", "mesh['x'=0] {'x'}", "mesh['x'=4] {'x':(3)2}", "[…]"]
)
def test_groups_that_cannot_be(text):
    assert read_groups(text) is None
