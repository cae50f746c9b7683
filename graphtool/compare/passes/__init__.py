"""Follow ops through the passes of one compilation by XLA's own names, for `passes --focus`. No diff uses this."""
