"""The folders of sql/functions are levels, and calls run only downwards."""

import re

from tests.support import ROOT

FUNCTIONS = ROOT / "sql/functions"


def levels():
    """Each folder's place in the table of docs/development.md, whose first row is the top."""
    table = (ROOT / "docs/development.md").read_text().split("| `sql/functions/` |")[1].split("\n\n")[0]
    rows = [re.findall(r"`(\w+)`", row.split("|")[1]) for row in table.splitlines()[2:]]
    return {folder: place for place, folders in enumerate(rows) for folder in folders}


def sources():
    """The code of each file, without its comments."""
    return {
        path.relative_to(FUNCTIONS): re.sub(r"(?m)^\s*--.*", "", path.read_text())
        for path in FUNCTIONS.glob("*/**/*.sql")
    }


def wrong_calls(sources):
    place = levels()
    definition = r"CREATE OR REPLACE (?:FUNCTION|PROCEDURE|VIEW) graphprune\.(\w+)"
    use = r"graphprune\.(\w+)\(|(?:TABLE|FROM|JOIN) graphprune\.(\w+)"
    home = {name: path.parts[0] for path, code in sources.items() for name in re.findall(definition, code)}
    calls = {
        (path.parts[0], home[name], f"{path} calls {name}")
        for path, code in sources.items()
        for name in map("".join, re.findall(use, code))
        if name in home and home[name] != path.parts[0]
    }
    # Two folders of one level may not call each other in a ring either.
    between = {(caller, callee) for caller, callee, _ in calls}
    return sorted(
        text for caller, callee, text in calls if place[callee] < place[caller] or (callee, caller) in between
    )


def test_every_folder_has_a_level():
    assert set(levels()) == {path.name for path in FUNCTIONS.iterdir() if path.is_dir()}


def test_calls_run_only_downwards():
    assert wrong_calls(sources()) == []


def test_a_call_upwards_is_found():
    upwards = {(FUNCTIONS / "catalog/new.sql").relative_to(FUNCTIONS): "SELECT graphprune._run_batch()"}
    assert "catalog/new.sql calls _run_batch" in wrong_calls(sources() | upwards)


def test_no_line_of_sql_is_longer_than_120_characters():
    assert [
        f"{path.name}:{number}"
        for path in (ROOT / "sql").rglob("*.sql")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if len(line) > 120
    ] == []


def test_every_routine_test_and_file_that_the_development_page_names_exists():
    page = (ROOT / "docs/development.md").read_text()
    code = "".join(path.read_text() for path in [*(ROOT / "sql").rglob("*.sql"), *(ROOT / "tests").rglob("*.py")])
    defined = set(re.findall(r"(?:(?:FUNCTION|PROCEDURE) graphprune\.|def )(\w+)", code))
    assert set(re.findall(r"`((?:_|test_)\w+)`", page)) - defined == set()
    files = re.findall(r"`(\w+/\w+\.sql)`", page)
    folders = [ROOT, FUNCTIONS, ROOT / "sql/memory"]
    assert files and [name for name in files if not any((folder / name).exists() for folder in folders)] == []
