"""A collapsed call stays closed, at StableHLO too."""

from tests.cases.figures import transformer

main, ARGUMENTS = transformer.main, transformer.ARGUMENTS
STAGE = "stablehlo"
OPTIONS = {"collapse": ("attend",)}
