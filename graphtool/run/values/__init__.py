"""Run a graph op by op, and follow each NaN and infinity from the op that made it to the results.

jaxpr and Module ─► plan ─► machine ─┬─► ranges, births ─► findings ─► ValuesRun
                                     └─► recording ─► parting
                            whole ─► the same under `jax.jit` ─► jitted, switches

`report` and `running` are for the command's own process. All else runs in a worker, and may import JAX.
"""
