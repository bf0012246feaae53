"""What cannot be attached is refused with its cause, and nothing is changed."""

import re

import psycopg
import pytest

from tests.attaching.posts import INSTALLED, TAGS, TRIGGERS
from tests.graphs import attach
from tests.hosts.support import values
from tests.support import cli


def assert_refused(done, *saying):
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1), done.stderr
    assert [words for words in saying if words not in done.stderr] == [], done.stderr


ODDITIES = """
    CREATE TABLE "Label" (id integer PRIMARY KEY);
    CREATE VIEW a_view AS TABLE "Label";
    CREATE TABLE split (id integer PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE keyless (id integer UNIQUE);
    CREATE TABLE composite (a integer, b integer, PRIMARY KEY (a, b));
    CREATE TABLE dated (day date PRIMARY KEY);
    CREATE TABLE lonely (id integer PRIMARY KEY);
    CREATE TABLE word (id integer PRIMARY KEY);
    CREATE TABLE note_word (note integer, word integer REFERENCES word, PRIMARY KEY (note, word));
    CREATE INDEX ON note_word (word) WHERE note > 0;
    CREATE TABLE draft (body jsonb, day date, plain integer, "Mixed" integer[]);
    CREATE TABLE gloss (id integer PRIMARY KEY, owner integer UNIQUE REFERENCES tag);
    CREATE TABLE gloss_vote (gloss integer REFERENCES gloss)
"""

# The arguments, and words of the cause and of the fix.
BAD_INPUT = {
    "an unknown table": (["nowhere"], "nowhere", "does not exist"),
    "an unknown schema": (["nowhere.tag"], "nowhere", "does not exist"),
    "no name at all": (['"open'], '"open'),
    "a table in another letter case": (["Label"], '"Label"'),
    "a view": (["a_view"], "a_view", "view"),
    "a partitioned table": (["split"], "split", "partitioned"),
    "no primary key": (["keyless"], "keyless", "primary key"),
    "one column for a key of two": (["composite", "--uses=draft.plain"], "composite", "several"),
    "a key of another type": (["dated"], "date", "uuid"),
    "no use": (["lonely"], "lonely", "--uses"),
    "a use with no index": (["word"], "note_word", "CREATE INDEX CONCURRENTLY"),
    "a declared use with no index": (["tag", "--uses=draft.plain"], "draft", "CREATE INDEX CONCURRENTLY"),
    "a reference with no column": (["tag", "--uses=draft"], "draft", "TABLE.COLUMN"),
    "a reference to an unknown table": (["tag", "--uses=nowhere.x"], "nowhere"),
    "an unknown column": (["tag", "--ignore=draft.nothing"], "nothing"),
    "a column in another letter case": (["tag", "--uses=draft.Mixed"], '"Mixed"'),
    "a use in a view": (["tag", "--uses=a_view.id"], "a_view"),
    "a use of the wrong type": (["tag", "--uses=draft.day"], "draft.day", "date"),
    "JSON with no path": (["tag", "--uses=draft.body"], "draft.body", "path"),
    "a path into no JSON": (["tag", "--uses=draft.plain:$.a"], "draft.plain", "JSON"),
    "a bad path": (["tag", "--uses=draft.body:$.["], "$.[", "path"),
    "a strict path": (["tag", "--uses=draft.body:strict $.a"], "strict"),
    "a path with a variable": (["tag", "--uses=draft.body:$.a ? (@ > $least)"], "least"),
    "owning with no foreign key": (["tag", '--owns=draft."Mixed"'], "Mixed", "foreign key"),
    "owning a table that is pointed at": (["tag", "--owns=gloss.owner"], "gloss"),
    "ignoring a foreign key": (["tag", "--ignore=post_tag.tag_id"], "post_tag.tag_id", "foreign key"),
    "two roles": (["tag", '--uses=draft."Mixed"', '--ignore=draft."Mixed"'], "Mixed", "role"),
    "an empty name": (["tag", "--name="], "name"),
    "a rule that cannot run": (["tag", "--keep=colour = 1"], "colour"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_one_line_and_changes_nothing(bare, case):
    arguments, *saying = BAD_INPUT[case]
    bare(f"{TAGS}; {ODDITIES}")
    assert_refused(bare.cli("attach", *arguments), *saying)
    assert (bare(INSTALLED), bare(TRIGGERS)) == (False, 0)


def test_the_printed_index_is_all_that_was_missing(tags):
    tags("DROP INDEX post_tag_tag_id_idx")
    tags(re.search(r"CREATE INDEX [^)]*\)", tags.cli("attach", "tag", "--dry-run").stderr)[0])
    assert attach(tags) == "public.tag"


@pytest.mark.parametrize("table, options", [("tag", {"name": "public"}), ("entities", {})])
@pytest.mark.usefixtures("memory")
def test_a_name_or_a_table_cannot_belong_to_two_graphs(tags, table, options):
    with pytest.raises(psycopg.Error) as refusal:
        attach(tags, table, **options)
    assert refusal.value.diag.message_hint
    assert (values(tags, "graphprune.graphs"), tags(TRIGGERS)) == ({"public"}, 0)


@pytest.mark.parametrize(
    "grant, saying",
    [
        ("SELECT 1", "permission denied"),
        ("GRANT CREATE ON DATABASE {db} TO {role}; GRANT ALL ON tag, post_tag TO {role}", "own"),
        ("GRANT CREATE ON DATABASE {db} TO {role}; ALTER TABLE tag OWNER TO {role}", "post_tag"),
    ],
)
def test_too_few_rights_are_refused(bare, cluster, grant, saying):
    bare(TAGS)
    with cluster.stranger(bare) as (role, dsn):
        bare.superuser(grant.format(db=bare.conn.info.dbname, role=role))
        assert_refused(cli("attach", "tag", "--dsn", dsn), saying)
        assert (bare(INSTALLED), bare(TRIGGERS)) == (False, 0)
        bare.superuser(f"ALTER TABLE tag OWNER TO {cluster.owner}")


def test_install_with_no_graph_to_find_installs_the_routines_alone_and_points_to_attach(bare):
    bare(TAGS)
    done = bare.cli("install")
    assert (done.returncode, "graphprune attach" in done.stdout) == (0, True), done.stderr
    assert (bare(INSTALLED), values(bare, "graphprune.graphs"), bare(TRIGGERS)) == (True, set(), 0)


def test_an_unknown_graph_is_refused_by_name(db):
    assert_refused(db.cli("run", "--graph=public.nowhere"), "public.nowhere")
