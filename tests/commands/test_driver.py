"""The client's interface to the SQL."""

import re

from tests.support import ROOT


def test_python_names_no_private_sql_but_what_the_development_page_lists():
    table = (ROOT / "docs/development.md").read_text().split("### What Python calls")[1].split("\n## ")[0]
    client = "".join(path.read_text() for path in (ROOT / "python_client").rglob("*.py"))
    # A survey does not call these, but pastes them into its queries.
    pasted = re.findall(r"FUNCTION graphprune\.(_\w+)", (ROOT / "sql/functions/catalog/names.sql").read_text())
    named = set(re.findall(r"graphprune(?:_private)?\.(_\w+)", client)) - set(pasted)
    # These two are read before the client knows whether the database has its version of the routines.
    assert named == {*re.findall(r"`(_\w+)`", table), "_yoyo_migrations", "_release"}
