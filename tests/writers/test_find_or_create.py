"""An insert that meets an entity holds it, so the look-up that follows finds it."""

import pytest

from tests import steps
from tests.graphs import attach, graph_of

CREATE = "INSERT INTO {entities} (id, {label}) VALUES (1, 'E') ON CONFLICT DO NOTHING;"
USE = "INSERT INTO {uses} SELECT 'w', id FROM {entities} WHERE {label} = 'E';"


@pytest.mark.parametrize("kind", ["immediate", "deferred", "declared"])
def test_the_use_is_written_though_a_collector_with_no_grace_runs_in_between(db, kind):
    graph, writer = graph_of(db, kind), db.session()
    graph.set(grace="0"), graph.doom("D E")
    graph("BEGIN;" + CREATE, writer)
    assert graph.collect() == "E"
    graph(USE + "COMMIT", writer)
    assert graph.used() == "E"


def test_meeting_restarts_a_running_grace_and_starts_none(db):
    graph = graph_of(db, "deferred")
    graph.create("curated"), graph.doom("E")
    graph(CREATE + CREATE.replace("'E'", "'curated'"))
    assert graph.collect("59 minutes") == "E curated"
    assert graph.collect("2 minutes") == graph.settle() == "curated"


def test_an_insert_that_meets_an_entity_being_deleted_waits_and_makes_a_new_one(db, background):
    graph, writer = graph_of(db, "deferred"), db.session()
    graph.doom("E")
    finish = steps.before_the_delete(db, background, graph.batch, "tag")
    writing = steps.start_writing(db, background, writer, graph.sql(CREATE))
    assert not writing.done() and finish() == 1
    writing.result(), graph(USE, writer)
    assert graph.used() == "E"


def test_an_insert_holds_more_entities_than_it_can_pin_and_locks_none(db):
    graph, writer = graph_of(db, "deferred"), db.session()
    names = " ".join(sorted(f"e{n}" for n in range(40)))
    graph.doom(names)
    writer("BEGIN; INSERT INTO tag SELECT -id, name FROM tag ON CONFLICT DO NOTHING")
    assert (graph.collect(), len(db.rows("SELECT id FROM tag FOR UPDATE SKIP LOCKED"))) == (names, 40)


@pytest.mark.parametrize(
    "migration, names",
    [
        ("ALTER TABLE tag RENAME TO label", {"entities": "label"}),
        ("ALTER TABLE tag RENAME name TO title", {"label": "title"}),
        ("ALTER TABLE tag ALTER name TYPE varchar", {}),
    ],
)
def test_an_insert_still_meets_its_entity_after_a_migration(db, migration, names):
    graph, writer = graph_of(db, "deferred"), db.session()
    graph.create("warm", writer), graph.doom("D E"), db(migration)
    graph = graph.changed(**names)
    graph("BEGIN;" + CREATE, writer)
    assert graph.collect() == "E warm"


def test_every_unique_index_of_plain_columns_is_met_as_the_hosts_triggers_leave_the_row(db):
    db("""
        CREATE TABLE tag (
            shop integer, id integer, slug text UNIQUE, a integer, b integer, code text, live boolean, lone integer,
            PRIMARY KEY (shop, id), UNIQUE (a, b)
        );
        CREATE UNIQUE INDEX ON tag (code) WHERE live;
        CREATE UNIQUE INDEX ON tag (lone) NULLS NOT DISTINCT;
        CREATE TABLE tagged (shop integer, tag_id integer, FOREIGN KEY (shop, tag_id) REFERENCES tag);
        CREATE INDEX ON tagged (shop, tag_id);
        CREATE FUNCTION lower_slug() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN NEW.slug := lower(NEW.slug); RETURN NEW; END $$;
        CREATE TRIGGER zz_lower_slug BEFORE INSERT ON tag FOR EACH ROW EXECUTE FUNCTION lower_slug();
        INSERT INTO tag SELECT 7, n, 's' || n, n, n, 'c' || n, n <> 6, nullif(n, 5) FROM generate_series(1, 7) n
    """)
    db("SELECT graphprune.enqueue(%s, keys => ARRAY(SELECT ROW(shop, id)::text FROM tag))", attach(db))
    db.session()("""
        BEGIN;
        INSERT INTO tag VALUES
            (7, 1, NULL, NULL, NULL, NULL, true, 11),
            (7, 12, 'S2', NULL, NULL, NULL, true, 12),
            (7, 13, NULL, 3, 3, NULL, true, 13),
            (7, 14, NULL, NULL, NULL, 'c4', true, 14),
            (7, 15, NULL, NULL, NULL, NULL, true, NULL),
            (7, 16, NULL, 7, 6, 'c6', true, 16)
        ON CONFLICT DO NOTHING
    """)
    db("SELECT t.collect(graph => 'public.tag')")
    assert db("SELECT array_agg(id ORDER BY id) FROM tag") == [1, 2, 3, 4, 5]
