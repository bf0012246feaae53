"""What a swept graph may have, and how it follows its tables without a trigger to know them by."""

import psycopg
import pytest

from tests.attaching.posts import INSTALLED, TRANSLATIONS, TRIGGERS
from tests.hosts.support import problems
from tests.survival import dumps
from tests.swept.sweeping import attach, left, restore, saved, sweep_now, waiting

SWEEP = "SELECT sweep::text FROM graphprune.graphs WHERE name = 'public.tag'"


def test_a_swept_graph_has_no_triggers_and_its_writers_queue_nothing(tags):
    tags(TRANSLATIONS.format(""))
    attach(tags, "--owns", "translation.tag_id")
    assert tags.cli("install").returncode == 0
    assert tags(TRIGGERS.replace("post_tag", "post_tag, translation")) == 0
    tags("DELETE FROM post_tag; INSERT INTO tag VALUES (5, 'e')")
    assert tags("SELECT t.queue()") == "rescan fresh entities"
    assert tags(SWEEP) == "00:10:00"
    assert problems(tags) == []


def test_the_plan_says_that_nothing_is_rescued(tags):
    plan = " ".join(tags.cli("attach", "tag", "--sweep", "1d", "--dry-run").stdout.split())
    assert "no triggers" in plan
    assert "Nothing is rescued" in plan
    assert "FOR KEY SHARE, or retry" in plan


@pytest.mark.parametrize(
    ("table", "option", "refusal"),
    [
        ("note (pin integer PRIMARY KEY)", "--uses=note.pin", "note.pin has no enforced foreign key"),
        ("note (pins integer[])", "--uses=note.pins", "note.pins has no enforced foreign key"),
        ("note (pin integer PRIMARY KEY)", "--owns=note.pin", "note.pin has no enforced foreign key"),
        ("note (id integer PRIMARY KEY)", "--source=id=note.id", "is a source, which a swept graph cannot have"),
    ],
)
def test_whatever_has_no_foreign_key_is_refused(tags, table, option, refusal):
    tags(f"CREATE TABLE {table}")
    done = tags.cli("attach", "tag", "--sweep", "1h", option)
    assert done.returncode == 1
    assert refusal in " ".join(done.stderr.split())
    assert tags(SWEEP) is None


def test_a_foreign_key_that_is_not_enforced_is_refused(pg18):
    with pg18.database() as db:
        db("""CREATE TABLE tag (id integer PRIMARY KEY);
            CREATE TABLE note (tag_id integer PRIMARY KEY REFERENCES tag NOT ENFORCED)""")
        with pytest.raises(psycopg.Error, match="has no enforced foreign key"):
            db("SELECT graphprune.attach_table('tag', sweep => '1 hour')")


def test_a_dropped_foreign_key_stops_the_graph_until_it_is_back(swept):
    left(swept)
    swept("ALTER TABLE post_tag DROP CONSTRAINT post_tag_tag_id_fkey")
    with pytest.raises(psycopg.Error, match="foreign key"):
        left(swept, "2 hours")
    assert "post_tag.tag_id" in problems(swept)[0]
    assert saved(swept) == []

    swept("ALTER TABLE post_tag ADD FOREIGN KEY (tag_id) REFERENCES tag")
    assert left(swept, "2 hours") == "a b c"
    assert problems(swept) == []


def test_a_new_foreign_key_is_a_use_at_once(swept):
    left(swept)
    swept(
        "CREATE TABLE note (tag_id integer PRIMARY KEY REFERENCES tag ON DELETE CASCADE); INSERT INTO note VALUES (4)"
    )
    assert left(swept, "2 hours") == "a b c unused"
    assert problems(swept) == []
    swept("DELETE FROM note")
    left(swept, "1 hour")
    assert left(swept, "1 hour") == "a b c"


def test_a_graph_with_triggers_cannot_become_swept(tags):
    tags.json("attach", "tag")
    assert "swept or not from its first attach" in " ".join(tags.cli("attach", "tag", "--sweep", "1h").stderr.split())
    with pytest.raises(psycopg.Error, match="swept or not"):
        tags("UPDATE graphprune.graphs SET sweep = '1 hour' WHERE name = 'public.tag'")


def test_a_swept_graph_stays_swept(swept):
    with pytest.raises(psycopg.Error, match="swept or not"):
        swept("UPDATE graphprune.graphs SET sweep = NULL WHERE name = 'public.tag'")
    swept.json("attach", "tag")
    assert (swept(SWEEP), swept(TRIGGERS)) == ("00:10:00", 0)


@pytest.mark.parametrize("by_attach", [True, False], ids=["attach", "setting"])
def test_a_new_duration_holds_for_the_next_sweep(tags, by_attach):
    attach(tags, every="7d")
    left(tags)
    tags("INSERT INTO tag VALUES (5, 'e')")
    left(tags, "20 minutes")
    assert waiting(tags) == ["4"]
    if by_attach:
        attach(tags, every="15m")
    else:
        tags("UPDATE graphprune.graphs SET sweep = '15 minutes' WHERE name = 'public.tag'")
    left(tags)
    assert waiting(tags) == ["4", "5"]


def test_renamed_tables_and_columns_are_followed(swept):
    left(swept)
    swept("""CREATE SCHEMA other; ALTER TABLE tag RENAME TO label; ALTER TABLE label SET SCHEMA other;
        ALTER TABLE other.label RENAME id TO number; ALTER TABLE post_tag RENAME tag_id TO label_id;
        ALTER TABLE post_tag RENAME TO post_label""")
    assert left(swept, "2 hours", "other.label") == "a b c"
    assert restore(swept, "4", "other.label") is None
    assert problems(swept) == []


def test_a_table_that_takes_the_old_name_is_not_swept(swept):
    left(swept)
    swept("ALTER TABLE tag RENAME TO label; CREATE TABLE tag (LIKE label INCLUDING ALL); INSERT INTO tag TABLE label")
    assert left(swept, "2 hours") == "a b c unused"
    assert left(swept, table="label") == "a b c"


def test_a_dump_carries_the_sweep_and_the_saved_rows(cluster, swept, pg_dump):
    left(swept)
    swept("DELETE FROM post_tag WHERE tag_id = 3")
    assert left(swept, "1 hour") == "a b c"
    with cluster.database("template0") as copy:
        dumps.copy(swept, copy)
        assert left(copy, "1 hour") == "a b c", "a reload holds deletes back for a grace"
        assert left(copy, "1 hour") == "a b"
        assert restore(copy, "4") is None
        assert (problems(copy), copy(TRIGGERS)) == ([], 0)


def test_a_dump_of_a_table_that_was_just_renamed_sweeps_no_other(cluster, swept, pg_dump):
    left(swept)
    swept("""ALTER TABLE tag RENAME TO label; CREATE TABLE tag (LIKE label INCLUDING ALL); INSERT INTO tag TABLE label;
        CREATE TABLE note (tag_id integer PRIMARY KEY REFERENCES tag)""")
    with cluster.database("template0") as copy:
        dumps.copy(swept, copy)
        for _ in range(3):
            copy.cli("run", "--all")
            copy("SELECT t.pass('2 hours')")
        assert copy("SELECT count(*) FROM tag") == 4
        assert problems(copy) != []


def test_uninstalling_one_graph_ends_its_sweeps(swept):
    left(swept)
    swept.json("uninstall", "--graph", "public.tag")
    assert swept("SELECT t.queue()") == ""
    assert left(swept, "2 hours") == "a b c unused"
    swept.json("attach", "tag")
    assert swept(TRIGGERS) > 0


def test_uninstalling_everything_leaves_the_tables(swept):
    sweep_now(swept)
    swept("DROP SCHEMA t CASCADE")
    swept.json("uninstall", "--all")
    assert not swept(INSTALLED)
    assert swept("SELECT count(*) FROM tag") == 3
