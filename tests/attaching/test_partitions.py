"""A use may be a partitioned table, whose partitions come and go."""

import pytest

from tests.attaching.posts import drop_post, left
from tests.graphs import attach
from tests.hosts.support import problems


@pytest.fixture(params=["foreign key", "declared"])
def partitioned(tags, request):
    declared = request.param == "declared"
    tags(f"""
        CREATE TABLE event (year int, tag_id int {"" if declared else "REFERENCES tag"}) PARTITION BY LIST (year);
        CREATE TABLE event_1 PARTITION OF event FOR VALUES IN (1);
        CREATE TABLE event_2 PARTITION OF event FOR VALUES IN (2) PARTITION BY HASH (tag_id);
        CREATE TABLE event_2_0 PARTITION OF event_2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE INDEX ON event (tag_id);
        INSERT INTO event VALUES (1, 2), (2, 3)
    """)
    attach(tags, uses=["event.tag_id"] if declared else None)
    drop_post(tags)
    assert left(tags) == "a b c unused"
    return tags


def test_a_loss_is_noticed_through_the_parent_or_a_partition(partitioned):
    db = partitioned
    db("UPDATE event SET year = 3 - year")
    assert left(db) == "a b c unused"
    db("DELETE FROM event_2_0")
    assert left(db) == "a c unused"
    db("DELETE FROM event")
    assert left(db) == "a unused"


def test_a_partition_that_is_added_later_is_watched_and_rescues(partitioned):
    db = partitioned
    db("CREATE TABLE event_3 (LIKE event); ALTER TABLE event ATTACH PARTITION event_3 FOR VALUES IN (3)")
    db("DELETE FROM event_1")
    assert left(db) == "a c unused"
    db("INSERT INTO event_3 VALUES (3, 2)")
    assert left(db) == "a b c unused"
    db("DELETE FROM event_3")
    assert left(db) == "a c unused"


@pytest.mark.parametrize("loss", ["DROP TABLE event_1", "TRUNCATE event_1"])
def test_a_loss_that_names_no_rows_is_reported_until_a_rescan(partitioned, loss):
    db = partitioned
    db(loss)
    assert left(db) == "a b c unused"
    assert any("rescan" in problem for problem in problems(db))
    db("SELECT graphprune.rescan('public.tag')")
    assert (left(db), problems(db)) == ("a c", [])
