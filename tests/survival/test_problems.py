"""Garbage goes, or `problems` says why not and gives a fix that works."""

import psycopg
import pytest


@pytest.mark.parametrize(
    "damage",
    [
        "ALTER TABLE {uses} DISABLE TRIGGER USER",
        "ALTER TABLE {entities} DISABLE TRIGGER USER",
        "DROP TRIGGER graphprune_entities ON {entities}",
        "DROP FUNCTION graphprune._on_uses_truncated CASCADE",
    ],
)
def test_a_trigger_that_is_off_stops_collection_until_the_hint_is_followed(g, damage):
    g.add("A G"), g(damage), g.release("G")
    assert g.is_stopped() and g.entities() == "A G"
    g.follow_hints()
    assert g.settle() == "A"


@pytest.mark.parametrize(
    "loss",
    [
        "ALTER TABLE {schema}.pins DISABLE TRIGGER USER; DELETE FROM {schema}.pins;"
        "ALTER TABLE {schema}.pins ENABLE TRIGGER USER",
        "TRUNCATE {schema}.pins",
        "DROP TABLE {schema}.pins",
        "ALTER TABLE {schema}.pins DROP pinned",
        "ALTER TABLE {schema}.pins RENAME pinned TO x; DELETE FROM {schema}.pins;"
        "ALTER TABLE {schema}.pins RENAME x TO pinned",
        """CREATE TABLE {schema}.new (LIKE {schema}.pins INCLUDING ALL, FOREIGN KEY (pinned) REFERENCES {entities});
            DROP TABLE {schema}.pins; ALTER TABLE {schema}.new RENAME TO pins""",
    ],
    ids=["triggers off and on", "truncate", "drop table", "drop column", "rename and back", "swap tables"],
)
def test_a_loss_that_no_trigger_could_name_is_collected_or_reported(g, loss):
    g.add("A G"), g("INSERT INTO {schema}.pins VALUES ({G})"), g.release("G")
    assert g.settle() == "A G"
    g(loss)
    if g.family == "table" or g.faults():
        g.try_batch()
        g.follow_hints()
    assert (g.settle(), g.faults()) == ("A", [])


def test_a_graph_that_collects_never_used_rows_rescans_after_a_rewrite(g):
    g("UPDATE graphprune.graphs SET collect_never_used = true")
    g.create("G"), g("INSERT INTO {schema}.pins VALUES ({G})")
    assert g.settle() == "G"
    g("ALTER TABLE {schema}.pins ALTER pinned TYPE {type} USING NULL")
    assert g.settle() == ""


def test_a_hold_that_truncates_keep_renewing_is_reported(g):
    g("UPDATE graphprune.graphs SET collect_never_used = true"), g.add("A G"), g.release("G")
    for _ in range(5):
        assert g.faults() == []
        g("SELECT t.pass('50 minutes'); TRUNCATE {schema}.pins"), g.try_batch()
    assert g.entities() == "A G"
    g.follow_hints()
    assert g.entities() == "A"


def test_repeating_attach_accepts_a_missed_loss(blog):
    blog.add("G"), blog("TRUNCATE {uses}")
    assert "attach blog.tag accepts" in blog.faults()[0][1]
    blog.db.json("attach", "blog.tag")
    assert (blog.faults(), blog.settle()) == ([], "G")


def test_a_missed_loss_is_reported_beside_a_lesser_problem(blog):
    blog.add("G"), blog("DROP INDEX blog.pins_pinned_idx; TRUNCATE {uses}")
    assert len(blog.faults()) == 2


def test_nothing_is_deleted_while_a_key_is_missing_and_its_column_is_not(g):
    g.add("G P"), g("INSERT INTO {schema}.pins VALUES ({P})"), g.release("G P")
    g("ALTER TABLE {schema}.pins DROP CONSTRAINT pin")
    assert g.is_stopped() and g.entities() == "G P" and "pins.pinned" in g.faults()[0][0]
    g("ALTER TABLE {schema}.pins ADD FOREIGN KEY (pinned) REFERENCES {entities}")
    assert (g.faults(), g.settle()) == ([], "P")


def test_a_key_that_is_gone_for_good_is_accepted_by_following_the_hint(g):
    g.add("G P"), g("INSERT INTO {schema}.pins VALUES ({P})"), g.release("G P")
    g("ALTER TABLE {schema}.pins DROP CONSTRAINT pin")
    g.follow_hints()
    assert g.settle() == {"schema": "", "table": "P"}[g.family]


def test_what_only_a_dropped_key_kept_goes_once_install_has_accepted_that(app):
    app.add("P"), app("INSERT INTO app.pins VALUES ({P})"), app.release("P")
    assert app.settle() == "P"
    app("ALTER TABLE app.pins DROP CONSTRAINT pin; SELECT graphprune.attach('app')")
    assert app.settle() == ""


def test_a_new_key_keeps_at_once_and_what_it_lets_go_is_collected(g):
    g.add("G P"), g("CREATE TABLE {schema}.stars (starred {type} PRIMARY KEY REFERENCES {entities} ON DELETE CASCADE)")
    g("INSERT INTO {schema}.stars VALUES ({G}), ({P})"), g.release("G P")
    assert g.settle() == "G P"
    g("DELETE FROM {schema}.stars WHERE starred = {G}")
    if g.family == "table":
        g.follow_hints()
    assert g.settle() == "P"


def test_a_loss_through_a_new_key_that_has_no_triggers_yet_is_not_forgotten(app):
    g = app
    g.add("G"), g.settle()
    g("CREATE TABLE {schema}.stars (starred {type} PRIMARY KEY REFERENCES {entities})")
    g.create("N"), g("INSERT INTO {schema}.stars VALUES ({N})"), g.settle(), g("DELETE FROM {schema}.stars")
    g("SELECT graphprune.attach({graph})")
    if g.faults():
        g.follow_hints()
    assert g.settle() == "G"


@pytest.mark.parametrize(
    "damage",
    [
        "DROP INDEX {schema}.pins_pinned_idx",
        "ALTER TABLE {drafts} RENAME {array} TO renamed",
        "DROP TABLE {drafts}",
    ],
)
def test_the_hint_for_a_changed_use_works(g, damage):
    g.add("A G"), g(damage), g.release("G")
    if g.family == "table" or "DROP TABLE" not in damage:
        g.follow_hints()
    assert g.settle() == "A"


def test_a_key_that_becomes_deferred_needs_no_repair(g):
    g.add("A G"), g("ALTER TABLE {schema}.pins ALTER CONSTRAINT pin DEFERRABLE INITIALLY DEFERRED"), g.release("A G")
    g("BEGIN; INSERT INTO {schema}.pins VALUES ({A})", g.db.session())
    assert (g.faults(), g.settle()) == ([], "A")


@pytest.mark.parametrize(
    "damage",
    [
        "DROP INDEX app.unit_entities_entity_id_unit_id_idx",
        "ALTER TABLE app.entity_cooccurrences DROP CONSTRAINT entity_cooccurrences_pkey",
        "ALTER TABLE app.unit_entities DROP CONSTRAINT unit_entities_entity_id_fkey",
    ],
)
def test_the_hint_for_a_lost_part_of_the_layout_works(app, damage):
    app.add("A G"), app(damage), app.release("G")
    assert app.is_stopped()
    app.follow_hints()
    assert app.settle() == "A"


def test_a_new_column_that_looks_like_a_use_stops_collection_until_it_has_a_role(blog):
    (
        blog.add("G P"),
        blog("CREATE TABLE blog.menu (main_tag_id integer PRIMARY KEY); INSERT INTO blog.menu VALUES ({P})"),
    )
    blog.release("G P")
    assert blog.is_stopped()
    blog.follow_hints()
    assert blog.settle() == "P"


@pytest.mark.parametrize("call", ["enqueue('app', ARRAY[{A}::uuid])", "unused('app')", "audit('app')"])
@pytest.mark.parametrize("column", ["id", "bank_id"])
def test_a_graph_that_cannot_be_read_is_refused_with_the_reason(app, call, column):
    app.create("A"), app(f"ALTER TABLE app.entities RENAME {column} TO renamed")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match=f"no column {column}"):
        app(f"SELECT * FROM graphprune.{call}")


def test_a_posting_with_no_unit_is_collected(app):
    app("""
        ALTER TABLE {uses} DROP CONSTRAINT unit_entities_pkey, ALTER unit_id DROP NOT NULL;
        CREATE INDEX ON {uses} (unit_id, entity_id)
    """)
    app.create("A G"), app("INSERT INTO {uses} VALUES (NULL, {A}), (NULL, {G})")
    assert app.settle() == "A G"
    app.release("G")
    assert (app.settle(), app.faults()) == ("A", [])


PAIRS = "SELECT count(*) FROM app.entity_cooccurrences"


def test_a_pair_that_has_its_larger_id_first_is_kept_while_witnessed_and_then_collected(app):
    app("ALTER TABLE app.entity_cooccurrences DROP CONSTRAINT smaller_id_is_first")
    app.add("A B"), app("INSERT INTO app.entity_cooccurrences VALUES ({B}, {A})")
    assert (app.settle(), app(PAIRS)) == ("A B", 1)
    app("UPDATE {uses} SET unit_id = {V} WHERE entity_id = {B}")
    assert (app.settle(), app(PAIRS)) == ("A B", 0)


@pytest.mark.parametrize("column, pair", [("entity_id_1", "{A}, {B}"), ("entity_id_2", "{B}, {C}")])
def test_a_pair_with_a_missing_end_behind_an_unvalidated_key_is_collected(app, column, pair):
    app.add("B")
    app(f"""
        SELECT graphprune.detach('app');
        ALTER TABLE app.entity_cooccurrences DROP CONSTRAINT entity_cooccurrences_{column}_fkey;
        INSERT INTO app.entity_cooccurrences VALUES ({pair});
        ALTER TABLE app.entity_cooccurrences ADD FOREIGN KEY ({column}) REFERENCES app.entities NOT VALID;
        SELECT graphprune.attach('app')
    """)
    assert (app.settle(), app(PAIRS)) == ("B", 0)


@pytest.mark.usefixtures("memory")
def test_status_names_a_schema_that_is_not_attached_and_its_check_passes(site):
    site("SELECT graphprune.create_graph('tenant'), graphprune.detach('tenant')")
    assert site.json("status", "--check")["unattached"] == ["tenant"]
    assert "tenant" in site.cli("status").stdout


@pytest.mark.parametrize("watched", [True, False])
def test_a_dead_chain_goes_with_no_backoff_between_its_levels(g, watched):
    g("ALTER TABLE {entities} ADD parent {type} REFERENCES {entities}; CREATE INDEX ON {entities} (parent)")
    g("UPDATE graphprune.graphs SET grace = '0'" + "; SELECT graphprune.attach({graph})" * watched)
    g.add("A B C D E")
    g("UPDATE {entities} e SET parent = (SELECT id FROM {entities} WHERE id < e.id ORDER BY id DESC LIMIT 1)")
    g.release("A B C D E"), g("CALL graphprune.drain()")
    assert g.entities() == ""


@pytest.mark.parametrize("watched", [True, False])
@pytest.mark.parametrize("slug", ["ext.citext", "text COLLATE ext.folded"])
def test_a_use_is_compared_as_its_key_compares(g, slug, watched):
    g.db.superuser("""
        CREATE SCHEMA ext; GRANT USAGE ON SCHEMA ext TO PUBLIC; CREATE EXTENSION citext SCHEMA ext;
        CREATE COLLATION ext.folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false)
    """)
    g(f"""
        ALTER TABLE {{entities}} ADD slug {slug} UNIQUE;
        CREATE TABLE {{schema}}.notes (slug {slug} REFERENCES {{entities}} (slug) ON DELETE CASCADE);
        CREATE INDEX ON {{schema}}.notes (slug)
    """)
    if watched:
        g("SELECT graphprune.attach({graph})")
    g.add("A"), g("UPDATE {entities} SET slug = 'Ada'; INSERT INTO {schema}.notes VALUES ('ada')"), g.release("A")
    assert (g.settle(), g("SELECT count(*) FROM {schema}.notes")) == ("A", 1)
    assert g("SELECT count(*) FROM graphprune.unused({graph}) WHERE kept_by IS NULL") == 0
    g("DELETE FROM {schema}.notes")
    assert g.settle() == ""
