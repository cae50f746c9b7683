"""A module's structure: its wiring and calls, its inlined graph, its weights and its tree of modules."""
