"""Every PyTorch name that may move between releases. Nothing else uses one."""

import contextlib
import importlib
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any, NamedTuple

import torch

from graphtool.errors import GraphtoolError
from graphtool.support.patching import wrapped


def _private(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        problem = f"PyTorch {torch.__version__} has no {module}.{name}, which graphtool needs"
        raise GraphtoolError(problem, "Update graphtool, or install torch 2.13.") from None


def fake_mode() -> Any:
    """Tensors made in it have a device but no memory."""
    return _private("torch._subclasses.fake_tensor", "FakeTensorMode")()


def has_values(tensor: Any) -> bool:
    tensor = torch.func.debug_unwrap(tensor)
    return not (tensor.is_meta or isinstance(tensor, _private("torch._subclasses.fake_tensor", "FakeTensor")))


def storage_of(tensor: Any) -> int:
    """The same for a tensor and its views. A sparse tensor has none of its own."""
    tensor = torch.func.debug_unwrap(tensor)
    return int(tensor.untyped_storage()._cdata) if tensor.layout == torch.strided else 0


def expression_of(symbolic: Any) -> Any:
    """The SymPy expression of a symbolic size, number or truth value."""
    return symbolic.node.expr


def uncompiled(function: Any) -> Any:
    """The module that `torch.compile` wrapped."""
    return function._orig_mod if isinstance(function, _private("torch._dynamo", "OptimizedModule")) else function


def children_of(tree: Any) -> tuple[list[tuple[str, Any]], Callable[[list[Any]], Any]] | None:
    """A container's items under their keys, and what makes one like it. None for a leaf."""
    items, structure = _private("torch.utils._pytree", "tree_flatten_with_path")(tree, lambda each: each is not tree)
    if structure.is_leaf():
        return None
    return [(str(path[0]), item) for path, item in items], structure.unflatten


def schema_of(target: Any) -> Any:
    """None for a higher-order op, and for Python's arithmetic on sizes."""
    return target._schema if isinstance(target, _private("torch._ops", "OpOverload")) else None


def is_higher_order(target: Any) -> bool:
    return isinstance(target, _private("torch._ops", "HigherOrderOperator"))


def written_arguments(schema: Any, arguments: Mapping[str, Any]) -> list[str]:
    """A schema alone does not say that a batch norm updates its averages when it is training."""
    info = _private("torch._C", "_SchemaInfo")(schema)
    for name, value in arguments.items():
        if isinstance(value, bool):
            info.add_argument_value(name, value)
    return [name for name in arguments if info.is_mutable(name)]


def on_each_node(listener: Callable[[Any], None]) -> contextlib.AbstractContextManager[None]:
    """Call `listener` with each node as tracing makes it."""

    def create_node(create: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        listener(node := create(*args, **kwargs))
        return node

    return wrapped(_private("torch.fx.proxy", "TracerBase"), "create_node", create_node)


def _wrapped(module: str, name: str, wrapper: Callable[..., Any]) -> contextlib.AbstractContextManager[None]:
    _private(module, name)  # for the error, if it has moved
    return wrapped(importlib.import_module(module), name, wrapper)


class GradientRun(NamedTuple):
    accumulates: bool
    """As `.backward()` does, into each weight's `.grad`."""


@contextlib.contextmanager
def gradient_runs() -> Iterator[list[GradientRun]]:
    runs: list[GradientRun] = []

    def note(run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        runs.append(GradientRun(kwargs.get("accumulate_grad", True)))
        return run(*args, **kwargs)

    with _wrapped("torch.autograd", "_engine_run_backward", note):
        yield runs


def tracing_below_autograd() -> contextlib.AbstractContextManager[None]:
    """Export then records the ops that autograd sees: `t` and `addmm` in place of `linear`."""
    return _wrapped(
        "torch.export._trace", "make_fx", lambda make, *args, **kwargs: make(*args, **kwargs | {"pre_dispatch": False})
    )


def latest_derivative() -> int:
    """Autograd numbers the derivatives as it prepares them, each just before its op runs."""
    return int(_private("torch.autograd", "_get_sequence_nr")()) - 1


def running_derivative() -> int | None:
    """None outside a backward pass."""
    derivative = _private("torch._C", "_current_autograd_node")()
    return None if derivative is None else int(derivative._sequence_nr())


def runs_custom_function(code: CodeType) -> bool:
    """An `autograd.Function` prepares its one derivative before all of its ops."""
    return code.co_qualname == "Function.apply" and code.co_filename == torch.autograd.function.__file__


def recomputes(code: CodeType) -> bool:
    """As `checkpoint` runs its function again in the backward pass."""
    return code.co_name == "recompute_fn" and code.co_filename.endswith("checkpoint.py")


def modules_noted_in(modules: dict[str, Any]) -> contextlib.AbstractContextManager[None]:
    """Each module that Dynamo goes through, by its key in a node's `nn_module_stack` up to any `@`."""

    def note(record: Callable[..., Any], key: str, source: Any, translator: Any, module: Any) -> Any:
        modules[key] = module
        return record(key, source, translator, module)

    return _wrapped("torch._dynamo.variables.nn_module", "record_nn_module_stack", note)


def switches_mode(target: Any) -> bool:
    """As `with torch.no_grad()` and `with torch.autocast()` do. Export then moves the block into a call."""
    return getattr(target, "__name__", "") in ("_set_grad_enabled", "_enter_autocast")


def dynamo_places(error: BaseException) -> list[tuple[str, int, str]]:
    """Where Dynamo was in a function that it read rather than ran, innermost first."""
    return [(each.filename, each.lineno, each.name) for each in getattr(error, "real_stack", None) or ()][::-1]


def has_declared_effect(target: Any) -> bool:
    """As a print has, and a custom op that was registered with one."""
    return bool(_private("torch._higher_order_ops.effects", "has_effects")(target))


def is_unnamed(path: str) -> bool:
    """A tensor that is no module's attribute gets a numbered name."""
    return path.rpartition(".")[2].startswith("lifted_tensor_")
