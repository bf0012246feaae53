"""A column, an array or a JSON path with no foreign key is a use once it is declared."""

import json

import pytest

from tests.attaching.posts import TAGS, drop_post, left
from tests.graphs import attach
from tests.hosts.support import problems

DECLARED = {
    "a column": ("bigint PRIMARY KEY", "", "2", "3"),
    "an array": ("integer[]", "", "{2, NULL, 2}", "{{3}, {1}}"),
    "jsonb": ("jsonb", ":$.tags[*].id", '{"tags": [{"id": 2}, {"id": null}, 3], "id": 3}', '{"tags": [{"id": 3}]}'),
    "json": ("json", ":$.tag", '{"tag": 2}', '{"tag": 3}'),
    "numbers as strings": ("jsonb", ":$[*]", '["2", "x", {}, 1e30]', "[3]"),
}


@pytest.mark.parametrize("kind", DECLARED)
def test_a_declared_use_keeps_is_watched_and_rescues(tags, kind):
    column_type, path, names_b, names_c = DECLARED[kind]
    tags(f"CREATE TABLE draft (body {column_type})")
    tags("INSERT INTO draft VALUES (%s)", names_b)
    attach(tags, uses=[f"draft.body{path}"])
    drop_post(tags)
    assert left(tags) == "a b unused"
    tags("UPDATE draft SET body = %s", names_c)
    assert left(tags) == "a c unused"
    tags("DELETE FROM draft")
    assert left(tags) == "a unused"


@pytest.mark.parametrize("path", ["$.tags[*]", "$.tags[*].double()"])
def test_json_that_does_not_fit_the_path_fails_no_write_and_no_batch(tags, path):
    tags("CREATE TABLE draft (body jsonb)")
    attach(tags, uses=[f"draft.body:{path}"])
    tags("""
        INSERT INTO draft
        VALUES (NULL), ('null'), ('7'), ('[]'), ('{"tags": {}}'), ('{"tags": ["x", 2.5, true, [], 99]}');
        UPDATE draft SET body = jsonb_build_array(body) WHERE body = '7';
        INSERT INTO draft SELECT * FROM draft;
        DELETE FROM draft WHERE ctid < '(0,7)'
    """)
    drop_post(tags)
    assert (left(tags), problems(tags)) == ("a unused", [])


def test_a_path_stays_text(tags):
    tags("""CREATE TABLE draft (body jsonb); INSERT INTO draft VALUES ('{"it''s: $$ %s \\\\": 2}')""")
    attach(tags, uses=['draft.body:$."it\'s: $$ %s \\\\"'])
    drop_post(tags)
    assert left(tags) == "a b unused"


def test_json_with_a_nul_escape_is_read_and_text_that_looks_like_one_stays_text(db):
    key = "\\u0000"
    db("CREATE TABLE tag (name text PRIMARY KEY); CREATE TABLE draft (body json)")
    db("INSERT INTO tag VALUES (%s), ('other')", key)
    db("INSERT INTO draft VALUES (%s)", json.dumps({"tag": key, "note": "\0"}))
    attach(db, uses=["draft.body:$.tag"])
    db("SELECT graphprune.rescan('public.tag')")
    assert left(db, after="2 hours") == key
    db("UPDATE draft SET body = %s", json.dumps({"tag": "\\n0000", "note": "\0"}))
    assert not left(db, after="2 hours")


def test_a_uuid_in_json_is_a_use_in_either_letter_case(db):
    db("""
        CREATE TABLE tag (id uuid PRIMARY KEY, name text);
        CREATE TABLE draft (body jsonb);
        INSERT INTO tag VALUES (t.id('zz'), 'named'), (t.id('yy'), 'not named');
        INSERT INTO draft VALUES (jsonb_build_array(upper(t.id('zz')::text), 'no uuid'))
    """)
    attach(db, uses=["draft.body:$[*]"])
    db("SELECT graphprune.rescan('public.tag')")
    assert left(db, after="2 hours") == "named"


@pytest.mark.parametrize("type", ["json", "jsonb"])
def test_a_path_that_stops_short_is_refused_and_the_plan_shows_what_a_path_keeps(bare, type):
    bare(f"""{TAGS}; CREATE TABLE draft (body {type});
        INSERT INTO draft VALUES ('{{"tags": [{{"id": 1}}, {{"id": "2"}}]}}'), ('{{"tags": null}}')""")
    for short in ("$.tags[*]", "$.tags", "$"):
        assert "finds objects" in bare.json("attach", "tag", f"--uses=draft.body:{short}", status=1)["errors"][0]
    plan = bare.json("attach", "tag", "--uses=draft.body:$.tags[*].id", "--uses=draft.body:$.tgs[*].id")
    assert {r["path"]: r["keeps"] for r in plan["references"]} == {"$.tags[*].id": 2, "$.tgs[*].id": 0, None: None}


def test_ignoring_a_column_and_declaring_it_in_one_command_replaces_its_paths(tags):
    tags("""CREATE TABLE draft (body jsonb); INSERT INTO draft VALUES ('{"old": 2, "new": 3}')""")
    attach(tags, uses=["draft.body:$.old"])
    attach(tags, ignore=["draft.body"], uses=["draft.body:$.new"])
    drop_post(tags)
    assert left(tags) == "a c unused"


@pytest.mark.parametrize("holds", ["text", "text[]"])
def test_a_column_of_names_is_not_taken_for_one_of_keys_unless_that_is_spelled_out(db, holds):
    db(f"CREATE TABLE tag (id int PRIMARY KEY, name text UNIQUE); CREATE TABLE bookmark (tag_name {holds})")
    (error,) = db.json("attach", "tag", "--uses", "bookmark.tag_name", status=1)["errors"]
    assert "--uses public.bookmark.tag_name=name," in error
    db.json("attach", "tag", "--uses", "bookmark.tag_name=id")


@pytest.mark.parametrize("also", [[], ["--ignore", "post.held"]])
def test_a_column_whose_type_changed_is_declared_anew_as_its_hint_says(db, also):
    db("CREATE TABLE tag (id int PRIMARY KEY); CREATE TABLE post (held jsonb)")
    db.json("attach", "tag", "--uses", "post.held:$[*]")
    db("ALTER TABLE post ALTER held TYPE int[] USING NULL")
    assert "declare the column in the form that it has now" in db("SELECT hint FROM graphprune.problems")
    plan = db.json("attach", "tag", *also, "--uses", "post.held")
    assert [(r["role"], r["form"]) for r in plan["references"]] == [("use", "array")]
