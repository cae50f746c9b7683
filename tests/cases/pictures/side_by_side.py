"""Where no edge is left to merge along, the smallest parts go together."""

from tests.cases.figures import many_heads

main, ARGUMENTS = many_heads.main, many_heads.ARGUMENTS
OPTIONS = {"max_nodes": 12}
