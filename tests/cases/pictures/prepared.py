"""What is made from a key alone goes with its one user, or else all together."""

from tests.cases.figures import dropout_with_raw_key

main, ARGUMENTS = dropout_with_raw_key.main, dropout_with_raw_key.ARGUMENTS
OPTIONS = {"max_nodes": 25}
