"""Tell a comparison as its author would: a few entries, each a change to a call with all that follows from it."""
