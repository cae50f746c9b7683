"""Rewrite a function's control flow as calls, which decide when they run whether it is Python's or the graph's."""
