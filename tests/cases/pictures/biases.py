"""A sum with a product is a landmark only where it adds a whole array."""

from tests.cases.figures import long_scope_names

main, ARGUMENTS = long_scope_names.main, long_scope_names.ARGUMENTS
OPTIONS = {"max_nodes": 12}
