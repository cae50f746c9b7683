"""Write what runs across a mesh of devices."""

from collections.abc import Sequence
from typing import Any

import jax

from graphtool.renderers.python.block import Block, PythonOperand, Writer
from graphtool.renderers.python.control import function_of_all, stems_or
from graphtool.renderers.python.literals import NoSourceError, call, packed, spell


def _shard_map(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    params = step.params
    if set(params["newly_manual_axes"]) != set(params["mesh"].axis_names):
        raise NoSourceError("a shard_map over only some of its mesh's axes")
    mapped = call(
        "jax.shard_map",
        function_of_all(block, params["jaxpr"], "on_each_shard", operands),
        mesh=block.definitions.mesh(params["mesh"]),
        in_specs=spell(tuple(params["in_specs"])),
        out_specs=packed(map(spell, params["out_specs"])),
        **{} if params["check_vma"] else {"check_vma": "False"},
    )
    return block.assign(stems_or(stems, "result"), call(mapped, *block.texts(operands)))


def _sharding_constraint(
    block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]
) -> Sequence[PythonOperand]:
    sharding = step.params["sharding"]
    if not isinstance(sharding, jax.NamedSharding):
        return operands
    text = call("jax.NamedSharding", block.definitions.mesh(sharding.mesh), spell(sharding.spec))
    return block.assign(stems_or(stems, "placed"), call("lax.with_sharding_constraint", block.text(operands[0]), text))


# These trace only inside a mesh, so they cannot be tried as other forms are.
_COLLECTIVES = {
    **dict.fromkeys(("psum", "psum_invariant"), "lax.psum({0}, {axes})"),
    "pmax": "lax.pmax({0}, {axes})",
    "pmin": "lax.pmin({0}, {axes})",
    "pvary": "lax.pcast({0}, {axes}, to='varying')",
    "axis_index": "lax.axis_index({axis_name})",
    "ppermute": "lax.ppermute({0}, {axis_name}, {perm})",
    "all_gather": "lax.all_gather({0}, {axis_name}, axis={all_gather_dimension}, tiled={tiled})",
    "reduce_scatter": "lax.psum_scatter({0}, {axis_name}, scatter_dimension={scatter_dimension}, tiled={tiled})",
    "all_to_all": "lax.all_to_all({0}, {axis_name}, {split_axis}, {concat_axis}, tiled=True)",
}


def _collective(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    if step.params.get("axis_index_groups"):
        raise NoSourceError(f"{step.op} over groups of devices")
    params = {key: spell(value) for key, value in step.params.items()}
    return block.assign(stems_or(stems, step.op), _COLLECTIVES[step.op].format(packed(block.texts(operands)), **params))


WRITERS: dict[str, Writer] = {
    "shard_map": _shard_map,
    "sharding_constraint": _sharding_constraint,
    **dict.fromkeys(_COLLECTIVES, _collective),
}
