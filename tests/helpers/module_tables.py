"""The table of modules, as `stats -f json` gives it."""

from graphtool.analyses.stats import Stats
from graphtool.renderers.reports.modules import ModuleTable
from tests.helpers.support import traced


def table_of(module):
    return ModuleTable(Stats(module)).as_json()


def rows_of(module, *keys):
    return [tuple(row[key] for key in keys) for row in table_of(module)["modules"]]


def weights_of(function, *arguments, **options):
    return table_of(traced(function, *arguments, **options))["weights"]["count"]
