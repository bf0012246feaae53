"""Every other table that Citus manages is refused, or stops its graph, by name."""

import psycopg
import pytest

from tests.attaching.posts import TAGS as LOCAL_TAGS
from tests.citus.cluster import OURS, ids, on_workers, refusal
from tests.hosts.support import collect, problems, values


def test_a_distributed_table_cannot_have_triggers(tags):
    assert "app.tag is distributed by the extension citus" in (said := refusal(tags, "app.tag"))
    assert "--sweep" in said


def test_a_distributed_table_cannot_have_an_outbox(tags):
    tags("CREATE INDEX ON tag (name)")
    assert "cannot have an outbox" in refusal(tags, "app.tag", "--sweep=1d", "--outbox=name")


@pytest.mark.parametrize(
    "manage",
    ["create_reference_table('tag')", "citus_add_local_table_to_metadata('tag', true)"],
    ids=["reference", "local"],
)
def test_a_table_that_is_managed_and_not_distributed_is_refused(db, manage):
    db(LOCAL_TAGS)
    db(f"SELECT {manage}")
    assert "app.tag is managed by the extension citus" in refusal(db, "app.tag", "--sweep=1d")


def test_a_use_that_is_not_distributed_yet_stops_the_graph(db):
    db(LOCAL_TAGS.replace("name text UNIQUE", "name text"))
    db.json("attach", "app.tag", "--sweep=1d")
    collect(db)
    db("SELECT create_distributed_table('tag', 'id')")
    with pytest.raises(psycopg.Error, match=r"app\.post_tag"):
        collect(db)
    assert "app.post_tag" in problems(db)[0]
    assert values(db, "tag") == {"a", "b", "c", "unused"}


def test_a_table_of_a_distributed_schema_is_refused(db):
    db(LOCAL_TAGS)
    db("SELECT citus_schema_distribute('app')")
    assert "app.tag is managed by the extension citus" in refusal(db, "app.tag", "--sweep=1d")


def test_a_use_that_is_no_longer_colocated_stops_the_graph(swept):
    collect(swept)
    swept("SELECT update_distributed_table_colocation('post_tag', colocate_with => 'none')")
    assert "app.post_tag is not co-located" in problems(swept)[0]
    with pytest.raises(psycopg.Error, match="not co-located"):
        collect(swept)


def test_a_trigger_on_the_shards_stops_the_graph(swept):
    collect(swept)
    admin = swept.session(swept.admin_dsn)
    admin("SET citus.enable_unsafe_triggers = on")
    admin("""CREATE TRIGGER same BEFORE UPDATE ON app.tag
        FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()""")
    with pytest.raises(psycopg.Error, match=r"app\.tag is distributed by the extension citus and has triggers"):
        collect(swept)
    assert ids(swept) == {1: 8, 2: 8, 3: 8}


def test_a_declared_use_that_citus_takes_over_stops_its_graph_which_can_be_uninstalled(db):
    db(LOCAL_TAGS)
    db("CREATE TABLE note (pin integer PRIMARY KEY, kind integer); CREATE TABLE kinds (number integer PRIMARY KEY)")
    db("SELECT create_reference_table('kinds')")
    db.json("attach", "app.tag", "--uses=app.note.pin")
    db("DELETE FROM post_tag")
    # A foreign key to a reference table turns the table into a shard, under a new name, behind a new table.
    db("ALTER TABLE note ADD FOREIGN KEY (kind) REFERENCES kinds")
    db("INSERT INTO note VALUES (2)")
    with pytest.raises(psycopg.Error, match=r"app\.note.* is managed by the extension citus"):
        collect(db)
    assert "citus" in " ".join(problems(db))
    assert values(db, "tag") == {"a", "b", "c", "unused"}

    db("DROP SCHEMA t CASCADE")
    db.json("uninstall", "--all")
    db("INSERT INTO note VALUES (3); DELETE FROM note")
    assert set(on_workers(db, OURS)) == {"0"}
