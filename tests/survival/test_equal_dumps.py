"""Databases that ran the same migrations have the same schema, and still do not take each other's rows for theirs."""

import difflib
import re
from contextlib import suppress

import psycopg
import pytest

from tests.support import cli
from tests.survival.dumps import copy, run

TENANT = """
    CREATE SCHEMA acme
    CREATE TABLE tag (id int PRIMARY KEY, name text UNIQUE, post_id int)
    CREATE TABLE post (id int PRIMARY KEY, tag_id int UNIQUE REFERENCES tag, names text[], kind text, target int)
    CREATE TABLE alias (tag_id int PRIMARY KEY REFERENCES tag)
    CREATE INDEX ON tag (post_id) CREATE INDEX ON post (target);
    SELECT graphprune.attach_table('acme.tag', owns => '{alias.tag_id}', sources => '{post_id=post.id}',
        uses => ARRAY['post.names=name', 'post.target WHERE kind = ''Tag''', 'post.(lower(kind))=name']);
"""
LATER = """
    ALTER TABLE acme.tag RENAME TO label; SELECT graphprune.attach_table('acme.label');
    CREATE TABLE acme.tag (id int PRIMARY KEY); CREATE TABLE acme.pin (pinned int PRIMARY KEY REFERENCES acme.tag);
    SELECT graphprune.attach_table('acme.tag')
"""


def schema(db):
    """Newer versions of pg_dump put a random key in their commands to psql."""
    return re.sub(r"(?m)^\\(un)?restrict .*", "", run("pg_dump", "--schema-only", db.dsn))


def assert_same_schema(one, other):
    difference = "\n".join(difflib.unified_diff(one.splitlines(), other.splitlines(), n=0, lineterm=""))
    assert "graphprune_entities" in one and not difference, difference


def bury(db, tenant="acme"):
    db(f"INSERT INTO {tenant}.tag VALUES (7, 'secret', 99); INSERT INTO {tenant}.post VALUES (1, 7)")
    db(f"DELETE FROM {tenant}.post"), db("CALL graphprune.drain(no_grace => true)")
    assert db("SELECT count(*) FROM graphprune.deleted") == 1


def is_rescued(db, tenant):
    with suppress(psycopg.errors.ForeignKeyViolation):
        db(f"INSERT INTO {tenant}.post (id, tag_id) VALUES (2, 7)")
    db(f"INSERT INTO {tenant}.post (id, names) VALUES (3, '{{secret}}')")
    return db(f"SELECT count(*) FROM {tenant}.tag") == 1


@pytest.fixture
def other_database(cluster):
    with cluster.database() as other:
        yield other


def test_the_same_migrations_give_the_same_dump_whatever_happened_between_them(cluster, bare):
    script = cli("sql").stdout
    bare(script + TENANT), bare(LATER)
    with cluster.database("template0") as used:
        used(script), used(TENANT), bury(used), used("VACUUM FULL"), used.json("run"), used(LATER), used(script)
        assert_same_schema(schema(bare), schema(used))


def test_detaching_and_attaching_again_gives_the_same_dump_and_no_saved_row(db):
    db(TENANT), bury(db)
    before = schema(db)
    db("SELECT graphprune.detach('acme.tag')")
    assert "graphprune_private._hold_" not in schema(db)
    db(TENANT[TENANT.index("SELECT") :])
    assert_same_schema(before, schema(db))
    assert not is_rescued(db, "acme")


@pytest.mark.parametrize("has_run", [False, True], ids=["unseen", "seen"])
@pytest.mark.parametrize("is_moved", [False, True], ids=["in place", "after a whole restore"])
def test_a_dropped_schemas_row_is_not_rescued_into_another_databases(db, other_database, bare, has_run, is_moved):
    db(TENANT), other_database(TENANT), bury(db), db("DROP SCHEMA acme CASCADE")
    copy(other_database, db, "-n", "acme", edit=lambda script: script.replace("acme", "zenith"))
    if has_run:
        db.cli("run"), db.cli("install")
    if is_moved:
        copy(db, db := bare)
    db.cli("run"), db.cli("install"), db.cli("restore", "--graph=acme.tag", "--key=7")
    assert not is_rescued(db, "zenith")
    hints = db("SELECT string_agg(hint, ' ') FROM graphprune.problems")
    assert "graphprune attach zenith.tag adopts it" in hints

    db("DELETE FROM zenith.post"), db(TENANT[TENANT.index("SELECT") :].replace("acme", "zenith"))
    assert not is_rescued(db, "zenith")


@pytest.mark.parametrize(
    "migration, tenant",
    [
        ("ALTER SCHEMA acme RENAME TO zenith; SELECT graphprune.attach('zenith.tag')", "zenith"),
        ("ALTER SCHEMA acme RENAME TO zenith; SELECT graphprune.prune_batch('zenith.tag')", "zenith"),
        ("ALTER TABLE acme.tag RENAME TO label", "acme"),
    ],
)
def test_a_row_is_rescued_after_a_rename_and_a_whole_restore(db, bare, migration, tenant):
    db(TENANT), bury(db), db(migration), copy(db, bare)
    bare(f"INSERT INTO {tenant}.post (id, tag_id) VALUES (2, 7)")
    assert bare("SELECT count(*) FROM graphprune.deleted") == 0


def test_a_new_graph_takes_neither_the_id_nor_the_table_of_another_databases_schema(db, other_database):
    other_database(TENANT), db(TENANT), db("DROP SCHEMA acme CASCADE")
    copy(other_database, db, "-n", "acme", edit=lambda script: script.replace("acme", "zenith"))
    db("SELECT graphprune.detach('acme.tag')"), db(TENANT), bury(db)
    assert not is_rescued(db, "zenith") and is_rescued(db, "acme")


def test_what_a_copy_of_the_schema_queued_before_it_was_attached_is_dropped(db, bare):
    db(TENANT), copy(db, bare, "--schema-only")
    bare("INSERT INTO acme.tag VALUES (7, '', 99); INSERT INTO acme.post VALUES (1, 7); SET graphprune.forget = on")
    bare("DELETE FROM acme.post; RESET graphprune.forget"), bare(TENANT[TENANT.index("SELECT") :])
    bare("CALL graphprune.drain(no_grace => true)")
    assert bare("SELECT count(*) FROM acme.tag") == 1
