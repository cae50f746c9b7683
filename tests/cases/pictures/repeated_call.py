"""A repeat of one call is that call, with no frame inside it."""

from tests.cases.figures import mixed_precision

main, ARGUMENTS = mixed_precision.main, mixed_precision.ARGUMENTS
OPTIONS = {"max_nodes": 25}
