"""A repeat is named after its calls, and light ops join only those of their own level."""

from tests.cases.figures import odd_branches

main, ARGUMENTS = odd_branches.main, odd_branches.ARGUMENTS
OPTIONS = {"max_nodes": 12}
