"""Measured times, and the least that a chip could take."""
