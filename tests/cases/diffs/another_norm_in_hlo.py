"""In HLO the two norms share more ops by chance, and parting some of those parts the rest."""

from tests.cases.diffs import another_norm as norms

EACH_OP = False
STAGE = "hlo"
before = after = norms.before
ARGUMENTS, NEW_ARGUMENTS = norms.ARGUMENTS, norms.NEW_ARGUMENTS
