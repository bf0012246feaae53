"""Rows that name their sources, and go when those have gone."""

import pytest

from tests import steps
from tests.graphs import SOURCES, graph_of
from tests.references.tables import Table, column, pages

OF_POSTS = """--source "owner_id=posts.id WHERE owner_type = 'Post'" """
OF_VIDEOS = """--source "owner_id=videos.id WHERE owner_type = 'Video'" """


@pytest.fixture
def links(db):
    """Post 1 has the links a and b, post 2 has c, and video 1 has v. The table has no primary key."""
    db("""CREATE TABLE posts (id bigint PRIMARY KEY); CREATE TABLE videos (id bigint PRIMARY KEY);
        CREATE TABLE tags (name text PRIMARY KEY);
        CREATE TABLE links (tag text NOT NULL REFERENCES tags, owner_type text NOT NULL, owner_id integer NOT NULL);
        CREATE UNIQUE INDEX ON links (owner_type, owner_id, tag); CREATE INDEX ON links (tag);
        INSERT INTO posts VALUES (1), (2), (3), (9e12); INSERT INTO videos VALUES (1);
        INSERT INTO tags VALUES ('a'), ('b'), ('c'), ('v');
        INSERT INTO links VALUES ('a', 'Post', 1), ('b', 'Post', 1), ('c', 'Post', 2), ('v', 'Video', 1)""")
    return Table(db, "links", "tag").attach(OF_POSTS)


def test_deleted_posts_take_their_links_and_then_their_tags_and_a_videos_link_stays(links, db):
    tags = Table(db, "tags", "name").attach()
    db("DELETE FROM posts")
    assert links.collect("59 minutes") == "a b c v"
    assert (links.collect("2 minutes"), tags.collect("0")) == ("v", "a b c v")
    assert (tags.collect(), links.saved()) == ("v", "a b c")
    assert links.restore("(Post,1,a)") == ["(Post,1,a)"]
    assert (links.collect(), tags.collect(), links.problems()) == ("a v", "a v", "")


def test_a_row_that_was_inserted_dangling_is_in_the_audit_and_waits_for_a_rescan(links, db):
    db("INSERT INTO links VALUES ('a', 'Post', 404), ('a', 'Video', 404)")
    assert (links.collect(), links.garbage()) == ("a a a b c v", 1)
    assert db("SELECT key FROM graphprune.unused('public.links')") == "(Post,404,a)"
    assert (links.rescan(), links.garbage()) == ("a a b c v", 0)


def test_a_source_that_changes_its_key_loses_the_rows_that_do_not_follow(links, db):
    db("UPDATE posts SET id = 10 WHERE id = 1; UPDATE links SET owner_id = 10 WHERE tag = 'a'")
    assert links.collect() == "a c v"


def test_a_row_is_looked_at_when_its_own_source_or_condition_changes(links, db):
    links.attach(OF_VIDEOS)
    db("UPDATE links SET owner_id = 404 WHERE tag = 'a'; UPDATE links SET owner_type = 'Video' WHERE tag IN ('b', 'c')")
    assert links.collect() == "b v"


def test_a_source_that_is_written_again_keeps_its_rows_within_the_grace_and_rescues_none_after_it(links, db):
    db("DELETE FROM posts")
    links.collect("30 minutes")
    db("INSERT INTO posts VALUES (2)")
    assert links.collect() == "c v"
    db("INSERT INTO posts VALUES (1)")
    assert (links.rows(), links.saved()) == ("c v", "a b")


def test_a_source_that_is_deleted_again_restarts_the_grace(links, db):
    db("DELETE FROM posts WHERE id = 2")
    links.collect("50 minutes")
    db("INSERT INTO posts VALUES (2); DELETE FROM posts WHERE id = 2")
    assert (links.collect("50 minutes"), links.collect("11 minutes")) == ("a b c v", "a b v")


def test_writing_a_source_holds_nothing(links, db):
    db.session()("BEGIN; SELECT FROM links FOR UPDATE")
    db("SET lock_timeout = 1; DELETE FROM posts; INSERT INTO posts VALUES (1); UPDATE posts SET id = 2")
    assert column(db, "TABLE posts") == "2"


def test_truncating_a_source_is_reported_and_deletes_nothing_until_a_rescan(links, db):
    db("TRUNCATE posts; INSERT INTO posts VALUES (2)")
    assert (links.collect(), links.collect()) == ("a b c v", "a b c v")
    assert "posts was truncated" in links.problems()
    assert (links.rescan(), links.problems()) == ("c v", "")


def test_a_pause_outlasts_a_slow_reload_of_a_source(links, db):
    db("SELECT graphprune.pause('public.links'); DELETE FROM posts; SELECT t.pass('1 day')")
    db.cli("run")
    db("INSERT INTO posts VALUES (1); SELECT graphprune.resume('public.links')")
    assert links.collect() == "a b v"


def test_what_a_forgetting_delete_of_a_source_leaves_goes_at_once_and_is_not_saved(links, db):
    tags = Table(db, "tags", "name").attach()
    db("BEGIN; SET LOCAL graphprune.forget = on; DELETE FROM posts WHERE id = 1; COMMIT")
    assert (links.collect("0"), tags.collect("0"), db("TABLE graphprune.saved_rows")) == ("c v", "c v", None)


@pytest.mark.parametrize("ignored", ["links.owner_id", "posts.id --ignore videos.id"])
def test_ignore_takes_sources_back(links, db, ignored):
    links.attach(OF_VIDEOS)
    db("CREATE TABLE kinds (name text PRIMARY KEY); INSERT INTO kinds VALUES ('Post'), ('Video')")
    links.attach(f"--source owner_type=kinds.name --ignore {ignored}")
    assert db("SELECT count(*) FROM pg_trigger WHERE tgrelid IN ('posts'::regclass, 'videos'::regclass)") == 0
    db("DELETE FROM kinds WHERE name = 'Post'")
    assert links.collect() == "v"


@pytest.mark.parametrize(
    "change",
    [
        "DROP TABLE posts",
        "ALTER TABLE posts DROP id",
        "ALTER TABLE posts ALTER id TYPE text USING 'p' || id",
        "ALTER TABLE posts ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
        "ALTER TABLE posts RENAME TO old; CREATE TABLE posts (LIKE old INCLUDING ALL); INSERT INTO posts TABLE old; "
        "DELETE FROM old",
    ],
)
def test_a_source_that_cannot_be_read_as_declared_loses_no_row(links, db, change):
    db("SELECT graphprune.rescan('public.links')"), db(change), db("SELECT t.pass('2 hours')")
    db.cli("run", "--no-grace")
    assert links.rows() == "a b c v" and links.problems()


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE log DROP two",
        "ALTER TABLE log DROP kind",
        "ALTER TABLE log RENAME two TO other; ALTER TABLE log ADD two integer",
        "ALTER TABLE log RENAME kind TO other; ALTER TABLE log ADD kind text",
        "ALTER TABLE log ALTER two TYPE text",
        "ALTER TABLE log ALTER two TYPE integer[] USING ARRAY[two]",
        "ALTER TABLE job DROP CONSTRAINT job_pkey",
        "ALTER TABLE job DISABLE TRIGGER USER",
        "ALTER TABLE job RENAME id TO other; ALTER TABLE job ADD id integer",
    ],
)
def test_no_migration_loses_a_row_that_its_second_source_keeps_or_fails_a_write(db, change):
    db("""CREATE TABLE job (id integer PRIMARY KEY); INSERT INTO job VALUES (1), (2);
        CREATE TABLE log (id integer PRIMARY KEY, one integer UNIQUE, two integer UNIQUE, kind text);
        INSERT INTO log VALUES (1, 1, 2, 'job')""")
    logs = Table(db, "log").attach("""--source one=job.id --source "two=job.id WHERE kind = 'job'" """)
    db("DELETE FROM job WHERE id = 1"), db(change)
    db("INSERT INTO job VALUES (3); UPDATE log SET one = 404; INSERT INTO log VALUES (2)")
    for command in [["run", "--no-grace"], ["install"], ["run", "--no-grace"]]:
        db("SELECT t.pass('2 hours')"), db.cli(*command)
    assert logs.rows() == "1 2"


def test_a_table_whose_rows_can_be_rescued_cannot_be_a_source_whichever_is_declared_first(links, db):
    db("CREATE TABLE pins (pinned bigint PRIMARY KEY); CREATE TABLE shelf (id bigint PRIMARY KEY)")
    assert "cannot be a source" in Table(db, "posts").refusal("--uses pins.pinned")
    assert "cannot be a source" in Table(db, "shelf").refusal("--uses pins.pinned --owns posts.id")
    Table(db, "shelf").attach("--uses pins.pinned --owns videos.id")
    assert "cannot be a source" in links.refusal(OF_VIDEOS)
    assert "cannot be a source" in links.refusal("--source owner_id=shelf.id")
    assert "ON DELETE CASCADE" in links.refusal("--source tag=tags.name")


def test_both_columns_need_an_index_and_an_array_needs_gin(db):
    db("CREATE TABLE job (n integer); CREATE TABLE log (id integer PRIMARY KEY, one integer, many integer[] UNIQUE)")
    said = Table(db, "log").refusal("--source one=job.n --source many=job.n")
    assert all(index in said for index in ["public.job (n);", "public.log (one);", "public.log USING gin (many);"])


def test_what_only_a_deleted_document_mentioned_goes_and_what_was_made_by_hand_stays(db):
    db("""CREATE SCHEMA rag; SET search_path = rag;
        CREATE TABLE document (id text PRIMARY KEY);
        CREATE TABLE chunk (id uuid PRIMARY KEY, document text REFERENCES document ON DELETE CASCADE);
        CREATE TABLE entity (id text PRIMARY KEY, chunk_ids uuid[]);
        CREATE TABLE relation (
            a text REFERENCES entity, b text REFERENCES entity, chunk_ids uuid[], PRIMARY KEY (a, b));
        CREATE INDEX ON relation (b);
        CREATE INDEX ON entity USING gin (chunk_ids); CREATE INDEX ON relation USING gin (chunk_ids)""")
    relations = Table(db, "rag.relation", "a || b").attach("--source chunk_ids=chunk.id")
    entities = Table(db, "rag.entity").attach("--source chunk_ids=chunk.id")
    one, two = (db("SELECT t.id(%s)", name) for name in "12")
    db(f"""INSERT INTO document VALUES ('1'), ('2'); INSERT INTO chunk SELECT t.id(id), id FROM document;
        INSERT INTO entity VALUES ('A', '{{{one}}}'), ('B', '{{{one},NULL,{two}}}'), ('C', '{{{one}}}'),
            ('X', '{{}}'), ('Y', NULL), ('Z', '{{NULL}}');
        INSERT INTO relation VALUES ('A', 'X', '{{{one}}}'), ('C', 'Y', '{{{two}}}'), ('B', 'Z', '{{{one}}}');
        DELETE FROM document WHERE id = '1'""")
    assert (entities.collect(), relations.collect("0")) == ("A B C X Y Z", "CY")
    assert (entities.collect(), entities.garbage(), entities.rescan()) == ("B C X Y Z", 0, "B C X Y Z")
    assert db("SELECT chunk_ids FROM entity WHERE id = 'B'") == [one, None, two]


def test_one_existing_source_keeps_a_row_whichever_column_names_it_and_so_does_the_keep_rule(db):
    db("""CREATE TABLE job (id integer PRIMARY KEY); INSERT INTO job VALUES (1), (2);
        CREATE TABLE log (id text PRIMARY KEY, one smallint, many integer[]);
        CREATE INDEX ON log (one); CREATE INDEX ON log USING gin (many);
        INSERT INTO log VALUES ('a', 1, '{2}'), ('b', 2, '{1}'), ('c', 1, '{{1},{404}}'),
            ('d', 1, NULL), ('k', 1, '{}')""")
    logs = Table(db, "log").attach("""--source one=job.id --source many=job.id --keep "id = 'k'" """)
    db("DELETE FROM job WHERE id = 1")
    assert logs.collect() == "a b k"
    db("UPDATE log SET many = '{404}' WHERE id = 'a'")
    assert logs.collect() == "b k"


def test_a_table_may_be_its_own_source(db):
    db("""CREATE TABLE node (id integer PRIMARY KEY, parent integer UNIQUE);
        INSERT INTO node VALUES (1, NULL), (2, 1), (3, 2), (4, NULL), (5, 4), (6, 6)""")
    nodes = Table(db, "node").attach("--source parent=node.id")
    db("DELETE FROM node WHERE id = 1")
    assert (nodes.collect(), nodes.collect(), nodes.rescan()) == ("3 4 5 6", "4 5 6", "4 5 6")


def test_a_source_may_be_partitioned(db):
    db("""CREATE TABLE job (id integer PRIMARY KEY) PARTITION BY LIST (id);
        CREATE TABLE job1 PARTITION OF job FOR VALUES IN (1, 2); CREATE TABLE job2 PARTITION OF job DEFAULT;
        CREATE TABLE log (id integer PRIMARY KEY); INSERT INTO job VALUES (1), (2), (3); INSERT INTO log TABLE job""")
    logs = Table(db, "log").attach("--source id=job.id")
    db("DELETE FROM job1 WHERE id = 1; UPDATE job SET id = 4 WHERE id = 2")
    assert (logs.collect(), logs.rescan()) == ("3", "3")


@pytest.mark.parametrize("kind, key", [("integer", "ascii({})"), ("uuid", "t.id({})")], ids=["integer", "uuid"])
def test_text_may_name_a_source_whose_key_is_an_integer_or_a_uuid(db, kind, key):
    j, k = key.format("'J'"), key.format("'K'")
    db(f"""CREATE TABLE posts (id {kind} PRIMARY KEY); INSERT INTO posts VALUES ({j}), ({k});
        CREATE TABLE vote (id text PRIMARY KEY, object_id varchar(255)); CREATE INDEX ON vote (object_id);
        INSERT INTO vote VALUES ('j', {j}), ('k', {k}), ('odd_j', ' ' || upper({j}::text)),
            ('odd_k', ' ' || upper({k}::text)), ('word', 'a-slug'), ('none', '')""")
    votes = Table(db, "vote").attach("--source object_id=posts.id")
    db(f"DELETE FROM posts WHERE id = {j}")
    assert (votes.collect(), votes.garbage()) == ("k none odd_j odd_k word", 1)
    assert votes.rescan() == "k none odd_k word"


@pytest.mark.parametrize("names, index, value", [("varchar(9)", "btree", "{}"), ("varchar(9)[]", "gin", "{{{}}}")])
def test_a_source_is_compared_as_its_own_key_compares(db, names, index, value):
    db(f"""CREATE EXTENSION citext; CREATE TABLE account (login citext PRIMARY KEY);
        CREATE TABLE visit (id integer PRIMARY KEY, who {names}); CREATE INDEX ON visit USING {index} (who);
        INSERT INTO account VALUES ('ada'), ('bob');
        INSERT INTO visit VALUES (1, '{value.format("ADA")}'), (2, '{value.format("bob")}')""")
    visits = Table(db, "visit").attach("--source who=account.login")
    db("DELETE FROM account WHERE login = 'bob'")
    assert (visits.collect(), visits.garbage(), visits.rescan()) == ("1", 0, "1")


@pytest.mark.parametrize("kind", SOURCES)
def test_a_row_that_gains_a_source_with_an_upsert_is_never_lost(db, background, kind):
    graph, writer = graph_of(db, kind), db.session()
    graph.doom("A B C")
    release = db.close_gate("tag")
    writer("BEGIN;" + graph.reusing("A"))
    finish = steps.start_and_stall(db, background, graph.batch, release)
    waiting = steps.start_writing(db, background, db.session(), graph.reusing("B"))
    assert not waiting.done() and finish() == 2
    waiting.result(), writer("COMMIT")
    assert (graph.settle(), graph.used(), graph.saved()) == ("A B", "A B", "B C")  # the old B was replaced


@pytest.mark.parametrize(
    "kind, index, value",
    [("integer", "btree", "i / 3"), ("text", "btree", "i / 3"), ("integer[]", "gin", "ARRAY[i / 3]")],
    ids=["key", "text", "array"],
)
@pytest.mark.parametrize("statistics", ["ANALYZE", ""], ids=["analyzed", "no statistics"])
def test_deleting_a_source_costs_no_scan(db, kind, index, value, statistics):
    db(f"""CREATE TABLE job (id integer PRIMARY KEY, pad char(900) DEFAULT '') WITH (autovacuum_enabled = off);
        CREATE TABLE log (id integer PRIMARY KEY, of {kind}, pad char(900) DEFAULT '') WITH (autovacuum_enabled = off);
        INSERT INTO job SELECT generate_series(0, 4000);
        INSERT INTO log SELECT i, {value} FROM generate_series(1, 12000) i;
        CREATE INDEX ON log USING {index} (of); {statistics and "ANALYZE job, log"}""")
    logs = Table(db, "log").attach("--source of=job.id")
    work = "DELETE FROM job WHERE id = 3999; SELECT t.pass('2 hours'), t.collect(graph => 'public.log')"
    assert 0 < pages(db, work) < 100
    db(work)
    assert logs.saved() == "11997 11998 11999"


@pytest.mark.parametrize("kind, index, one, two", [("integer", "btree", 1, 2), ("integer[]", "gin", {1}, {2})])
def test_a_source_of_very_many_rows_takes_many_batches_that_each_read_little(db, kind, index, one, two):
    db(f"""CREATE TABLE job (id integer PRIMARY KEY); INSERT INTO job VALUES (1), (2);
        CREATE TABLE output (job_id {kind}, n integer PRIMARY KEY, pad char(1800) DEFAULT '');
        INSERT INTO output SELECT '{one}', generate_series(1, 6000); INSERT INTO output VALUES ('{two}', 0);
        CREATE INDEX ON output USING {index} (job_id); ANALYZE output""")
    output = Table(db, "output", "n").attach("--source job_id=job.id")
    db("DELETE FROM job WHERE id = 1; SELECT t.pass('2 hours')")
    batch = "SELECT graphprune.prune_batch('public.output', NULL, 5)"
    for _ in range(4):
        assert 0 < pages(db, batch) < 600  # the table has 1,500
        db(batch)
    assert (output.collect(), db("SELECT count(*) FROM graphprune.deleted")) == ("0", 6000)


def test_rows_with_a_key_of_two_columns_and_no_foreign_key_go_with_their_job(db):
    db("""CREATE TABLE job (id integer PRIMARY KEY); INSERT INTO job VALUES (1), (2);
        CREATE TABLE output (job_id integer, n integer, PRIMARY KEY (job_id, n));
        INSERT INTO output SELECT 1, generate_series(1, 25); INSERT INTO output VALUES (2, 0)""")
    output = Table(db, "output", "n").attach("--source job_id=job.id")
    db("DELETE FROM job WHERE id = 1; SELECT t.pass('2 hours'), t.collect(size => 1, graph => 'public.output')")
    assert output.rows() == "0"


@pytest.mark.parametrize("action", ["NO ACTION", "CASCADE", "SET NULL"])
def test_a_source_under_a_foreign_key_is_refused_for_a_reason_that_holds_under_any_action(db, action):
    db("CREATE TABLE book (id int PRIMARY KEY)")
    db(f"CREATE TABLE note (id int PRIMARY KEY, book_id int UNIQUE REFERENCES book ON DELETE {action})")
    (error,) = db.json("attach", "note", "--source=book_id=book.id", status=1)["errors"]
    assert "never names a source that is gone" in error and "ON DELETE CASCADE" in error
