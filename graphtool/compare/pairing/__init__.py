"""Pair the calls and the ops of two whole programs, whichever computations they lie in."""
