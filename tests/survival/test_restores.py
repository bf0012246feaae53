"""A restore loses no row, though a collector runs between every two of its steps."""

import re
from contextlib import suppress

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.graphs import BOTH_KINDS
from tests.support import Db, until
from tests.survival.dumps import Dump, copy, run
from tests.survival.site import SiteGraph, build

TABLES = """
    SELECT string_agg(oid::regclass::text, ', ') FROM pg_class
    WHERE relkind = 'r' AND relnamespace::regnamespace::text = ANY (%s)
"""
HOSTS, OURS = ["app", "blog"], ["graphprune", "graphprune_private"]


def graphs(db):
    return [SiteGraph(db, kind) for kind in BOTH_KINDS]


def host_rows(db):
    return {table: sorted(db.rows(f"SELECT r::text FROM {table} r")) for table in db(TABLES, HOSTS).split(", ")}


@pytest.fixture
def due(site, memory):
    """All are queued and due. A has its main use, P a pin and D a draft. G is garbage."""
    for g in graphs(site):
        g.add("A D G P")
        g("INSERT INTO {schema}.pins VALUES ({P}); INSERT INTO {drafts} VALUES (ARRAY[{D}::{type}])")
        g.release("A D G P"), g.use("A")
    site("UPDATE graphprune.graphs SET grace = '90 minutes'; SELECT t.pass('2 hours')")
    return site


def collector(db):
    """Any of its calls may fail while graphprune itself is half there."""
    session = db.session()

    def between():
        for call in [f"SELECT graphprune.prune_batch('{g.name}')" for g in graphs(db)] + ["CALL graphprune.drain()"]:
            with suppress(psycopg.ProgrammingError, psycopg.OperationalError):
                session(call)

    return between


def assert_collects_again(db):
    for g in graphs(db):
        assert g.settle() == "A D P"
        g.add("N"), g.release("A N")
        assert g.settle() == "D P"
    assert db.json("run")["errors"] == []


def test_a_whole_restore_loses_no_row_and_keeps_the_backlog(due, bare, tmp_path):
    Dump(due, tmp_path).restore(bare, collector(bare))
    assert host_rows(bare) == host_rows(due)
    assert [g.faults() for g in graphs(bare)] == [[], []]
    assert_collects_again(bare)


def test_a_clean_restore_loses_no_row_though_a_keeping_table_comes_last(due, tmp_path):
    """As in a parallel restore, where one job may still be loading a table when the others have made their keys."""
    before, dump, between = host_rows(due), Dump(due, tmp_path), collector(due)
    first_data = next(i for i, entry in enumerate(dump.entries) if "TABLE DATA" in entry)
    late = re.compile(r" (pins|drafts|invalidated_memory_units)[ _]")
    entries = dump.entries[:first_data] + sorted(dump.entries[first_data:], key=lambda entry: bool(late.search(entry)))
    dump.clean(due, between)
    dump.restore(due, between, entries=entries)
    assert host_rows(due) == before
    assert_collects_again(due)


def test_a_parallel_restore_beside_a_worker_loses_no_row(due, tmp_path):
    before, dump = host_rows(due), Dump(due, tmp_path)
    due("UPDATE graphprune.graphs SET paused = true")  # the dump's graphs are not
    worker = due.worker()
    run("pg_restore", "--exit-on-error", "--clean", "-j2", "-d", due.admin_dsn, dump.file)
    assert host_rows(due) == before

    def collected():
        due("SELECT t.pass('2 hours')")
        return [g.entities() for g in graphs(due)] == ["A D P", "A D P"]

    until(collected, seconds=90)
    assert worker.popen.poll() is None


def test_schemas_restored_in_place_lose_no_row_and_their_garbage_goes(due, tmp_path):
    before, dump, between = host_rows(due), Dump(due, tmp_path, "-n", "app", "-n", "blog"), collector(due)
    for g in graphs(due):
        assert g.settle() == "A D P"
        g.release("A")
    due("SELECT t.pass('2 hours')")
    dump.clean(due, between)
    dump.restore(due, between)
    assert host_rows(due) == before

    app, blog = graphs(due)
    assert app.faults() == []
    blog.follow_hints()
    assert_collects_again(due)


@pytest.mark.parametrize("options", [[], ["--disable-triggers"]], ids=["triggers on", "triggers off"])
@pytest.mark.parametrize("schemas", [HOSTS, HOSTS + OURS], ids=["the host's tables", "ours too"])
def test_a_data_only_restore_into_truncated_tables_loses_no_row(due, tmp_path, schemas, options):
    due("SELECT graphprune._announce('run', 'app', NULL, gen_random_uuid(), '')")
    before, between = host_rows(due), collector(due)
    dump = Dump(due, tmp_path, "--data-only", *(f"--schema={schema}" for schema in schemas))
    due(f"TRUNCATE {due(TABLES, schemas)} RESTART IDENTITY")
    between()
    dump.restore(due, between, "--data-only", *options)
    assert host_rows(due) == before

    for g in graphs(due):
        if g.faults():
            g.follow_hints()
    assert_collects_again(due)


def test_a_restore_may_begin_long_after_the_truncate(g):
    g("UPDATE graphprune.graphs SET collect_never_used = true; TRUNCATE {entities} CASCADE")
    assert g.settle() == ""
    g.create("A"), g("SELECT graphprune.enqueue({graph}, keys => ARRAY[{A}])")
    g.try_batch(), g.try_batch()
    assert g.entities() == "A"


def test_a_keeping_table_that_is_reloaded_alone_loses_nothing(g):
    g.add("P"), g("INSERT INTO {schema}.pins VALUES ({P})"), g.release("P"), g.wait()
    g("TRUNCATE {schema}.pins"), g.try_batch(), g.try_batch()
    assert g.entities() == "P"


def test_no_grace_ends_the_hold_after_a_rewrite(g):
    g.add("A G"), g.release("G"), g.wait()
    g("VACUUM FULL {uses}"), g.try_batch()
    assert g.entities() == "A G"
    g.db.json("run", "--no-grace", "--graph", g.name)
    assert g.entities() == "A"


def test_saved_rows_outlast_a_whole_restore(blog, bare):
    blog.add("G"), blog.release("G")
    assert blog.settle() == ""
    copy(blog.db, bare)
    restored = blog.changed(bare)
    restored.use("G")
    assert restored.entities() == "G"


@pytest.fixture
def elsewhere(cluster):
    """Another database, with graphs of the same shape and ids, in the schemas app2 and blog2."""
    with cluster.database(memory=True) as db:
        build(db)
        db("ALTER SCHEMA app RENAME TO app2; ALTER SCHEMA blog RENAME TO blog2")
        yield db


def adopt(g):
    """A declared use that came in a copy has to be declared again."""
    ((_, hint),) = g.faults()
    if g.family == "table":
        assert f"graphprune attach {g.name} " in hint
        g.db.json("attach", g.name, "--uses", "drafts.tag_ids")
        g("SELECT graphprune.rescan({graph})")
    else:
        g.follow_hints()
    assert g.faults() == []


@pytest.mark.parametrize("where", ["another database", "the same database"])
def test_a_copied_schema_touches_no_other_graph_and_is_reported_until_adopted(g, where, request):
    g.add("A G S")
    if where == "another database":
        db = request.getfixturevalue("elsewhere")
        copy(g.db, db, "-n", g.schema)
        stray, native = g.changed(db), g.changed(db, schema=f"{g.schema}2")
        native.add("A G S")
    else:
        copy(g.db, g.db, "-n", g.schema, edit=lambda script: re.sub(rf"\b{g.schema}\b", "copied", script))
        stray, native = g.changed(schema="copied"), g
    native.create("N"), native.release("S")
    native("UPDATE graphprune.graphs SET collect_never_used = false")
    assert native.settle() == "A G N"
    saved = native("SELECT count(*) FROM graphprune.deleted")
    native.release("G")

    stray("TRUNCATE {entities} CASCADE"), stray.add("A N S"), stray.release("N S")
    assert native("SELECT count(*) FROM graphprune.deleted") == saved
    assert (native.settle(), native.faults()) == ("A N", [])
    assert stray.entities() == "A N S"

    adopt(stray)
    assert stray.settle() == "A"
    native.release("A")
    assert (native.settle(), stray.entities()) == ("N", "A")


def test_a_moved_schema_keeps_hindsights_queue_until_it_is_adopted(app, elsewhere):
    app("CREATE TABLE app.entity_maintenance_queue (bank_id text, entity_id uuid); SELECT graphprune.attach('app')")
    app.create("G")
    copy(app.db, elsewhere, "-n", "app")
    moved = app.changed(elsewhere)
    moved("INSERT INTO app.entity_maintenance_queue VALUES ('b', {G})")
    assert moved("SELECT count(*) FROM app.entity_maintenance_queue") == 1
    moved.follow_hints()
    assert (moved("SELECT count(*) FROM app.entity_maintenance_queue"), moved.settle()) == (0, "")


@pytest.mark.usefixtures("memory")
def test_a_dropped_graph_keeps_its_name_through_a_restore_and_can_be_uninstalled(g, bare):
    (survivor,) = [each.changed(bare) for each in graphs(g.db) if each.family != g.family]
    g.add("G"), g.release("G"), g("DROP SCHEMA {schema} CASCADE")
    copy(g.db, bare)
    # In a new cluster, any table may have the OID that the dropped one had.
    survivor(f"UPDATE graphprune._attached SET table_oid = '{{entities}}'::regclass WHERE name = '{g.name}'")
    survivor.add("A G"), survivor.release("G")

    gone = g.changed(bare)
    assert gone.is_stopped() and g.schema in gone.faults()[0][0]
    gone.follow_hints()
    assert bare.rows("SELECT name FROM graphprune.graphs") == [(survivor.name,)]
    assert survivor.settle() == "A"


def test_a_schema_restores_without_graphprune_once_our_triggers_are_left_out(due, bare, tmp_path):
    due("ALTER TABLE blog.pins ALTER CONSTRAINT pin DEFERRABLE; SELECT graphprune.attach('blog.tag')")
    dump = Dump(due, tmp_path, "-n", "app", "-n", "blog")
    kept = [entry for entry in dump.entries if not re.search(" TRIGGER .* graphprune_", entry, re.IGNORECASE)]
    (tmp_path / "kept").write_text("\n".join(kept))
    run("pg_restore", "--exit-on-error", "-L", tmp_path / "kept", "-d", bare.admin_dsn, dump.file)
    assert host_rows(bare) == host_rows(due)
    for g in graphs(bare):
        g.add("N"), g.release("N")


def test_a_keeping_table_in_another_schema_can_be_restored_alone(g, tmp_path):
    g("CREATE SCHEMA shop; CREATE TABLE shop.stars (starred {type} PRIMARY KEY REFERENCES {entities})")
    g("SELECT graphprune.attach({graph})"), g.add("P"), g("INSERT INTO shop.stars VALUES ({P})"), g.release("P")
    g.wait()
    dump = Dump(g.db, tmp_path, "-n", "shop")
    dump.clean(g.db, g.try_batch)
    dump.restore(g.db, g.try_batch)
    assert (g.settle(), g("SELECT count(*) FROM shop.stars")) == ("P", 1)


def test_a_dump_from_before_a_migration_and_an_install_restores_all_but_some_triggers(g, tmp_path):
    g.add("A G"), g.release("G")
    before, dump = host_rows(g.db), Dump(g.db, tmp_path, "-n", g.schema)
    g("ALTER TABLE {drafts} RENAME {array} TO renamed"), g.db.json("install", "--all")
    g("DROP SCHEMA {schema} CASCADE")
    with pytest.raises(AssertionError, match=r"function graphprune_private\.\w+\(\) does not exist"):
        run("pg_restore", "-d", g.db.admin_dsn, dump.file)
    assert host_rows(g.db) == before and g.is_stopped()
    if g.family == "table":
        g.db.json("attach", "blog.tag", "--uses", "drafts.tag_ids", "--ignore", "drafts.renamed")
    else:
        g.follow_hints()
    assert g.settle() == "A"


def test_all_data_can_be_loaded_into_another_install_of_the_same_tables(due, cluster):
    with cluster.database(memory=True) as db:
        build(db)
        db(f"TRUNCATE {db(TABLES, HOSTS + OURS)}")
        copy(due, db, "--data-only")
        assert host_rows(db) == host_rows(due)
        # The same migrations gave the graphs the same ids, so the triggers here are theirs.
        assert not any(g.is_stopped() for g in graphs(db))
        for g in graphs(db):
            if g.faults():
                g.follow_hints()
        assert_collects_again(db)


def test_a_restore_by_another_role_with_no_owners_or_grants_collects(due, bare):
    bare.superuser(f"ALTER DATABASE {bare.conn.info.dbname} OWNER TO other")
    copy(due, bare, "--no-owner", "--no-acl", edit=lambda script: "SET ROLE other;\n" + script)
    assert_collects_again(bare.enter_context(Db(make_conninfo(bare.dsn, user="other"), bare.admin_dsn)))


def test_a_column_that_was_renamed_and_lost_its_key_before_a_restore_is_not_taken_for_dropped(g):
    g.add("P"), g("INSERT INTO {schema}.pins VALUES ({P})"), g.release("P")
    g("ALTER TABLE {schema}.pins RENAME pinned TO renamed; ALTER TABLE {schema}.pins DROP CONSTRAINT pin")
    copy(g.db, g.db, "--clean", "-n", g.schema)
    assert g.is_stopped()
    g("ALTER TABLE {schema}.pins ADD FOREIGN KEY (renamed) REFERENCES {entities}")
    g.follow_hints()
    assert g.settle() == "P"


def test_an_insert_into_a_copy_does_not_cancel_the_originals_collection(g):
    copy(g.db, g.db, "-n", g.schema, edit=lambda script: re.sub(rf"\b{g.schema}\b", "copied", script))
    g.doom("G")
    stray = g.changed(schema="copied")
    stray.create("G"), stray.db(stray.adding("G").replace(";", " ON CONFLICT DO NOTHING"))
    stray.use("G"), stray.release("G")
    assert (g.collect(), stray.entities()) == ("", "G")


def test_the_hold_counts_from_a_truncate_of_the_entities_too(g):
    g("TRUNCATE {entities} CASCADE"), g.doom("G", ago="70 minutes")
    assert g.collect() == ""


@pytest.mark.parametrize("ago, left", [("50 minutes", "G"), ("70 minutes", "")])
def test_the_hold_counts_from_the_truncate_that_a_trigger_saw_and_not_from_the_next_batch(g, ago, left):
    g.doom("G"), g("TRUNCATE {schema}.pins")
    assert g.collect(ago) == left
    assert g.collect("20 minutes") == ""


@pytest.mark.parametrize(
    "later",
    [
        "TRUNCATE {schema}.pins",
        "VACUUM FULL {schema}.pins",
        "ALTER TABLE {schema}.pins DISABLE TRIGGER USER; ALTER TABLE {schema}.pins ENABLE TRIGGER USER",
    ],
)
def test_a_later_sign_of_a_reload_starts_the_hold_again(g, later):
    g.doom("G"), g("TRUNCATE {schema}.pins"), g.wait(), g(later)
    assert (g.collect(), g.collect("50 minutes"), g.collect("20 minutes")) == ("G", "G", "")
