"""A module, reduced to what one picture can show. Folding, focusing and hiding plumbing happen here, once."""
