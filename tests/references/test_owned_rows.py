"""Owned rows that have no foreign key, and those that have rows of their own."""

import psycopg
import pytest

from tests.graphs import graph_of
from tests.references.tables import Table, column


@pytest.fixture
def tags(db):
    tags = graph_of(db, "immediate")
    db("""CREATE TABLE state (of bigint PRIMARY KEY);
        CREATE TABLE body (id integer PRIMARY KEY, version bigint UNIQUE REFERENCES tag);
        CREATE TABLE alert (body_id integer PRIMARY KEY REFERENCES body);
        CREATE TABLE remark (about text, word text, UNIQUE (word, about))""")
    Table(db, "tag").attach(
        """--owns alert.body_id --owns body.version --owns state.of --owns "remark.word=name WHERE about = 'tag'" """
    )
    tags.add("A B")
    db("""INSERT INTO state VALUES (65), (66); INSERT INTO body VALUES (1, 65), (2, 66);
        INSERT INTO alert VALUES (1), (2);
        INSERT INTO remark VALUES ('tag', 'A'), ('tag', 'B'), ('post', 'A')""")
    return tags


def owned(db):
    queries = ["TABLE state", "SELECT id FROM body", "TABLE alert", "SELECT about || word FROM remark"]
    return [column(db, query) for query in queries]


@pytest.mark.parametrize(
    "rescue", ["INSERT INTO tagged VALUES ('w', 65)", "SELECT graphprune.restore('public.tag', '{65}')"]
)
def test_they_go_with_their_entity_and_come_back_with_it(tags, db, rescue):
    before = owned(db)
    tags.release("A")
    assert (tags.settle(), owned(db)) == ("B", ["66", "2", "2", "postA tagB"])
    db(rescue)
    assert owned(db) == before


def test_they_stay_when_the_host_deletes_their_entity(tags, db):
    db("DELETE FROM alert; DELETE FROM body; DELETE FROM tag")
    assert (tags.settle(), owned(db)) == ("", ["65 66", "", "", "postA tagA tagB"])


def test_a_write_to_the_first_level_rescues_and_one_to_the_second_does_not(tags, db):
    db("DELETE FROM state; DELETE FROM alert"), tags.release("A"), tags.settle()
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        db("INSERT INTO alert VALUES (1)")
    db("INSERT INTO state VALUES (65); INSERT INTO alert VALUES (1)")
    assert tags.entities() == "A B"


def test_an_attached_table_cannot_be_owned_whichever_comes_first(tags, db):
    db("CREATE TABLE seen (thing bigint PRIMARY KEY); CREATE TABLE alias (id integer PRIMARY KEY, of bigint UNIQUE)")
    assert "an attached table cannot be owned" in Table(db, "state").refusal("--uses seen.thing")
    Table(db, "alias").attach("--uses seen.thing")
    assert "an attached table cannot be owned" in Table(db, "tag").refusal("--owns alias.of")
