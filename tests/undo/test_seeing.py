"""`audit` and `unused` show what would be deleted, and what keeps the rest."""

import psycopg
import pytest

CATALOG = """
    SELECT nspname::text FROM pg_namespace UNION ALL SELECT oid::regclass::text FROM pg_class
    UNION ALL SELECT oid::regprocedure::text FROM pg_proc UNION ALL SELECT tgname FROM pg_trigger ORDER BY 1
"""
MIXED = """
    SELECT t.unit('u1', 'A B K'), t.unit('u2', 'A C'), t.unit('u3', 'C D'), t.unit('u4', 'A'), t.unit('u5', 'C'),
        t.unit('v', 'X Y', 'other');
    CREATE TABLE pin (entity uuid PRIMARY KEY REFERENCES entities); INSERT INTO pin VALUES (t.id('K'));
    SELECT t.drop('u1', 'u2', 'u3', 'v')
"""


def unused(graph, *more):
    query = "SELECT row ->> %s, kept_by FROM graphprune.unused(%s" + ", %s" * len(more) + ")"
    return graph.db.rows(query, graph.label, graph.name, *more)


def test_unused_names_each_unused_row_and_what_keeps_it(any_graph):
    graph, db = any_graph, any_graph.db
    db("".join(map(graph.adding, "CBA")) + graph.using("B"))
    graph.set(keep=f"{graph.label} <> 'A'")
    assert unused(graph) == [("A", None), ("C", "the keep rule")]
    assert unused(graph, None, 1) == [("A", None)]
    assert db("SELECT key FROM graphprune.unused(%s)", graph.name) == graph.key("A")
    assert db.rows("SELECT orphan_entities, kept_entities FROM graphprune.audit(%s)", graph.name) == [(1, 1)]


def test_unused_names_every_keeper_of_a_schema_graph_and_can_keep_to_one_bank(schema, db):
    db(MIXED)
    schema.set(keep="canonical_name IN ('K', 'D')")
    assert unused(schema, "b") == [("B", None), ("D", "the keep rule"), ("K", "public.pin.entity, the keep rule")]
    assert unused(schema, "other") == [("X", None), ("Y", None)]


def test_a_row_is_listed_as_it_would_be_saved(graph, db):
    db(f"ALTER TABLE {graph.table} ADD seen date DEFAULT '2026-03-01'; SET datestyle = 'SQL, DMY'")
    graph.doom("A")
    listed = db.rows("SELECT key, row FROM graphprune.unused(%s)", graph.name)
    graph.collect()
    assert db.rows("SELECT key, row FROM graphprune.deleted") == listed
    assert listed[0][1]["seen"] == "2026-03-01"


def test_audit_lists_rows_for_people_and_for_programs(graph, db):
    db(graph.adding("A", "Ada") + graph.adding("B", "Bob") + graph.adding("C", "Cy"))
    graph.set(keep=f"{graph.label} = 'Bob'")
    report = db.json("audit", "--list", "--limit", 2, "--graph", graph.name)
    assert [(e["graph"], e["key"], e["row"][graph.label], e["kept_by"]) for e in report["entities"]] == [
        (graph.name, graph.key("A"), "Ada", None),
        (graph.name, graph.key("B"), "Bob", "the keep rule"),
    ]
    assert (report["orphan_entities"], report["kept_entities"]) == (2, 1)
    shown = db.cli("audit", "--list", "--limit", 2).stdout
    assert "name=Ada" in shown and "the keep rule" in shown and "Cy" not in shown and "And 1 more" in shown


def test_audit_works_in_a_transaction_that_may_not_write(graph, db):
    graph.doom("A")
    graph.set(keep="note IS NOT NULL")
    db("BEGIN READ ONLY")
    assert unused(graph) == [("A", None)]
    assert db("SELECT orphan_entities FROM graphprune.audit(%s)", graph.name) == 1


@pytest.mark.usefixtures("memory")
def test_audit_before_install_leaves_nothing_behind_and_waits_for_no_writer(db):
    db(MIXED)
    db.json("uninstall")
    assert db("SELECT to_regnamespace('graphprune')") is None
    before = db.rows(CATALOG)
    db.session()("BEGIN; LOCK entities, unit_entities, entity_cooccurrences, pin IN EXCLUSIVE MODE")

    report = db.json("audit", "--list", "--bank", "b")

    assert [(e["row"]["canonical_name"], e["kept_by"]) for e in report["entities"]] == [
        ("B", None),
        ("D", None),
        ("K", "public.pin.entity"),
    ]
    assert (report["orphan_entities"], report["stale_cooccurrences"], report["kept_entities"]) == (2, 5, 1)
    assert db.rows(CATALOG) == before


@pytest.mark.usefixtures("memory")
def test_audit_and_run_give_the_same_numbers_with_the_pairs_that_went_with_their_entities(db):
    db(MIXED)
    assert "4 orphan entities and 6 stale pairs; 1 entity with no posting is kept" in db.cli("audit").stdout
    assert "4 orphans and 6 stale pairs (4 with their entities)" in db.cli("run").stdout
    assert db("SELECT t.graph()") == "A C K |"


def test_audit_and_run_agree_on_a_table_graph(tags, db):
    tags.doom("A B K")
    tags.set(keep="name = 'K'")
    assert "2 orphans, and 1 kept" in db.cli("audit", "--graph", tags.name).stdout
    assert "2 orphans (2 saved)" in db.cli("run", "--graph", tags.name).stdout


def test_a_graph_that_does_not_exist_is_not_a_clean_one(db):
    with pytest.raises(psycopg.Error, match="nowhere"):
        db("SELECT * FROM graphprune.unused('nowhere')")
