"""A generator that lowering has spelled out is still a random draw."""

from tests.cases.figures import odd_layers

main, ARGUMENTS = odd_layers.main, odd_layers.ARGUMENTS
STAGE = "stablehlo"
