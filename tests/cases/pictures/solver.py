"""A solver keeps its inputs, its results and the user's function out of the library's blocks."""

from tests.cases.figures import neural_solver

main, ARGUMENTS = neural_solver.main, neural_solver.ARGUMENTS
OPTIONS = {"max_nodes": 25}
