"""Compare two modules.

Whether they differ is decided exactly, by `canonical`. Pairing, which is a heuristic, only explains how.
"""
