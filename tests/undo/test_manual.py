"""The examples of docs/undo.md give what the page shows."""

import re

from tests.support import ROOT


def test_the_examples_of_the_undo_page_give_what_it_shows(db):
    script = "".join(re.findall(r"```sql\n(.*?)```", (ROOT / "docs/undo.md").read_text(), re.S))
    examples = re.findall(r"(.*;).*\n((?:-- .*\n)*)", script)
    assert sum(bool(shown) for _, shown in examples) == 6
    for statement, shown in examples:
        rows = db.rows(statement)
        if shown:
            assert "".join(f"-- {'|'.join(value or '' for value in row)}\n" for row in rows) == shown
