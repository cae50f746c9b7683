"""A run starts where the fewest values pass from one instance to the next."""

from tests.cases.figures import conditioned_dump

main, ARGUMENTS = conditioned_dump.main, conditioned_dump.ARGUMENTS
METADATA = False
OPTIONS = {"max_nodes": 25}
