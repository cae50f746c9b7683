"""Light ops between products and residual sums are one block each."""

from tests.cases.figures import alternating_layers

main, ARGUMENTS = alternating_layers.main, alternating_layers.ARGUMENTS
OPTIONS = {"max_nodes": 25}
