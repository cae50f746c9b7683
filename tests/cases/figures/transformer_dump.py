"""With no names, layers are cut where only the residual stream passes, and branches are named by what they hold."""

from tests.cases.figures import transformer

main, ARGUMENTS = transformer.main, transformer.ARGUMENTS
METADATA = False
