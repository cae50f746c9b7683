"""A repeat that would save only a few boxes is drawn whole."""

from tests.cases.figures import collapsed_calls

main, ARGUMENTS = collapsed_calls.main, collapsed_calls.ARGUMENTS
OPTIONS = {"max_nodes": 25}
