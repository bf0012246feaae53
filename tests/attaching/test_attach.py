"""Attaching a table, and what is then collected from it."""

import json
import re
import urllib.request

import psycopg
import pytest
from psycopg.sql import SQL, Identifier

from harness.embedded import free_port
from tests.hosts.support import collect, problems, values
from tests.support import cli, until

TAGS = """
    CREATE TABLE tag (id integer PRIMARY KEY, name text UNIQUE);
    CREATE TABLE post_tag (post integer, tag_id integer REFERENCES tag);
    CREATE INDEX ON post_tag (tag_id);
    INSERT INTO tag VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'unused');
    INSERT INTO post_tag VALUES (1, 1), (1, 2), (1, 3), (2, 1)
"""
INSTALLED = "SELECT to_regnamespace('graphprune') IS NOT NULL"
TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = ANY ('{tag, post_tag}'::regclass[])"


@pytest.fixture
def tags(db):
    """Post 1 uses the tags a, b and c, and post 2 uses a. Not attached yet."""
    db(TAGS)
    return db


def attach(db, table="tag", **options):
    named = "".join(f", {name} => %s" for name in options)
    return db(f"SELECT graphprune.attach_table(%s{named})", table, *options.values())


def left(db, table="tag", after="2 hours"):
    collect(db, after)
    return " ".join(sorted(values(db, table)))


def drop_post(db, post=1):
    db("DELETE FROM post_tag WHERE post = %s", post)


# Keys and names


@pytest.mark.parametrize(
    "key_type, use_type, live, dead",
    [
        ("smallint", "smallint", "1", "-32768"),
        ("integer", "bigint", "1", "11"),
        ("bigint", "integer", "10", "0"),
        ("bigint", "bigint", "9223372036854775806", "9223372036854775807"),
        ("uuid", "uuid", "ffffffff-ffff-ffff-ffff-ffffffffffff", "00000000-0000-0000-0000-000000000000"),
        ("text", "text", "NULL", ""),
        ("text", "varchar(40)", "é", "{\"a\",'b'}\\ %s $$;\n--"),
        ("varchar(9)", "text", "a", "a "),
        ("char(4)", "char(4)", "ab", "abc"),
        ('text COLLATE "C"', 'text COLLATE "POSIX"', "A", "a"),
        ("positive", "integer", "1", "2"),
    ],
)
def test_any_integer_uuid_or_text_key_is_collected_rescanned_and_rescued(db, key_type, use_type, live, dead):
    db(f"""
        CREATE DOMAIN positive AS integer NOT NULL CHECK (VALUE > 0);
        CREATE TABLE tag (code {key_type} PRIMARY KEY, name text);
        CREATE TABLE post_tag (post integer, tag_code {use_type} PRIMARY KEY REFERENCES tag)
    """)
    db("INSERT INTO tag VALUES (%s, 'live'), (%s, 'dead')", live, dead)
    db("INSERT INTO post_tag VALUES (2, %s), (1, %s)", live, dead)
    assert attach(db) == "public.tag"
    drop_post(db)
    assert left(db) == "live"
    assert db.rows("SELECT key FROM graphprune.deleted") == [(dead,)]

    db("INSERT INTO post_tag VALUES (1, %s)", dead)
    assert left(db) == "dead live"

    db("TRUNCATE post_tag; SELECT graphprune.rescan('public.tag')")
    db("CALL graphprune.drain(no_grace => true, batch_size => 1)")
    assert values(db, "tag") == set()


@pytest.mark.parametrize(
    "schema, table, key, use, column",
    [
        ("select", "table", "order", "user", "from"),
        ("a.b", "c.d", "e:f", "g:h.i", "j:$.k"),
        ("it's", 'say "no"', "%s %I %1$s", "$$ $body$ $sql$;", "\\'); DROP TABLE t; --"),
        ("new", "old", "new", "old_rows", "old"),
        ("g", "e", "key", "u", "keys"),
        ("日本", "タグ\n\x1b[31m", "é" * 31, "x" * 63, "y" * 63),
    ],
    ids=["keywords", "separators", "quotes", "trigger words", "aliases", "long and unprintable"],
)
@pytest.mark.parametrize("declared", [False, True])
def test_names_stay_text(db, schema, table, key, use, column, declared):
    names = {"s": [schema], "t": [schema, table], "k": [key], "u": [schema, use], "c": [column]}
    names["ref"] = [schema, use, column]

    def spelled(text):
        return SQL(text).format(**{field: Identifier(*parts) for field, parts in names.items()}).as_string(db.conn)

    db(spelled("CREATE SCHEMA {s}; CREATE TABLE {t} ({k} integer PRIMARY KEY, name text)"))
    db(spelled("CREATE TABLE {u} ({c} integer PRIMARY KEY" + (")" if declared else " REFERENCES {t})")))
    db(spelled("INSERT INTO {t} VALUES (1, 'live'), (2, 'dead'), (3, 'moved'); INSERT INTO {u} VALUES (2), (3)"))
    graph = attach(db, spelled("{t}"), uses=[spelled("{ref}")] if declared else None)
    assert graph == f"{schema}.{table}"

    db(spelled("DELETE FROM {u} WHERE {c} = 2; UPDATE {u} SET {c} = 1"))
    assert sorted(db.rows("SELECT key FROM graphprune.unused(%s)", graph)) == [("2",), ("3",)]
    assert left(db, spelled("{t}")) == "live"
    db(spelled("INSERT INTO {u} VALUES (2)"))
    assert (left(db, spelled("{t}")), problems(db)) == ("dead live", [])


def test_the_plan_sends_no_control_character_to_the_terminal(db):
    db("""CREATE TABLE tag (id int PRIMARY KEY); CREATE TABLE "[red]\x1b[2J" (x int PRIMARY KEY REFERENCES tag)""")
    plan = db.cli("attach", "tag").stdout
    assert "[red]" in plan and "\x1b" not in plan


# Foreign keys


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


# Partitions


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


def test_repeating_attach_accepts_a_loss_that_was_missed(tags):
    attach(tags)
    tags("TRUNCATE post_tag")
    assert any("rescan" in problem for problem in problems(tags))
    attach(tags)
    assert (left(tags), problems(tags)) == ("a b c unused", [])


# Trees and owned rows


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    "parents, survivors",
    [
        ("{2, 3, NULL}", "a b c"),
        ("{NULL, 3, NULL}", "a"),
        ("{NULL, 2, 2}", "a"),
        ("{NULL, 3, 2}", "a b c"),
    ],
    ids=["a used child keeps its line", "a dead line goes", "a row does not keep itself", "a ring does"],
)
def test_a_table_may_use_itself(tags, parents, survivors, declared):
    tags(f"ALTER TABLE tag ADD parent integer {'' if declared else 'REFERENCES tag'}; CREATE INDEX ON tag (parent)")
    tags("UPDATE tag SET parent = (%s::integer[])[id]", parents)
    attach(tags, uses=["tag.parent"] if declared else None)
    drop_post(tags)
    collect(tags)
    assert left(tags) == f"{survivors} unused"


TRANSLATIONS = """
    CREATE TABLE translation (tag_id integer REFERENCES tag {}, word text, PRIMARY KEY (tag_id, word));
    INSERT INTO translation VALUES (1, 'un'), (2, 'deux'), (2, 'zwei'), (4, 'quatre')
"""


@pytest.mark.parametrize("action", ["", "ON DELETE CASCADE", "ON DELETE RESTRICT", "DEFERRABLE INITIALLY DEFERRED"])
def test_owned_rows_keep_nothing_and_go_and_return_with_their_entity(tags, action):
    tags(TRANSLATIONS.format(action))
    attach(tags, owns=["translation.tag_id"])
    drop_post(tags)
    tags("DELETE FROM translation WHERE word = 'quatre'")
    assert (left(tags), values(tags, "translation", "word")) == ("a unused", {"un"})

    tags("INSERT INTO translation VALUES (2, 'dos')")
    assert values(tags, "translation", "word") == {"un", "deux", "zwei", "dos"}


def test_an_owned_row_that_goes_releases_what_it_used(tags):
    tags("""
        CREATE TABLE see_also (source integer UNIQUE REFERENCES tag, target integer UNIQUE REFERENCES tag);
        INSERT INTO see_also VALUES (2, 3)
    """)
    attach(tags, owns=["see_also.source"])
    drop_post(tags)
    collect(tags)
    assert left(tags) == "a unused"


# Declared uses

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


# Suspects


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
        "CREATE SCHEMA elsewhere; CREATE TABLE elsewhere.log (tag_id integer)",
        "CREATE TABLE other (id integer PRIMARY KEY); CREATE TABLE log (tag_id integer REFERENCES other)",
        "CREATE VIEW log AS SELECT tag_id FROM post_tag",
        "CREATE TABLE special (id integer PRIMARY KEY REFERENCES tag); CREATE TABLE log (id integer, user_id integer)",
    ],
    ids=["other types and names", "another schema", "a key to elsewhere", "a view", "a use named id"],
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


# Several graphs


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


# Defaults


def test_a_row_that_never_lost_a_use_stays_until_an_operator_asks(tags):
    attach(tags)
    tags("INSERT INTO tag VALUES (5, 'new'), (6, 'newer'); UPDATE tag SET id = 7 WHERE id = 6")
    assert left(tags, after="1 year") == "a b c new newer unused"
    assert tags("SELECT graphprune.enqueue('public.tag', keys => '{1, 5, 99}')") == 2
    assert left(tags, after="0") == "a b c newer unused"
    tags("SELECT graphprune.rescan('public.tag')")
    assert left(tags, after="59 minutes") == "a b c newer unused"
    assert left(tags, after="2 minutes") == "a b c"


def test_new_rows_are_watched_once_that_is_asked_for(tags):
    attach(tags)
    tags("UPDATE graphprune.graphs SET collect_never_used = true WHERE name = 'public.tag'")
    tags("INSERT INTO tag VALUES (5, 'new')")
    assert "new" in left(tags, after="59 minutes")
    assert "new" not in left(tags, after="2 minutes")


@pytest.mark.parametrize(
    "use_again", ["INSERT INTO post_tag VALUES (1, 2)", "UPDATE post_tag SET post = 1, tag_id = 2"]
)
def test_the_grace_runs_from_the_latest_loss(tags, use_again):
    attach(tags)
    drop_post(tags)
    assert left(tags, after="40 minutes") == "a b c unused"
    tags(use_again)
    drop_post(tags)
    assert left(tags, after="40 minutes") == "a b unused"
    assert "b" not in left(tags, after="21 minutes")


def test_the_grace_runs_from_the_loss_of_the_last_of_several_uses(tags):
    attach(tags)
    drop_post(tags, 1)
    collect(tags, after="40 minutes")
    drop_post(tags, 2)
    assert left(tags, after="40 minutes") == "a unused"
    assert left(tags, after="21 minutes") == "unused"


# Attaching, and attaching again


def test_the_plan_names_each_reference_and_what_is_unused_and_a_dry_run_leaves_nothing(bare):
    bare(f"{TAGS}; {TRANSLATIONS.format('')}; CREATE TABLE log (tag_id integer, body jsonb)")
    command = ["attach", "tag", "--owns=translation.tag_id", "--ignore=log.tag_id", "--uses=log.body:$.tag"]
    dry = bare.json(*command, "--dry-run")
    assert not bare(INSTALLED)
    real = bare.json(*command)
    for plan in (dry, real):
        assert (plan["graph"], plan["unused"]) == ("public.tag", 1)
        assert sorted((r["table"].removeprefix("public."), r["column"], r["role"]) for r in plan["references"]) == [
            ("log", "body", "use"),
            ("log", "tag_id", "ignored"),
            ("post_tag", "tag_id", "use"),
            ("translation", "tag_id", "owned"),
        ]
    text = bare.cli("attach", "tag").stdout
    assert all(word in text for word in ("post_tag", "translation", "owned", "ignored", "$.tag", "rescan"))
    assert len(values(bare, "tag")) == 4


@pytest.mark.parametrize("attached", [False, True])
def test_a_dry_run_neither_waits_for_writers_nor_changes_a_graph(bare, attached):
    bare(f"{TAGS}; CREATE TABLE draft (body jsonb)")
    if attached:
        bare.json("attach", "tag")
    bare.session()("BEGIN; DELETE FROM post_tag; UPDATE tag SET name = name || '!'; INSERT INTO draft VALUES ('1')")
    plan = bare.json("attach", "tag", "--dry-run", "--uses=draft.body:$", "--keep=id = 4")
    assert len(plan["references"]) == 2
    assert bare(INSTALLED) == attached
    if attached:
        assert len(bare.json("attach", "tag", "--dry-run")["references"]) == 1
        assert bare("SELECT keep FROM graphprune.graphs") is None


def test_a_dry_run_that_is_under_way_holds_up_no_writer_and_no_collector(tags):
    attach(tags)
    tags("CREATE FUNCTION slow() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN PERFORM t.gate(); RETURN false; END'")
    open_gate = tags.close_gate()
    dry = tags.start("attach", "tag", "--dry-run", "--keep=public.slow()")
    until(tags.at_gate)
    tags("SET lock_timeout = '20 s'")
    drop_post(tags)
    assert left(tags) == "a unused"
    open_gate()
    assert dry.popen.wait() == 0, dry.log


def test_attach_lets_writers_pass_while_it_waits_for_a_long_transaction(tags):
    long = tags.session()
    long("BEGIN; INSERT INTO post_tag VALUES (3, 3)")
    attaching = tags.start("attach", "tag")
    until(lambda: tags("SELECT count(*) FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))", long.pid))
    tags("INSERT INTO tag VALUES (5, 'e'); INSERT INTO post_tag VALUES (3, 5)")
    assert attaching.popen.poll() is None
    long("COMMIT")
    assert attaching.popen.wait() == 0


def test_repeating_attach_keeps_whatever_is_not_given_again(tags):
    tags(f"{TRANSLATIONS.format('')}; CREATE TABLE log (tag_id integer, a integer[], b integer[])")
    attach(tags, name="labels", owns=["translation.tag_id"], ignore=["log.tag_id"], uses=["log.a"], keep="id = 3")
    tags("UPDATE graphprune.graphs SET grace = '3 hours' WHERE name = 'labels'")
    tags("INSERT INTO log VALUES (2, '{1}', '{4}')")
    drop_post(tags, 1), drop_post(tags, 2)

    assert attach(tags, uses=["log.b"]) == "labels"
    assert left(tags) == "a b c unused"
    assert left(tags) == "a c unused"
    tags.json("attach", "tag", "--keep=")
    assert left(tags, after="1 day") == "a unused"


def test_repeating_attach_can_change_a_role(tags):
    tags("CREATE TABLE log (tag_id integer PRIMARY KEY); INSERT INTO log VALUES (2)")
    attach(tags, ignore=["log.tag_id"])
    attach(tags, uses=["log.tag_id"])
    drop_post(tags)
    assert left(tags) == "a b unused"
    attach(tags, ignore=["log.tag_id"])
    assert tags("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'log'::regclass") == 0
    assert tags("SELECT count(*) FROM graphprune.unused('public.tag') WHERE key = '2' AND kept_by IS NULL") == 1


@pytest.mark.parametrize("repair", [("attach", "tag"), ("install",)])
def test_disabled_triggers_are_reported_and_repaired(bare, repair):
    bare(TAGS)
    bare.json("attach", "tag")
    bare("ALTER TABLE post_tag DISABLE TRIGGER USER")
    assert "post_tag" in bare.json("status", "--check", status=1)["problems"][0]["problem"]
    bare.json(*repair)
    assert [("rescan" in problem) for problem in problems(bare)] == ([True] if repair == ("install",) else [])
    drop_post(bare)
    assert bare.json("run", "--no-grace")["orphan_entities_pruned"] == 2


# The other commands


def test_status_audit_pause_run_and_rescan_serve_a_table_graph(tags):
    def command(*arguments):
        return tags.json(*arguments, "--graph=public.tag")

    attach(tags)
    drop_post(tags)
    tags("SELECT t.unit('u', 'A'), t.drop('u')")
    status = command("status", "--check")
    assert ([(row["graph"], row["bank"]) for row in status["banks"]], status["due"]) == ([("public.tag", None)], 0)
    assert status["waiting"] >= 2
    audit = command("audit")
    assert (audit["orphan_entities"], audit["stale_cooccurrences"], audit["kept_entities"]) == (3, 0, 0)
    assert command("run")["orphan_entities_pruned"] == 0

    command("pause")
    tags("SELECT t.pass('61 minutes')")
    assert command("run")["orphan_entities_pruned"] == 0
    command("resume")
    assert command("run")["orphan_entities_pruned"] == 2
    command("rescan")
    assert command("run", "--no-grace")["orphan_entities_pruned"] == 1
    assert (values(tags, "tag"), tags("SELECT t.graph()")) == ({"a"}, "A |")
    assert tags.rows("SELECT DISTINCT graph, bank, state FROM graphprune.runs") == [("public.tag", None, "done")]


def test_the_batch_routines_serve_a_table_graph_within_their_size(tags):
    attach(tags)
    tags("DELETE FROM post_tag; SELECT t.pass('2 hours')")
    assert tags("SELECT relink_units_processed FROM graphprune.relink_batch('public.tag')") == 0
    assert tags("SELECT orphan_entities_pruned FROM graphprune.prune_batch('public.tag', batch_size => 2)") <= 2
    tags("SELECT t.collect(size => 2, graph => 'public.tag')")
    assert values(tags, "tag") == {"unused"}
    with pytest.raises(psycopg.Error, match=r"public\.tag"):
        tags("SELECT graphprune.write_document('public.tag', 'b', 'd', '[]')")


def test_a_running_worker_takes_up_a_new_table_graph_and_counts_it(tags):
    port = free_port()
    tags.worker(f"--metrics-port={port}")
    attach(tags)
    drop_post(tags)
    tags("SELECT t.pass('2 hours')")

    def scraped():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        text = opener.open(f"http://127.0.0.1:{port}/metrics").read().decode()
        return dict(re.findall(r'^graphprune_(\w+)\{graph="public.tag"\} (\S+)', text, re.M))

    expected = {"orphan_entities_pruned_total": "2.0", "due": "0.0", "waiting": "0.0", "problems": "0.0"}
    until(lambda: expected.items() <= scraped().items())
    assert values(tags, "tag") == {"a", "unused"}


@pytest.mark.parametrize("which", ["--graph=public.tag", "--all"])
def test_uninstall_leaves_the_tables_as_it_found_them(tags, which):
    attach(tags)
    drop_post(tags)
    tags.json("uninstall", which)
    assert (tags(TRIGGERS), tags(INSTALLED)) == (0, which != "--all")
    drop_post(tags, 2)
    assert len(values(tags, "tag")) == 4


# Bad input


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
    "a composite key": (["composite"], "composite", "primary key"),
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


def test_install_with_no_graphs_tables_points_to_attach(bare):
    bare(TAGS)
    assert_refused(bare.cli("install"), "graphprune attach")
    assert not bare(INSTALLED)


def test_an_unknown_graph_is_refused_by_name(db):
    assert_refused(db.cli("run", "--graph=public.nowhere"), "public.nowhere")


@pytest.mark.parametrize("type", ["json", "jsonb"])
def test_a_path_that_stops_short_is_refused_and_the_plan_shows_what_a_path_keeps(bare, type):
    bare(f"""{TAGS}; CREATE TABLE draft (body {type});
        INSERT INTO draft VALUES ('{{"tags": [{{"id": 1}}, {{"id": "2"}}]}}'), ('{{"tags": null}}')""")
    for short in ("$.tags[*]", "$.tags", "$"):
        assert "finds objects" in bare.json("attach", "tag", f"--uses=draft.body:{short}", status=1)["errors"][0]
    plan = bare.json("attach", "tag", "--uses=draft.body:$.tags[*].id", "--uses=draft.body:$.tgs[*].id")
    assert {r["path"]: r["keeps"] for r in plan["references"]} == {"$.tags[*].id": 2, "$.tgs[*].id": 0, None: None}


def test_attaching_again_says_which_unseen_losses_it_accepts(tags):
    attach(tags), tags("TRUNCATE post_tag")
    assert "accepts that some losses went unseen (public.post_tag was truncated)" in tags.cli("attach", "tag").stdout
    assert "accepts" not in tags.cli("attach", "tag").stdout
