"""Graphs that share tables or names are each collected by their own rules."""

from tests.attaching.posts import TAGS, drop_post, left
from tests.graphs import attach


def test_a_table_may_use_two_graphs_and_be_one_that_uses_another(tags):
    tags("""
        CREATE TABLE colour (id integer PRIMARY KEY, name text);
        INSERT INTO colour VALUES (1, 'of a'), (2, 'of b'), (3, 'of post 1');
        ALTER TABLE tag ADD colour integer UNIQUE REFERENCES colour;
        ALTER TABLE post_tag ADD ink integer UNIQUE REFERENCES colour;
        UPDATE tag SET colour = id WHERE id < 3;
        UPDATE post_tag SET ink = 3 WHERE tag_id = 3
    """)
    assert (attach(tags), attach(tags, "colour", name="colours")) == ("public.tag", "colours")
    drop_post(tags)
    assert (left(tags), left(tags, "colour")) == ("a unused", "of a")

    tags("INSERT INTO post_tag VALUES (3, 2)")
    assert (left(tags), left(tags, "colour")) == ("a b unused", "of a of b")

    tags("SELECT graphprune.detach('colours')")
    drop_post(tags, 3)
    assert (left(tags), left(tags, "colour")) == ("a unused", "of a of b")


def test_tables_of_one_name_in_two_schemas_are_two_graphs(tags):
    tags(f"CREATE SCHEMA other; SET search_path = other; {TAGS}; RESET search_path")
    attach(tags), attach(tags, "other.tag")
    tags("DELETE FROM other.post_tag")
    drop_post(tags)
    assert (left(tags), left(tags, "other.tag")) == ("a unused", "unused")
