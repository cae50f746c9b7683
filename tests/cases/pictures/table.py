"""A product weighs more than a light op, so it merges later."""

from tests.cases.figures import one_hot_table

main, ARGUMENTS = one_hot_table.main, one_hot_table.ARGUMENTS
OPTIONS = {"max_nodes": 12}
