"""Two new layers are one entry, though the first feeds the second."""

from tests.cases.diffs import one_more_layer as stack
from tests.helpers.support import f32

EACH_OP = False
before = after = stack.before
ARGUMENTS, NEW_ARGUMENTS = stack.ARGUMENTS, ([stack.LAYER] * 4, f32(2, 4))
