"""Run a function on each engine, inside the worker that imported it."""
