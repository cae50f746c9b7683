"""Read the scopes and the phase out of the name that lowering gives an op, and tidy argument paths.

jit(step)/transpose(jvp(layer_3))/attention/while/body/mul    is backward, in layer_3/attention
"""

import re
from collections.abc import Sequence
from functools import lru_cache

_WRAPPER = re.compile(r"(\w+)\((.*)\)", re.S)
_TRANSFORMS = frozenset({"jvp", "transpose", "vmap", "pmap", "remat", "xla_pmap"})
_CALLS = frozenset({"jit", "pjit"})
# XLA names collectives that it has combined `common/(first:second)`.
_COMBINED = re.compile(r"((?:[^:]*?/)?)\(([^:]*+):")
# Lowering adds these for ops that are nodes of their own.
_STRUCTURE = re.compile(
    r"(?:^|(?<=/))(?:while(?:/(?:body|cond|body_pred))?|cond/branch_\d+_fun|scan|closed_call|shard_map|checkpoint)/"
)


def phase_of(transforms: Sequence[str]) -> str:
    """Outermost first. Only a `jvp` is a derivative: JAX also transposes functions that were linear to begin with."""
    if "transpose" in transforms and "jvp" in transforms[transforms.index("transpose") :]:
        return "backward"
    return "forward" if "jvp" in transforms else ""


def read_op_name(op_name: str) -> tuple[tuple[str, ...], str]:
    if op_name.endswith(")") and (combined := _COMBINED.match(op_name)):
        op_name = combined[1] + combined[2]
    # XLA joins the names of merged ops with `;`, and old versions of JAX append the op's parameters.
    path = re.sub(r"\[[^/]*=.*", "", op_name.partition(";")[0], flags=re.S) if "=" in op_name else op_name
    outer, _, last = path.partition(";")[0].rpartition("/")
    scopes, phase = _read_path(outer)
    # A call is named for its function, inside the transformations: `transpose(jvp(jit(take)))`.
    return scopes, (last.endswith("))") and _read_path(last)[1]) or phase


@lru_cache(maxsize=16384)
def _read_path(path: str) -> tuple[tuple[str, ...], str]:
    scopes: list[str] = []
    transforms: list[str] = []
    for position, part in enumerate(_parts(_STRUCTURE.sub("", path + "/"))):
        while (wrapper := _WRAPPER.fullmatch(part)) and wrapper[1] in _TRANSFORMS:
            transforms.append(wrapper[1])
            part = wrapper[2]
        if wrapper and wrapper[1] in _CALLS:
            is_whole_program = (position == 0 and not transforms) or wrapper[2] == "main"
            part = "" if is_whole_program else wrapper[2]
        if part:
            scopes.append(part)
    return tuple(scopes), phase_of(transforms)


def _parts(path: str) -> list[str]:
    """Split at each `/` outside parentheses."""
    parts: list[str] = []
    depth = 0
    for piece in path.split("/"):
        if depth > 0:
            parts[-1] += "/" + piece
        else:
            parts.append(piece)
        depth = max(0, depth + piece.count("(") - piece.count(")"))
    return [part.rstrip("/") for part in parts]


def tidy_path(path: str) -> str:
    """`params['layers'][0]['w']` reads as `params.layers[0].w`, and an NNX variable's `.value` as the variable."""
    path = re.sub(r"\[<flat index (\d+)>\]", r"[\1]", path.removesuffix(".value"))
    return re.sub(r"\['([^\W\d]\w*)'\]", r".\1", path)
