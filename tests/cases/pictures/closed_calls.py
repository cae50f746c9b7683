"""A closed call with products is a landmark."""

from tests.cases.figures import not_attention

main, ARGUMENTS = not_attention.main, not_attention.ARGUMENTS
OPTIONS = {"max_nodes": 25}
