"""A column that looks like a use stops deletes until it is given a role."""

import psycopg
import pytest

from tests.attaching.posts import drop_post, left
from tests.graphs import attach
from tests.hosts.support import problems, values


@pytest.mark.parametrize(
    "column", ["tag_id integer", "parent_tag_id bigint", "tag_ids integer[]", "old_tag_ids smallint[]", "tag_ids jsonb"]
)
def test_a_suspect_is_refused_until_it_has_a_role(tags, column):
    reference = f"log.{column.split()[0]}"
    tags(f"CREATE TABLE log ({column})")
    with pytest.raises(psycopg.Error, match=reference):
        attach(tags)
    attach(tags, ignore=[reference])
    tags("INSERT INTO log VALUES (%s)", "{2}" if "[]" in column else "2")
    drop_post(tags)
    assert left(tags) == "a unused"


@pytest.mark.parametrize(
    "bystander",
    [
        "CREATE TABLE log (tag_id uuid, id integer, tags integer, tag_id_count integer)",
        "CREATE SCHEMA elsewhere CREATE TABLE tag (id integer) CREATE TABLE log (tag_id integer)",
        "CREATE TABLE other (id integer PRIMARY KEY); CREATE TABLE log (tag_id integer REFERENCES other)",
        "CREATE VIEW log AS SELECT tag_id FROM post_tag",
        "CREATE TABLE special (id integer PRIMARY KEY REFERENCES tag); CREATE TABLE log (id integer, user_id integer)",
    ],
    ids=["other types and names", "another tenant", "a key to elsewhere", "a view", "a use named id"],
)
def test_what_is_no_suspect(tags, bystander):
    tags(bystander)
    attach(tags)
    assert problems(tags) == []


@pytest.mark.parametrize("column", ["tagId", "tagIds", "parentTagId"])
def test_suspects_are_found_in_camel_case_too(tags, column):
    tags(f'ALTER TABLE post_tag RENAME tag_id TO "tagId"; CREATE TABLE log ("{column}" integer)')
    with pytest.raises(psycopg.Error, match=f'log."{column}"'):
        attach(tags)


def test_a_suspect_that_appears_later_stops_deletes(tags):
    attach(tags)
    tags("CREATE TABLE log (tag_id integer PRIMARY KEY); INSERT INTO log VALUES (2)")
    drop_post(tags)
    tags.cli("run", "--no-grace", "--all")
    assert len(values(tags, "tag")) == 4
    assert any("log.tag_id" in problem for problem in problems(tags))
    attach(tags, uses=["log.tag_id"])
    assert (left(tags), problems(tags)) == ("a b unused", [])


@pytest.mark.parametrize(
    "taker",
    ["CREATE TABLE copy (picks integer[]); CREATE VIEW draft AS TABLE copy", "CREATE TABLE draft (chosen integer[])"],
    ids=["a view of another table", "a table with another column"],
)
def test_a_use_whose_old_name_is_taken_stops_deletes_until_it_is_declared_again(tags, taker):
    tags("CREATE TABLE draft (picks integer[])")
    attach(tags, uses=["draft.picks"])
    tags(f"ALTER TABLE draft RENAME TO old_draft; {taker}; INSERT INTO draft VALUES ('{{2}}')")
    drop_post(tags)
    tags.cli("run", "--no-grace", "--all")
    assert len(values(tags, "tag")) == 4
    assert any("old_draft.picks may have been replaced" in problem for problem in problems(tags))
    attach(tags, uses=["copy.picks" if "VIEW" in taker else "draft.chosen", "old_draft.picks"])
    assert (left(tags), problems(tags)) == ("a b unused", [])


def test_a_view_of_the_renamed_table_may_take_its_name(tags):
    tags("CREATE TABLE draft (picks integer[])")
    attach(tags, uses=["draft.picks"])
    tags("ALTER TABLE draft RENAME TO drafts; CREATE VIEW draft AS TABLE drafts; INSERT INTO draft VALUES ('{2}')")
    drop_post(tags)
    assert left(tags) == "a b unused"
