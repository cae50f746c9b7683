"""Whole jobs, and their options: read a target, render it, diff, check, watch, capture, follow passes."""
