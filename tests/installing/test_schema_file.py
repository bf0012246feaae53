"""sql/schema.sql shows what an install makes."""

import pytest

from graphprune.db.database import SQL
from scripts.schema import describe


@pytest.mark.parametrize("server", ["cluster", "pg18"])
def test_the_schema_file_is_up_to_date(request, server):
    with request.getfixturevalue(server).database(memory=True) as db:
        assert describe(db.conn) == (SQL / "schema.sql").read_text(), "run make schema"


def test_comments_are_shown_beside_what_they_are_about(db):
    db("""
        CREATE TABLE graphprune._more (id integer);
        COMMENT ON TABLE graphprune._more IS 'A table.'; COMMENT ON COLUMN graphprune._more.id IS 'A column.'
    """)
    assert "-- A table.\nCREATE TABLE graphprune._more (\n    -- A column.\n    id integer\n);" in describe(db.conn)
