"""Foreign keys that come and go after a table is attached. tests/pgtap/core has those that stay."""

from tests.attaching.posts import drop_post, left
from tests.graphs import attach
from tests.hosts.support import problems, values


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
