"""A named layer goes while the batch grows, so that no layer has the types that it had."""

from tests.cases.diffs import named_layer_removed as stack

EACH_OP = False
before = after = stack.before
ARGUMENTS, NEW_ARGUMENTS = stack.arguments([0, 1, 2]), stack.arguments([1, 2], batch=3)
