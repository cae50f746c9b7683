"""Write what reads and writes refs, what prints, and what raises."""

import keyword
from collections.abc import Sequence
from typing import Any

import jax

from graphtool.control_flow import faults
from graphtool.renderers.python.block import Block, PythonOperand, Writer
from graphtool.renderers.python.forms import slice_text
from graphtool.renderers.python.layout import tidy
from graphtool.renderers.python.literals import NoSourceError, call, dict_of, spell
from graphtool.renderers.python.naming import identifier
from graphtool.renderers.python.trees import TreeWriter


def _place(block: Block, step: Any, ref: PythonOperand, indices: Sequence[PythonOperand]) -> tuple[str, str]:
    """A ref or a view of one, and a subscript."""
    subscripts = []
    for indexer in jax.tree.unflatten(step.params["tree"], [block.text(each, is_bare=True) for each in indices]):
        if not hasattr(indexer, "indices"):
            raise NoSourceError("a reshaped or reinterpreted view of a ref")
        parts = [_index(each, size) for each, size in zip(indexer.indices, indexer.shape, strict=True)]
        subscripts.append(", ".join(parts) if set(parts) - {":"} else "...")
    *views, last = subscripts or ["..."]
    return block.text(ref) + "".join(f".at[{each}]" for each in views), last


def _index(index: Any, size: int) -> str:
    if not hasattr(index, "stride"):
        return str(index)
    if isinstance(index.start, str) or isinstance(index.size, str):
        return call("jax.ds", str(index.start), str(index.size), str(index.stride))
    return slice_text(index.start, index.start + index.size * index.stride, index.stride, size)


def _get(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    ref, subscript = _place(block, step, operands[0], operands[1:])
    return block.assign([stems[0] or f"{ref.partition('.')[0].lower()}_value"], f"{ref}[{subscript}]")


def _swap(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    ref, subscript = _place(block, step, operands[0], operands[2:])
    value = block.text(operands[1])
    if stems[0] != "_":
        return block.assign([stems[0] or "previous"], call("jax.ref.swap", ref, f"np.s_[{subscript}]", value))
    block.add(value, f"{tidy(f'{ref}[{subscript}]')} = ")
    return ["_"]


def _addupdate(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    ref, subscript = _place(block, step, operands[0], operands[2:])
    return block.assign([], call("jax.ref.addupdate", ref, f"np.s_[{subscript}]", block.text(operands[1])))


def _whole_ref(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    noun = "ref" if step.op == "new_ref" else "frozen"
    return block.assign([stem or noun for stem in stems], call(f"jax.ref.{step.op}", *block.texts(operands)))


def _print(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    params, arrays = step.params, iter(block.texts(operands))
    fixed, structure = dict(params["static_args"]), params["in_tree"]
    leaves = (spell(fixed[at]) if at in fixed else next(arrays) for at in range(structure.num_leaves))
    trees, (positional, named) = TreeWriter(block.definitions), structure.children()
    arguments = [trees.write(each, leaves) for each in positional.children()]
    keywords = {
        key: trees.write(each, leaves) for key, each in zip(named.node_data()[1], named.children(), strict=True)
    }
    keywords |= {key: "True" for key in ("ordered", "partitioned") if params[key]}
    if arguments and not params["has_placeholders"]:
        keywords["skip_format_check"] = "True"
    if not all(key == identifier(key) and not keyword.iskeyword(key) for key in keywords):
        arguments, keywords = [*arguments, f"**{dict_of(keywords.items())}"], {}
    function = "jax.debug.log" if params["logging_record"] else "jax.debug.print"
    return block.assign([], call(function, repr(params["fmt"]), *arguments, **keywords))


def _raise_if(block: Block, step: Any, operands: list[PythonOperand], stems: Sequence[str]) -> list[str]:
    problems = spell(faults.by_code(step.params["problems"]))
    return block.assign(["passed"], call(faults.raise_on_fault.__name__, block.text(operands[0]), problems))


WRITERS: dict[str, Writer] = {
    "get": _get,
    "swap": _swap,
    "addupdate": _addupdate,
    "new_ref": _whole_ref,
    "freeze": _whole_ref,
    "debug_print": _print,
    faults.raise_if.name: _raise_if,
}
