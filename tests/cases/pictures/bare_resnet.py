"""What only gets weights ready goes with the block that uses it."""

from tests.cases.figures import resnet_dump

main, ARGUMENTS = resnet_dump.main, resnet_dump.ARGUMENTS
METADATA = False
OPTIONS = {"max_nodes": 25}
