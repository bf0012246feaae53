"""No saved value reaches a writer who could not read its row, nor the server's log."""

import re

import psycopg
import pytest

from tests import steps
from tests.graphs import attach, graph_of
from tests.undo.hosts import add_trigger, collect_now, saved_tables

SECRET = "hush"
OBSTACLES = {
    "a unique index": "INSERT INTO tag VALUES (1, 'hush-name')",
    "an owned row's unique index": "INSERT INTO tag VALUES (1, ''); INSERT INTO label VALUES (1, 'hush-word')",
    "a deferred unique index": "INSERT INTO tag VALUES (1, '', 'hush-note')",
    "a check": "ALTER TABLE tag ADD CHECK (length(note) < 3)",
    "a new column": "ALTER TABLE label ADD needed text NOT NULL",
    "a new type": "ALTER TABLE label ALTER word TYPE integer USING NULL",
    "a missing parent": "DELETE FROM colour",
}


@pytest.fixture(params=["immediate", "declared"])
def kind(request):
    return request.param


def bury_secrets(db, kind):
    """Saves the tag A and a label, whose values all hold the secret."""
    tags = graph_of(db, kind)
    db("""CREATE TABLE colour (code text PRIMARY KEY); INSERT INTO colour VALUES ('hush-colour');
        CREATE TABLE label (tag bigint UNIQUE REFERENCES tag, word text UNIQUE, colour text REFERENCES colour);
        ALTER TABLE tag ADD UNIQUE (note) DEFERRABLE INITIALLY DEFERRED""")
    attach(db, owns=["label.tag"])
    db("INSERT INTO tag VALUES (65, 'hush-name', 'hush-note')")
    db("INSERT INTO label VALUES (65, 'hush-word', 'hush-colour')")
    collect_now(db, "tag", 65)
    assert saved_tables(db) == "label tag"
    return tags


def all_of(diagnostic):
    fields = ("message_primary", "message_detail", "message_hint", "context", "internal_query")
    return " ".join(getattr(diagnostic, field) or "" for field in fields)


@pytest.fixture
def writer(db, cluster):
    """A role that may only insert uses, once a test has granted that. `heard` is every notice that it got."""
    with cluster.stranger(db) as (name, dsn):
        db(f"ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT INSERT ON TABLES TO {name}")
        session = db.session(dsn)
        session.heard = []
        session.conn.add_notice_handler(lambda notice: session.heard.append(all_of(notice)))
        session("SET client_min_messages = debug1")
        yield session


@pytest.mark.parametrize("obstacle", OBSTACLES)
def test_the_error_of_a_rescue_that_fails_quotes_no_value(db, writer, kind, obstacle):
    tags = bury_secrets(db, kind)
    db(OBSTACLES[obstacle])
    with pytest.raises(psycopg.errors.IntegrityError) as raised:
        writer(tags.using("A"))
    assert SECRET not in all_of(raised.value.diag) + "".join(writer.heard)
    assert saved_tables(db) == "label tag"


@pytest.mark.parametrize("code", ["P0001", "P0004", "40001", "57014"])
def test_an_error_in_which_a_hosts_trigger_quotes_the_row_is_not_passed_on(db, writer, code):
    tags = bury_secrets(db, "immediate")
    add_trigger(db, "BEFORE INSERT ON label", f"RAISE '%', NEW USING ERRCODE = '{code}', DETAIL = NEW, HINT = NEW")
    with pytest.raises(psycopg.Error) as raised:
        writer(tags.using("A"))
    assert raised.value.sqlstate == ("23503" if code.startswith("P") else code)
    assert SECRET not in all_of(raised.value.diag)


def test_a_rescue_leaves_no_value_in_a_notice_or_a_setting(db, writer, kind):
    tags = bury_secrets(db, kind)
    for table in ("tag", "label"):
        add_trigger(db, f"BEFORE INSERT ON {table}", "RAISE NOTICE '%', NEW; RAISE WARNING '%', NEW")
    writer("BEGIN;" + tags.using("A"))
    # Settings that no module defines are not in pg_settings, so their names are taken from the routines.
    names = db(r"""SELECT array_agg(DISTINCT name[1])
        FROM pg_proc, regexp_matches(prosrc, 'set_config\(''(graphprune\.\w+)', 'g') name""")
    settings = writer("SELECT string_agg(current_setting(name, true), '') FROM unnest(%s::text[]) name", names)
    writer("COMMIT")
    assert "graphprune.inserting" in names and SECRET not in settings + "".join(writer.heard)
    assert tags.used() == "hush-name"


@pytest.mark.parametrize("table", ["tag", "label"])
def test_a_rescue_that_is_stopped_behind_a_lock_shows_no_value_to_the_writer_or_the_log(server, background, table):
    server, db = server
    tags, writer = bury_secrets(db, "immediate"), db.session(db.admin_dsn)
    db.session()(f"BEGIN; LOCK {table} IN SHARE MODE")
    writer("SET log_lock_waits = on; SET deadlock_timeout = 1; SET log_error_verbosity = verbose")
    writer("SET debug_print_plan = on; SET debug_pretty_print = off")

    with pytest.raises(psycopg.errors.LockNotAvailable) as timed_out:
        writer("SET lock_timeout = 50;" + tags.using("A"))
    errors = [timed_out.value]
    for stop in ("cancel", "terminate"):
        writing = steps.start_writing(db, background, writer, tags.using("A"))
        db.superuser(f"SELECT pg_{stop}_backend(%s)", writer.pid)
        errors.append(writing.exception())

    assert [error.sqlstate for error in errors] == ["55P03", "57014", "57P01"]
    log = (server.home / "server.log").read_text()
    assert re.search(f"(INSERT INTO|DELETE FROM) public.{table} ", log)
    # A plan shows a constant as its bytes.
    assert " ".join(map(str, SECRET.encode())) not in " ".join(log.split())
    assert SECRET not in log + "".join(all_of(error.diag) for error in errors)


def test_no_query_that_puts_a_row_back_holds_a_value_as_a_literal(server):
    server, db = server
    tags, writer = bury_secrets(db, "immediate"), db.session(db.admin_dsn)
    add_trigger(db, "BEFORE INSERT ON tag", "NEW.note := ''")
    add_trigger(db, "AFTER INSERT ON label", "UPDATE tag SET name = ''; UPDATE label SET word = ''")
    writer("""LOAD 'auto_explain'; SET auto_explain.log_min_duration = 0; SET auto_explain.log_nested_statements = on;
        SET auto_explain.log_format = json""")
    writer(tags.using("A"))
    assert tags.used() == "hush-name"

    queries = [line for line in (server.home / "server.log").read_text().splitlines() if '"Query Text"' in line]
    for statement in ("INSERT INTO public.tag", "INSERT INTO public.label", "UPDATE public.tag", "FROM public.colour"):
        assert any(statement in query for query in queries), statement
    assert [query for query in queries if SECRET in query] == []
