"""Cases: small programs in tests/cases/FOLDER, each with the text that it should give beside it."""

import importlib
import os

from tests.helpers.support import ROOT


def cases_in(folder):
    """Python programs, HLO files and saved graphs. Give them to `parametrize` with `ids=name_of`."""
    found = sorted(path for path in (ROOT / "tests/cases" / folder).iterdir() if path.suffix in (".py", ".hlo", ".graph"))
    assert found
    return found


def name_of(case):
    return case.stem


def imported(case):
    return importlib.import_module(".".join(case.relative_to(ROOT).with_suffix("").parts))


def assert_as_expected(case, text):
    """`make cases` sets UPDATE_CASES, which stores the text first."""
    expected = case.with_suffix(".txt")
    if os.environ.get("UPDATE_CASES"):
        expected.write_text(text, encoding="utf-8")
    assert expected.exists(), f"{case.name} has no expected text. Run `make cases`."
    assert text == expected.read_text(encoding="utf-8"), "If the change is right, run `make cases`."
