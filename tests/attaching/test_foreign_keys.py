"""Every foreign key onto an attached table is a use."""

import psycopg
import pytest

from tests.attaching.posts import drop_post, left
from tests.graphs import attach
from tests.hosts.support import problems, values


@pytest.mark.parametrize(
    "clause",
    [
        "ON DELETE CASCADE",
        "ON DELETE SET NULL",
        "ON DELETE SET DEFAULT",
        "ON DELETE RESTRICT",
        "DEFERRABLE",
        "ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED",
        "ON DELETE CASCADE NOT VALID",
    ],
)
def test_every_foreign_key_keeps_its_entity_until_the_last_of_them_goes(tags, clause):
    tags(f"""
        CREATE SCHEMA elsewhere;
        CREATE TABLE elsewhere.pin (what integer PRIMARY KEY);
        ALTER TABLE elsewhere.pin ADD FOREIGN KEY (what) REFERENCES tag {clause};
        INSERT INTO elsewhere.pin VALUES (2)
    """)
    attach(tags)
    drop_post(tags)
    assert left(tags) == "a b unused"
    assert tags("SELECT sum(due + waiting) FROM graphprune.status") == 0
    tags("DELETE FROM elsewhere.pin")
    assert left(tags) == "a unused"


@pytest.mark.parametrize(
    "pin, row",
    [
        ("(label text PRIMARY KEY REFERENCES tag (name) ON DELETE CASCADE)", "'b'"),
        (
            "(label text, n int, PRIMARY KEY (label, n), FOREIGN KEY (label, n) REFERENCES tag (name, id))",
            "'b', 2",
        ),
    ],
    ids=["one column", "two"],
)
def test_a_foreign_key_onto_another_unique_key_is_a_use(tags, pin, row):
    tags(f"ALTER TABLE tag ADD UNIQUE (name, id); CREATE TABLE pin {pin}; INSERT INTO pin VALUES ({row})")
    attach(tags)
    drop_post(tags)
    assert left(tags) == "a b unused"
    tags("DELETE FROM pin")
    assert left(tags) == "a unused"
    tags(f"INSERT INTO pin VALUES ({row})")
    assert left(tags) == "a b unused"


def test_two_foreign_keys_of_one_table_are_both_uses(tags):
    tags("""
        CREATE TABLE synonym (one integer UNIQUE REFERENCES tag, other integer UNIQUE REFERENCES tag);
        INSERT INTO synonym VALUES (2, 3)
    """)
    attach(tags)
    drop_post(tags)
    tags("UPDATE synonym SET one = other, other = one")
    assert left(tags) == "a b c unused"
    tags("UPDATE synonym SET other = NULL")
    assert left(tags) == "a c unused"


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE post_tag SET post = 10 + tag_id, tag_id = 1 WHERE post = 1",
        "UPDATE post_tag SET tag_id = NULL WHERE post = 1",
        "WITH gone AS (DELETE FROM post_tag WHERE post = 1 RETURNING *) SELECT count(*) FROM gone",
        "MERGE INTO post_tag USING (VALUES (1)) gone (post) ON gone.post = post_tag.post WHEN MATCHED THEN DELETE",
        "INSERT INTO post_tag VALUES (1, 2), (1, 3) ON CONFLICT (post, tag_id) DO UPDATE SET tag_id = NULL",
        "DELETE FROM post WHERE id = 1",
    ],
    ids=["repointed", "nulled", "CTE", "MERGE", "upsert", "cascade"],
)
def test_any_statement_that_takes_a_use_away_is_noticed(tags, statement):
    tags("""
        CREATE TABLE post (id integer PRIMARY KEY);
        INSERT INTO post SELECT generate_series(1, 20);
        ALTER TABLE post_tag ADD FOREIGN KEY (post) REFERENCES post ON DELETE CASCADE, ADD UNIQUE (post, tag_id)
    """)
    attach(tags)
    tags(statement)
    assert left(tags) == "a unused"


def test_a_deferred_key_still_lets_a_use_come_before_its_entity(tags):
    tags("ALTER TABLE post_tag ALTER CONSTRAINT post_tag_tag_id_fkey DEFERRABLE INITIALLY DEFERRED")
    attach(tags)
    tags("BEGIN; INSERT INTO post_tag VALUES (2, 5); INSERT INTO tag VALUES (5, 'e'); COMMIT")
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        tags("INSERT INTO post_tag VALUES (2, 6)")
    drop_post(tags, 2)
    assert left(tags) == "a b c unused"


def test_a_foreign_key_that_appears_later_keeps_at_once_and_is_reported_until_install(tags):
    attach(tags)
    tags("CREATE TABLE pin (x integer PRIMARY KEY REFERENCES tag ON DELETE CASCADE); INSERT INTO pin VALUES (2)")
    drop_post(tags)
    assert left(tags) == "a b unused"
    assert any("pin" in problem and "install" in problem for problem in problems(tags))

    tags.json("install")
    assert not any("install" in problem for problem in problems(tags))
    tags("DELETE FROM pin")
    assert left(tags) == "a unused"


def test_the_column_of_a_dropped_foreign_key_stops_deletes_until_it_has_a_role(tags):
    tags("CREATE TABLE pin (x integer PRIMARY KEY REFERENCES tag); INSERT INTO pin VALUES (2)")
    attach(tags)
    tags("ALTER TABLE pin DROP CONSTRAINT pin_x_fkey")
    drop_post(tags)
    tags.cli("install")
    tags.cli("run", "--no-grace", "--all")
    assert len(values(tags, "tag")) == 4 and any("pin" in problem for problem in problems(tags))

    attach(tags, uses=["pin.x"])
    assert (left(tags), problems(tags)) == ("a b unused", [])
