"""A collapsed module stays closed in a stack and behind a wrapper, and gives way to nothing that it holds."""

from tests.cases.figures import wrapped_modules

main, ARGUMENTS = wrapped_modules.main, wrapped_modules.ARGUMENTS
OPTIONS = {"collapse": ("Sequential", "Stack", "Block")}
