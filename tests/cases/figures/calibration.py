"""Where every result replaces an array of state, the figure leads to those."""

from tests.cases.figures import running_peak


def main(model, x):
    model(x)


ARGUMENTS = running_peak.ARGUMENTS
