"""With no names, a U's skips do not keep its blocks from ending."""

from tests.cases.figures import u_net

main, ARGUMENTS = u_net.main, u_net.ARGUMENTS
METADATA = False
