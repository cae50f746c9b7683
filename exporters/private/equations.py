"""What an equation holds in its parameters and its context."""

import types
from collections.abc import Callable, Mapping
from typing import Any

from graphtool.exporters.private.features import Feature
from graphtool.exporters.private.names import lookup, moved

_DEFAULT_SHARDINGS = Feature("the inlining of calls and the hiding of default shardings")
_RULE_ARGUMENTS = Feature("changes to the static arguments of custom rules")
_SETTINGS = Feature("the names of ops' settings")
_SETTING_NAMES = {
    "compute_on_context_manager": "compute_type",
    "remove_size_one_mesh_axis": "remove_size_one_mesh_axis_from_type",
}


def is_unspecified(value: object) -> bool:
    with _DEFAULT_SHARDINGS:
        return isinstance(value, lookup("jax._src.sharding_impls", "UnspecifiedValue"))
    return False


def _is_wrapped(value: object) -> bool:
    """A `WrappedFun` is told by its fields, so that a rule is still compared if JAX moves or renames the class."""
    return hasattr(type(value), "call_wrapped") and hasattr(value, "f")


def wrapped_function(value: Any) -> Any:
    """What a `WrappedFun`, as a custom derivative's parameters hold them, was traced from."""
    if _is_wrapped(value):
        return getattr(getattr(value, "debug_info", None), "func_name", None) or value.f
    return None


def function_and_static_arguments(value: Any) -> tuple[Any, list[Any]] | None:
    """Of a `WrappedFun`. The arguments are those that `nondiff_argnums` took out of the call."""
    if not _is_wrapped(value):
        return None
    with _RULE_ARGUMENTS:
        box = lookup("jax._src.util", "Unhashable")
        groups = [each for _, arguments in value.transforms for each in arguments if isinstance(each, tuple)]
        return value.f, [item.val for each in groups for item in each if isinstance(item, box)]
    return value.f, []


def is_primal_cell(function: types.FunctionType, name: str) -> bool:
    """What traces a `custom_vjp`'s forward rule may also hold the function that the rule is for."""
    return name == "fun" and function.__name__ == "fwd_jaxpr_from_zeros"


def context_settings(equation: Any) -> dict[str, Any]:
    """What `set_xla_metadata` and `compute_on` attached to an equation, outside its parameters."""
    context = equation.ctx
    if not hasattr(context, "xla_metadata"):
        raise moved("JaxprEqnContext.xla_metadata")
    compute_type = getattr(context, "compute_type", None) or getattr(context, "compute_on_context_manager", None)
    if not (compute_type or context.xla_metadata):
        return {}
    return {
        key: value for key, value in (("xla_metadata", context.xla_metadata), ("compute_type", compute_type)) if value
    }


def all_settings(context: Any) -> dict[str, Any]:
    """Of an equation's `ctx`, by the names that `jax` gives them. The types of its values already show the mesh."""
    if hasattr(context, "threefry_partitionable"):
        names = ["compute_type", "threefry_partitionable", "remove_size_one_mesh_axis"]
        values = [getattr(context, name) for name in names]
    else:
        values = context.configs
        # Without their names they are still compared.
        names = [f"setting_{position}" for position in range(len(values))]
        with _SETTINGS:
            names = lookup("jax._src.config", "jaxpr_eqn_ctx_names")()
    public = [_SETTING_NAMES.get(name, name.removeprefix("jax_")) for name in names]
    settings = dict(zip(public, values, strict=True)) | {"xla_metadata": context.xla_metadata}
    settings.pop("abstract_mesh_context_manager", None)
    return settings


def effects_on(effects: Any, rename: Callable[[Any], Any]) -> Any:
    """An effect on a ref names the ref's variable."""
    if not effects:
        return effects
    on_input = lookup("jax._src.effects", "JaxprInputEffect")
    return frozenset(each.replace(rename(each.input)) if isinstance(each, on_input) else each for each in effects)


def scan_sections(params: Mapping[str, Any]) -> tuple[int, int]:
    """How many of a scan's operands are constants, and how many after them are carried."""
    if "num_consts" in params:
        return params["num_consts"], params["num_carry"]
    if not hasattr(params.get("ft_in"), "unpack"):
        raise moved("scan's parameter num_consts or ft_in")
    constants, carry, _ = params["ft_in"].unpack()
    return len(constants), len(carry)
