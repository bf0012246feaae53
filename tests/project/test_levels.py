"""The folders of sql/functions are levels, as are those of sql/memory, and calls run only downwards."""

import re

import pytest

from tests.support import ROOT

FUNCTIONS = ROOT / "sql/functions"
MEMORY = ROOT / "sql/memory"
both_parts = pytest.mark.parametrize("part", [FUNCTIONS, MEMORY], ids=["core", "memory"])


def levels(part):
    """Each folder's place in its table of docs/development.md, whose first row is the top."""
    table = (ROOT / "docs/development.md").read_text().split(f"| `sql/{part.name}/` |")[1].split("\n\n")[0]
    rows = [re.findall(r"`(\w+)`", row.split("|")[1]) for row in table.splitlines()[2:]]
    return {folder: place for place, folders in enumerate(rows) for folder in folders}


def sources(part):
    """The code of each file, without its comments."""
    return {
        path.relative_to(part): re.sub(r"(?m)^\s*--.*", "", path.read_text())
        for path in part.glob("*/**/*.sql")
        if path.parent.name != "migrations"
    }


def wrong_calls(part, sources):
    place = levels(part)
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


@both_parts
def test_every_folder_has_a_level(part):
    assert set(levels(part)) == {path.name for path in part.iterdir() if path.is_dir()} - {"migrations"}


@both_parts
def test_calls_run_only_downwards(part):
    assert wrong_calls(part, sources(part)) == []


def test_a_call_upwards_is_found():
    upwards = {(FUNCTIONS / "catalog/new.sql").relative_to(FUNCTIONS): "SELECT graphprune._run_batch()"}
    assert "catalog/new.sql calls _run_batch" in wrong_calls(FUNCTIONS, sources(FUNCTIONS) | upwards)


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
    folders = [ROOT, FUNCTIONS, MEMORY]
    assert files and [name for name in files if not any((folder / name).exists() for folder in folders)] == []
