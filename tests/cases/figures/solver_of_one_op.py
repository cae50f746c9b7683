"""A lambda is named by its line even where it is one op."""

from tests.cases.figures.solver_of_lambdas import solve
from tests.helpers.support import f32


def main(start):
    return solve(lambda t, y, _: -y, start)


ARGUMENTS = (f32(3),)
