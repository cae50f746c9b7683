"""jaxlib's profiler, and its readers and writers of HLO and MLIR."""

from collections.abc import Mapping, Sequence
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


def stablehlo_from_hlo(text: str) -> bytes:
    proto = hlo_from_text(text).as_serialized_hlo_module_proto()
    return bytes(lookup("jaxlib._jax", "mlir hlo_to_stablehlo")(proto))


def hlo_computation(module: Any) -> Any:
    bytecode = lookup("jax._src.interpreters.mlir", "module_to_bytecode")(module)
    return lookup("jaxlib._jax", "mlir mlir_module_to_xla_computation")(bytecode, use_tuple_args=False)


def compile_module(
    module: Any, devices: Sequence[Any], replicas: int, uses_shardy: bool, flags: Mapping[str, Any] | None
) -> Any:
    """With the options that `jax.jit` would give, which lets XLA choose the shardings that the module leaves open."""
    client, partitions = devices[0].client, len(devices) // replicas
    assignment = [devices[start : start + partitions] for start in range(0, len(devices), partitions)]
    options = lookup("jax._src.compiler", "get_compile_options")(
        replicas, partitions, assignment, env_options_overrides=flags, detailed_logging=False, backend=client
    )
    options.executable_build_options.use_shardy_partitioner = uses_shardy
    options.executable_build_options.allow_spmd_sharding_propagation_to_parameters = [True]
    options.executable_build_options.allow_spmd_sharding_propagation_to_output = [True]
    listed = lookup("jaxlib._jax", "DeviceList")(tuple(devices))
    return lookup("jax._src.compiler", "backend_compile_and_load")(client, module, listed, options, [])


def cost_analysis(executable: Any) -> Any:
    """None from a compiler with no device."""
    try:
        return executable.cost_analysis()
    except RuntimeError as error:
        if not str(error).startswith("UNIMPLEMENTED"):
            raise
        return None


def memory_analysis(executable: Any) -> Any:
    return executable.get_compiled_memory_stats()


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
