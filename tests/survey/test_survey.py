"""`graphprune survey`, on databases that have no graphprune."""

import shlex

import pytest
from psycopg.conninfo import make_conninfo

from graphprune.cli import survey as command
from graphprune.db.local_server import LocalServer, local_server, run_in_home, server_home
from graphprune.survey import reader, samples, survey
from tests.support import Cluster, cli

# Of 100 tags 60 are used, and of 200 likes 50 have lost their post.
BLOG = """
    CREATE TABLE users (id int PRIMARY KEY);
    CREATE TABLE posts (id int PRIMARY KEY, user_id int REFERENCES users);
    CREATE TABLE tags (id int PRIMARY KEY, name text UNIQUE);
    CREATE TABLE post_tags (post_id int REFERENCES posts, tag_id int REFERENCES tags, PRIMARY KEY (tag_id, post_id));
    CREATE TABLE likes (id int PRIMARY KEY, post_id int);
    CREATE INDEX ON likes (post_id);
    INSERT INTO users SELECT generate_series(1, 10);
    INSERT INTO posts SELECT n, n % 5 + 1 FROM generate_series(1, 150) n;
    INSERT INTO tags SELECT n, 'tag ' || n FROM generate_series(1, 100) n;
    INSERT INTO post_tags SELECT n, n FROM generate_series(1, 60) n;
    INSERT INTO likes SELECT n, n FROM generate_series(1, 200) n
"""
TAGS, LIKES = ("public.tags", "unnamed"), ("public.likes", "parentless")


@pytest.fixture
def blog(bare):
    bare(BLOG)
    return bare


def shares(report):
    return {(found["table"], found["kind"]): found["share"] for found in report["candidates"]}


def unread(report):
    return {each["table"]: each["reason"] for each in report["unread"]}


def dry_run(db, report, table):
    (found,) = [found for found in report["candidates"] if found["table"] == table]
    return db.json(*shlex.split(found["dry_run"])[1:])


def test_it_finds_unnamed_and_parentless_rows_and_installs_nothing(blog):
    report = blog.json("survey")
    assert shares(report) == {TAGS: 0.4, LIKES: 0.25}
    assert [found["rows"] for found in report["candidates"]] == [40, 50]
    assert report["candidates"][0]["bytes"] == round(0.4 * blog("SELECT pg_total_relation_size('tags')"))
    assert report["candidates"][0]["bytes"] > report["candidates"][1]["bytes"]
    assert (report["no_figure"], report["unread"]) == (["public.posts", "public.users"], [])
    assert blog("SELECT to_regnamespace('graphprune')") is None


def test_the_only_command_that_it_suggests_is_a_dry_run_which_agrees(blog):
    lines = [line for line in blog.cli("survey").stdout.splitlines() if "graphprune" in line]
    assert [blog.json(*shlex.split(line)[1:])["unused"] for line in lines] == [40, 50]
    assert blog("SELECT to_regnamespace('graphprune')") is None


def test_an_empty_database_has_no_candidate(bare):
    assert "0 candidates among 0 tables" in bare.cli("survey").stdout


def test_graphprunes_own_tables_are_not_surveyed(blog):
    before = blog.json("survey")
    blog.json("attach", "tags")
    assert blog.json("survey") == before


@pytest.mark.parametrize(
    "column, value",
    [
        ("main_tag_id bigint", "n"),
        ('"tagId" int', "n"),
        ("tag_id text", "n::text"),
        ("tag_ids int[]", "ARRAY[n, 1, NULL]"),
        ("tag_name text", "'tag ' || n"),
        ("tag_names text[]", "ARRAY['tag ' || n]"),
        ("target_id int, target_type text", "n, 'Tag'"),
        ("target_id text, target_type text", r"n::text, 'App\Models\Tag'"),
    ],
)
def test_a_column_with_no_foreign_key_names_rows_too(blog, column, value):
    blog(f"CREATE TABLE pins ({column}); INSERT INTO pins SELECT {value} FROM generate_series(61, 70) n")
    blog(f"CREATE INDEX ON pins ({column.split()[0]})")
    report = blog.json("survey")
    assert shares(report)[TAGS] == 0.3
    assert dry_run(blog, report, "public.tags")["unused"] == 30


def test_a_type_says_which_parent_is_meant_and_an_unknown_type_or_a_null_means_none(blog):
    blog("""
        CREATE TABLE flags (id serial PRIMARY KEY, subject_type text, subject_id text);
        CREATE INDEX ON flags (subject_id);
        INSERT INTO flags (subject_type, subject_id) VALUES
            ('Post', '11'), ('User', '11'), ('Post', '999'), ('Post', NULL), ('Post', 'abc'),
            ('Martian', '999'), (NULL, '999'), ('it''s', '999')
    """)
    report = blog.json("survey")
    assert shares(report)["public.flags", "parentless"] == 2 / 8
    assert dry_run(blog, report, "public.flags")["unused"] == 2


def test_logs_outside_ids_and_tables_that_are_hardly_named_get_no_figure(blog):
    blog("""
        CREATE TABLE audit_log (post_id int, tag_id int); INSERT INTO audit_log VALUES (1, 99), (999, 98);
        CREATE TABLE imports (remote_post_id int); INSERT INTO imports VALUES (7000), (7001);
        CREATE TABLE airports (id int PRIMARY KEY); INSERT INTO airports SELECT generate_series(1, 100);
        CREATE TABLE colours (id int PRIMARY KEY); INSERT INTO colours VALUES (1), (2);
        CREATE TABLE staff (id int PRIMARY KEY, password_hash text); INSERT INTO staff VALUES (1), (2);
        CREATE TABLE trips (a int REFERENCES airports, c int REFERENCES colours, s int REFERENCES staff);
        INSERT INTO trips VALUES (1, 1, 1)
    """)
    report = blog.json("survey")
    assert shares(report) == {TAGS: 0.4, LIKES: 0.25, ("public.colours", "unnamed"): 0.5}
    assert {"public.audit_log", "public.imports", "public.airports", "public.staff"} < set(report["no_figure"])


def test_a_user_is_no_candidate_even_if_it_names_what_is_gone(blog):
    blog("ALTER TABLE users ADD last_post_id int; UPDATE users SET last_post_id = 30 * id")
    assert shares(blog.json("survey")) == {TAGS: 0.4, LIKES: 0.25}


def test_a_tenants_columns_name_only_its_own_tables(blog):
    blog(f"CREATE SCHEMA other; SET search_path = other; {BLOG}; RESET search_path; DELETE FROM other.likes")
    blog("CREATE TABLE other.pins AS SELECT generate_series(61, 70) AS tag_id")
    assert shares(blog.json("survey")) == {TAGS: 0.4, LIKES: 0.25, ("other.tags", "unnamed"): 0.3}


def test_partitions_keys_of_two_columns_and_odd_names(bare):
    table = '''"a b"."100% 'graphprune._root(' label"'''
    bare(f"""
        CREATE SCHEMA "a b";
        CREATE TABLE {table} ("s" int, "o)" text, PRIMARY KEY (s, "o)")) PARTITION BY HASH (s);
        CREATE TABLE p0 PARTITION OF {table} FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE p1 PARTITION OF {table} FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        CREATE TABLE u (a int, "b\\'{{" text, FOREIGN KEY (a, "b\\'{{") REFERENCES {table}) PARTITION BY LIST (a);
        CREATE TABLE u0 PARTITION OF u DEFAULT;
        INSERT INTO {table} SELECT n, 'x' FROM generate_series(1, 4) n; INSERT INTO u VALUES (1, 'x');
        ALTER DATABASE {bare.conn.info.dbname} SET standard_conforming_strings = off;
        ALTER DATABASE {bare.conn.info.dbname} SET default_transaction_isolation = serializable
    """)
    (found,) = bare.json("survey")["candidates"]
    assert (found["table"], found["share"], shlex.split(found["dry_run"])[2]) == (table, 0.75, table)


def test_a_sample_sees_garbage_that_lies_together(bare):
    bare("""
        CREATE TABLE blobs (id int PRIMARY KEY, filler char(200)) WITH (fillfactor = 20);
        CREATE TABLE attachments (blob_id int PRIMARY KEY);
        INSERT INTO blobs SELECT n, '' FROM generate_series(1, 20000) n;
        INSERT INTO attachments SELECT generate_series(6001, 20000)
    """)
    assert bare("SELECT pg_relation_size('blobs') / 8192") > 2 * samples.PAGES
    (found,) = bare.json("survey")["candidates"]
    assert found["share"] == pytest.approx(0.3, abs=0.05) and found["table_rows"] == pytest.approx(20000, rel=0.1)


def test_a_locked_table_is_listed_with_what_needs_it_and_the_rest_is_surveyed(blog):
    blog.session()("BEGIN; LOCK TABLE post_tags")
    report = blog.json("survey")
    assert shares(report) == {LIKES: 0.25}
    assert unread(report) == {"public.post_tags": "locked", "public.tags": "needs public.post_tags"}
    assert "Not read (locked): public.post_tags." in blog.cli("survey").stdout


@pytest.mark.parametrize(
    "hiding",
    [
        "REVOKE SELECT ON post_tags FROM {role}",
        "ALTER TABLE post_tags ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON post_tags USING (tag_id < 5)",
    ],
)
def test_rows_that_the_role_may_not_read_are_not_taken_for_missing(blog, cluster, hiding):
    with cluster.stranger(blog) as (role, dsn):
        blog(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}; {hiding.format(role=role)}")
        report = blog.json("survey", dsn=dsn)
    assert (shares(report), unread(report)["public.post_tags"]) == ({LIKES: 0.25}, "forbidden")


def test_an_unindexed_table_is_read_whole_only_if_it_is_small(blog, monkeypatch):
    blog("CREATE TABLE pins (t int REFERENCES tags); INSERT INTO pins VALUES (100)")
    assert shares(blog.json("survey"))[TAGS] == 0.39
    monkeypatch.setattr(survey, "MOST_SCANNED_BYTES", 100)
    report = blog.json("survey")
    assert (shares(report), unread(report)) == ({LIKES: 0.25}, {"public.tags": "no index serves public.pins.t"})
    blog("CREATE INDEX ON pins (t)")
    assert shares(blog.json("survey"))[TAGS] == 0.39


def test_a_read_that_does_not_end_is_cut_off_and_the_rest_is_surveyed(blog, monkeypatch):
    monkeypatch.setattr(samples, "_naming", lambda use: "SELECT pg_sleep(1000) OFFSET 0")
    report = blog.json("survey")
    assert (shares(report), unread(report)) == ({LIKES: 0.25}, {"public.tags": "too slow"})


def test_a_spent_budget_keeps_what_was_found_and_lists_the_rest(blog, monkeypatch):
    class Clock:
        now = reader.time.monotonic()
        monotonic = staticmethod(lambda: Clock.now)

    async def then_an_hour_passes(*arguments):
        share = await share_parentless(*arguments)
        Clock.now += 3600
        return share

    share_parentless = samples.share_parentless
    monkeypatch.setattr(reader, "time", Clock), monkeypatch.setattr(samples, "share_parentless", then_an_hour_passes)
    blog("CREATE TABLE pins (t int REFERENCES tags)")  # It has no index, so the tags come last.
    report = blog.json("survey")
    assert (shares(report), unread(report)) == ({LIKES: 0.25}, {"public.tags": "out of time"})


def test_it_shows_progress_where_there_is_no_terminal(blog, monkeypatch):
    monkeypatch.setattr(command, "_SECONDS_BETWEEN_LINES", 0)
    assert "estimating: 2 of 4 tables" in blog.cli("survey").stderr


def test_it_runs_on_a_hot_standby():
    with local_server({"fsync": "off"}) as primary, Cluster(primary.dsn).database("template0") as db:
        db(BLOG), db("CREATE UNLOGGED TABLE cache (post_id int)")
        with server_home() as home:
            copy = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"]
            run_in_home(home, primary.programs / "pg_basebackup", "--dbname", primary.dsn, *copy)
            with (home / "data/postgresql.conf").open("a") as conf:
                conf.write(f"unix_socket_directories = '{home}'\n")
            standby = LocalServer(primary.programs, home)
            standby.start()
            try:
                dsn = make_conninfo(db.dsn, host=str(home))
                assert db.session(dsn)("SELECT pg_is_in_recovery()")
                report = db.json("survey", dsn=dsn)
            finally:
                standby.stop()
    assert (shares(report), list(unread(report))) == ({TAGS: 0.4, LIKES: 0.25}, ["public.cache"])


def test_a_budget_of_nothing_is_wrong_usage(tmp_path):
    assert cli("survey", "--budget=0", "--dsn", f"host={tmp_path}").returncode == 2
