"""jaxlib's profiler, and its readers and writers of HLO and MLIR."""

from typing import Any

from graphtool.exporters.private.names import lookup


def profiler_session(settings: Any) -> Any:
    """It starts at once. `jax.profiler.trace` would also write the events as JSON, which takes far longer."""
    return lookup("jaxlib._profiler", "ProfilerSession")(settings)


def hlo_from_proto(serialised: bytes) -> Any:
    return lookup("jaxlib._hlo", "HloModule from_serialized_hlo_module_proto")(serialised)


def hlo_from_text(text: str) -> Any:
    return lookup("jaxlib._hlo", "hlo_module_from_text")(text)


def hlo_text(module: Any) -> str:
    """With metadata, and with constants whole."""
    options = lookup("jaxlib._hlo", "HloPrintOptions")()
    options.print_large_constants = True
    options.print_metadata = True
    options.print_operand_shape = False
    return str(module.to_string(options))


def compile_module(text: str, dialect: str, device: Any) -> Any:
    source: str | bytes = text
    if dialect == "hlo":
        source = lookup("jaxlib._jax", "mlir hlo_to_stablehlo")(hlo_from_text(text).as_serialized_hlo_module_proto())
    devices, options = lookup("jaxlib._jax", "DeviceList")((device,)), lookup("jaxlib._jax", "CompileOptions")()
    return device.client.compile_and_load(source, devices, options).hlo_modules()[0]


def mlir() -> Any:
    return lookup("jaxlib.mlir.ir")


def mlir_context() -> Any:
    """A context with every dialect that JAX emits, made without the second that importing JAX takes."""
    registry = mlir().DialectRegistry()
    lookup("jaxlib.mlir._mlir_libs._jax_mlir_ext", "register_dialects")(registry)
    context = mlir().Context()
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    for dialect in ("stablehlo", "chlo", "sdy", "mpmd"):
        lookup(f"jaxlib.mlir.dialects.{dialect}", "register_dialect")(context)
    lookup("jaxlib.mlir.dialects.mhlo", "register_mhlo_dialect")(context)
    # jaxlib cannot register the quant dialect by name, but loads it on reading any portable artifact.
    stablehlo = lookup("jaxlib.mlir.dialects.stablehlo")
    from_portable_artifact(context, stablehlo.serialize_portable_artifact_str("", stablehlo.get_current_version()))
    context.allow_unregistered_dialects = True
    return context


def from_portable_artifact(context: Any, bytecode: bytes) -> Any:
    return lookup("jaxlib.mlir.dialects.stablehlo", "deserialize_portable_artifact")(context, bytecode)
