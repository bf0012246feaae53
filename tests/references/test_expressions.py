"""References of several columns, with expressions as their terms, or with any condition."""

import shlex

import psycopg
import pytest

from tests.graphs import attach
from tests.references.tables import Table, column, pages


@pytest.fixture
def facts(db):
    """The workspaces a and b have the same ids. Fact 1 comes only from document 1, and fact 2 from both documents."""
    db("""CREATE TABLE docs (workspace varchar(9), id text, PRIMARY KEY (workspace, id));
        CREATE TABLE passages (workspace varchar(9), id text, doc text, PRIMARY KEY (workspace, id));
        CREATE TABLE facts (workspace text, id integer, chunk_ids jsonb, PRIMARY KEY (workspace, id));
        CREATE INDEX ON passages (workspace, doc); CREATE INDEX ON facts USING gin (chunk_ids);
        INSERT INTO docs SELECT w, d FROM unnest('{a,b}'::text[]) w, unnest('{d1,d2}'::text[]) d;
        INSERT INTO passages SELECT workspace, replace(id, 'd', 'c'), id FROM docs;
        INSERT INTO facts SELECT w, f.* FROM unnest('{a,b}'::text[]) w, (VALUES
            (1, '["c1"]'::jsonb), (2, '["c1", "c2"]'), (3, '[]'), (4, '[null, {"id": "c1"}]')) f""")
    chunks = Table(db, "passages", "workspace || id").attach("--source '(workspace, doc)=docs.(workspace, id)'")
    facts = Table(db, "facts", "workspace || id").attach("--source '(workspace, chunk_ids)=passages.(workspace, id)'")
    return chunks, facts


def test_one_tenants_document_goes_with_all_that_only_it_mentioned_and_the_other_is_untouched(facts, db):
    chunks, facts = facts
    db("DELETE FROM docs WHERE (workspace, id) = ('a', 'd1')")
    assert chunks.collect() == "ac2 bc1 bc2"
    assert facts.collect() == facts.rescan() == "a2 a3 a4 b1 b2 b3 b4"
    assert db("SELECT kept_by FROM graphprune.why('public.facts', '(b,1)')") == ["public.passages.id"]
    assert (facts.garbage(), facts.problems(), chunks.problems()) == (0, "", "")


def test_a_lost_source_makes_no_candidate_of_another_tenants_row(facts, db):
    _, facts = facts
    db("""INSERT INTO facts VALUES ('c', 1, '["c1"]'); DELETE FROM passages WHERE workspace = 'a'""")
    assert (facts.collect(), facts.garbage()) == ("a3 a4 b1 b2 b3 b4 c1", 1)


def test_a_saved_row_is_wanted_only_by_its_own_tenants_source(facts, db):
    _, facts = facts
    db("DELETE FROM passages WHERE id = 'c1'")
    facts.collect()
    db("INSERT INTO passages VALUES ('b', 'c1', 'd1')")
    facts.collect("8 days")
    assert column(db, "SELECT key FROM graphprune.deleted") == "(b,1)"


@pytest.mark.parametrize(
    "kind, value, term, index",
    [
        ("jsonb", "jsonb_build_array(i / 3)", "of", "USING gin (of)"),
        ("jsonb", "jsonb_build_object('j', ARRAY[(i / 3)::text])", "of -> 'j'", "USING gin (((of -> 'j'::text)))"),
        ("jsonb", "jsonb_build_object('j', i / 3)", "of ->> 'j'", "(((of ->> 'j'::text)))"),
        ("text", "i / 3 || ';x'", "string_to_array(of, ';')", "USING gin ((string_to_array(of, ';'::text)))"),
        ("integer", "i / 3", "of", "(of)"),
    ],
    ids=["JSON", "a list in JSON", "a key in JSON", "delimited text", "a column"],
)
def test_a_source_needs_an_index_on_more_than_its_tenant_and_then_costs_no_scan(db, kind, value, term, index):
    db(f"""CREATE TABLE job (ws text, id integer, pad char(900) DEFAULT '', PRIMARY KEY (ws, id));
        CREATE TABLE log (ws text, id integer, of {kind}, pad char(900) DEFAULT '', PRIMARY KEY (ws, id));
        INSERT INTO job SELECT 'a', generate_series(0, 2000);
        INSERT INTO log SELECT 'a', i, {value} FROM generate_series(1, 6000) i; ANALYZE job, log""")
    logs, source = Table(db, "log"), shlex.quote(f"--source=(ws, {term})=job.(ws, id)")
    assert f"CREATE INDEX CONCURRENTLY ON public.log {index};" in logs.refusal(source)
    db(f"CREATE INDEX ON log {index}; ANALYZE log")
    logs.attach(source)
    work = "DELETE FROM job WHERE id = 1999; SELECT t.pass('2 hours'), t.collect(graph => 'public.log')"
    assert 0 < pages(db, work) < 150
    db(work)
    assert logs.saved() == "5997 5998 5999"


def test_a_sources_lists_are_read_side_by_side(db):
    db("""CREATE TABLE page (book text, n integer, PRIMARY KEY (book, n)); INSERT INTO page VALUES ('x', 1), ('x', 2);
        CREATE TABLE note (id text PRIMARY KEY, books text[], ns integer[]); CREATE INDEX ON note USING gin (ns);
        INSERT INTO note VALUES ('a', '{x,y}', '{1,2}'), ('b', '{x,y}', '{2,1}'), ('none', '{x,NULL}', '{NULL,1}')""")
    notes = Table(db, "note").attach("--source '(books, ns)=page.(book, n)'")
    db("DELETE FROM page WHERE n = 1")
    assert notes.collect() == notes.rescan() == "b none"


def test_a_blob_is_named_by_the_keys_and_the_values_of_an_object(db):
    db("""CREATE TABLE blobs (thread text, ns text, channel text, version text,
            PRIMARY KEY (thread, ns, channel, version));
        CREATE TABLE checkpoints (thread text, ns text, body jsonb);
        INSERT INTO blobs SELECT t, '', c, v
        FROM unnest('{s,t}'::text[]) t, unnest('{a,b}'::text[]) c, unnest('{1,2}'::text[]) v;
        INSERT INTO checkpoints VALUES ('t', '', '{"v": {"a": "1", "b": 2}}'), ('t', '', '{"v": {"a": "2"}}')""")
    terms = ", ".join(f"jsonb_path_query_array(body, '$.v.keyvalue().{part}')" for part in ("key", "value"))
    blobs = Table(db, "blobs", "thread || channel || version")
    blobs.attach(shlex.quote(f"--uses=checkpoints.(thread, ns, {terms})"))
    assert blobs.rescan() == "ta1 ta2 tb2"
    db("DELETE FROM checkpoints WHERE body -> 'v' ? 'b'")
    db("""INSERT INTO checkpoints VALUES ('s', '', '{"v": {"b": 1}}')""")
    assert blobs.collect() == "sb1 ta2"


@pytest.fixture
def media(db):
    db("""CREATE TABLE media (
            project integer, id integer, slug text, PRIMARY KEY (project, id), UNIQUE (project, slug));
        INSERT INTO media VALUES (1, 1, 'a'), (1, 2, 'b'), (2, 1, 'a'), (2, 2, 'b')""")
    return Table(db, "media", "project || slug")


@pytest.mark.parametrize("index", ["project, named", "project"])
@pytest.mark.parametrize("kind, names, a, b", [("integer", "", 1, 2), ("text", "=(project, slug)", "'a'", "'b'")])
def test_a_tenant_and_a_value_keep_and_rescue_only_that_tenants_row(media, db, kind, names, a, b, index):
    db(f"""CREATE TABLE shown (project integer, named {kind}); CREATE INDEX ON shown ({index});
        INSERT INTO shown VALUES (1, {a}), (NULL, {b})""")
    assert media.attach(f"--uses 'shown.(project, named){names}'").rescan() == "1a"
    db(f"UPDATE shown SET project = 2 WHERE named = {a}")
    assert (media.collect(), media.problems()) == ("2a", "")


def test_rows_may_be_owned_through_several_columns(media, db):
    db("""CREATE TABLE shown (project integer, named integer); CREATE TABLE thumb (project integer, of integer);
        INSERT INTO thumb VALUES (1, 1), (2, 1); INSERT INTO shown VALUES (1, 1); CREATE INDEX ON thumb (project)""")
    options = "--uses 'shown.(project, named)' --owns 'thumb.(project, of)'"
    assert "ON public.thumb (project, of);" in media.refusal(options)
    db("CREATE INDEX ON thumb (project, of)")
    assert (media.attach(options).rescan(), column(db, "SELECT project FROM thumb")) == ("1a", "1")
    db("INSERT INTO shown VALUES (2, 1)")
    assert column(db, "SELECT project FROM thumb") == "1 2"


@pytest.fixture
def blobs(db):
    db("""CREATE TABLE blobs (id integer PRIMARY KEY); INSERT INTO blobs VALUES (1), (2), (3);
        CREATE TABLE assets (pic integer, deleted_at timestamptz, kind text, config text)""")
    return Table(db, "blobs")


def declare(blobs, *uses, **options):
    attach(blobs.db, "blobs", uses=list(uses), **options)
    return blobs


def test_a_use_that_is_soft_deleted_loses_its_blob_and_gets_it_back_when_it_is_undeleted(blobs, db):
    db("INSERT INTO assets VALUES (1), (2)")
    declare(blobs, "assets.pic WHERE deleted_at IS NULL")
    db("UPDATE assets SET deleted_at = now() WHERE pic = 1")
    assert blobs.collect() == "2 3"
    db("UPDATE assets SET deleted_at = NULL")
    assert (blobs.collect(), blobs.problems()) == ("1 2 3", "")


@pytest.mark.parametrize("rows", ["", "WHERE deleted_at IS NULL"])
def test_a_use_with_a_condition_is_probed_by_its_index(blobs, db, rows):
    db(f"""INSERT INTO assets SELECT i, NULL, repeat('x', 900) FROM generate_series(1, 4000) i;
        CREATE INDEX ON assets (pic) {rows}""")
    declare(blobs, "assets.pic WHERE deleted_at IS NULL")
    work = "DELETE FROM assets WHERE ctid = '(0,1)'; SELECT t.pass('2 hours'), t.collect(graph => 'public.blobs')"
    assert 0 < pages(db, work) < 50


@pytest.mark.parametrize("writers_strings_conform", ["on", "off"])
def test_a_pattern_means_the_same_for_every_writer(blobs, db, writers_strings_conform):
    declare(blobs, r"assets.(graphprune.matches(config, '/f/(\d+)%, ''\)'))")
    writer = db.session()
    writer(f"SET standard_conforming_strings = {writers_strings_conform}")
    writer("INSERT INTO assets (config) VALUES (%s)", "(/f/1%, ') and /f/2%, ') but not /f/3")
    assert blobs.rescan() == "1 2"
    writer("UPDATE assets SET config = replace(replace(config, '1', '3'), '2', '1')")
    assert blobs.collect() == "1 3"


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_default_in_a_term_names_a_key_for_a_row_of_nulls_and_for_no_missing_row(blobs, db, partitioned):
    if partitioned:
        db("""DROP TABLE assets; CREATE TABLE assets (pic integer) PARTITION BY LIST (pic);
            CREATE TABLE rest PARTITION OF assets DEFAULT""")
    assert declare(blobs, "assets.(coalesce(pic, 3))").rescan() == ""
    db("INSERT INTO assets DEFAULT VALUES")
    assert blobs.rows() == "3"
    db("DELETE FROM assets")
    assert blobs.collect() == ""


def test_a_row_that_raises_refuses_attach_unless_the_condition_leaves_it_out(blobs, db):
    db("""INSERT INTO assets (kind, config) VALUES ('json', '{"models": [1, "2"]}'), ('note', 'secret')""")
    said = blobs.refusal("""--uses "assets.(config::jsonb -> 'models')" """)
    assert "cannot read one of its rows" in said and "secret" not in said
    declare(blobs, "assets.(config::jsonb -> 'models') WHERE kind = 'json'")
    db("INSERT INTO assets (kind, config) VALUES ('note', '{'); DELETE FROM assets WHERE config = 'secret'")
    assert (blobs.rescan(), blobs.problems()) == ("1 2", "")


@pytest.mark.parametrize("junk", ["secret", "[" * 100_000], ids=["no JSON", "deep JSON"])
def test_a_row_that_raises_later_fails_no_write_and_stops_deletes_until_it_is_mended(blobs, db, junk):
    db("INSERT INTO assets (config) VALUES ('[1]'), ('[2]')")
    assert declare(blobs, "assets.(config::jsonb)").rescan() == "1 2"
    db("INSERT INTO assets (kind, config) VALUES ('bad', %s)", junk)
    assert "could not be read" in blobs.problems()
    db("UPDATE assets SET config = %s WHERE config = '[2]'", junk)
    done = db.cli("run", "--no-grace")
    assert done.returncode != 0 and "cannot read one of its rows" in done.stderr and "secret" not in done.stderr
    assert blobs.rows() == "1 2"
    db("UPDATE assets SET config = '[3]' WHERE kind = 'bad'"), db("DELETE FROM assets WHERE config = %s", junk)
    assert blobs.rows() == "1 2 3"
    assert (blobs.rescan(), blobs.problems()) == ("1 3", "")


def test_a_condition_that_raises_keeps_the_row_that_it_may_name_and_quotes_no_value(blobs, db):
    db("CREATE INDEX ON assets (pic)")
    declare(blobs, "assets.pic WHERE kind::integer > 0")
    db("INSERT INTO assets (pic, kind) VALUES (1, '1'), (1, 'secret'); DELETE FROM assets WHERE kind = '1'")
    db.cli("run", "--no-grace"), db.cli("run", "--no-grace")
    assert "cannot read one of its rows" in blobs.problems() and "secret" not in blobs.problems()
    assert blobs.rows() == "1 2 3"


def test_a_saved_row_that_an_unseen_write_names_comes_back_at_the_last_look(blobs, db):
    assert declare(blobs, "assets.(string_to_array(config, ',')) WHERE deleted_at IS NULL").rescan() == ""
    db.superuser("SET session_replication_role = replica; INSERT INTO assets VALUES (NULL, NULL, NULL, '1,x,3')")
    assert (blobs.collect("8 days"), blobs.saved()) == ("1 3", "")


USE = "assets.(string_to_array(config, ',')) WHERE deleted_at IS NULL"


def test_install_follows_renamed_columns(blobs, db):
    db("INSERT INTO assets (config) VALUES ('1,2')")
    declare(blobs, USE)
    db('ALTER TABLE assets RENAME config TO "100%"; ALTER TABLE assets RENAME deleted_at TO gone')
    db("""UPDATE assets SET "100%" = '1'""")
    db.json("install")
    assert (blobs.collect(), blobs.problems()) == ("1 3", "")
    (shown,) = db.json("attach", "blobs", "--dry-run")["references"]
    assert (shown["column"], shown["condition"]) == ("""(string_to_array("100%", ','::text))""", "(gone IS NULL)")


@pytest.mark.parametrize(
    "change, mended",
    [
        ("DROP deleted_at", "assets.(string_to_array(config, ','))"),
        ("ALTER deleted_at TYPE text", USE),
        ("ALTER config TYPE integer[] USING '{1,2}'", "assets.config"),
    ],
)
def test_a_dropped_or_retyped_column_stops_the_graph_until_the_use_is_declared_again(blobs, db, change, mended):
    db("INSERT INTO assets (config) VALUES ('1,2')")
    declare(blobs, USE)
    db(f"SELECT graphprune.rescan('public.blobs'); ALTER TABLE assets {change}; INSERT INTO assets DEFAULT VALUES")
    db.cli("install"), db.cli("run", "--no-grace")
    assert blobs.rows() == "1 2 3" and "has another type now" in blobs.problems()
    assert "--ignore" not in db("SELECT string_agg(hint, '') FROM graphprune.problems")
    assert (declare(blobs, mended).rescan(), blobs.problems()) == ("1 2", "")


def test_a_column_that_takes_the_name_of_one_that_a_term_reads_is_a_suspect(blobs, db):
    declare(blobs, USE)
    db("ALTER TABLE assets RENAME config TO old; ALTER TABLE assets ADD config text")
    assert USE in db("SELECT hint FROM graphprune.problems WHERE problem ~ 'assets.config has the name'")


def test_a_value_that_an_enum_has_lost_stops_the_graph(blobs, db):
    db("CREATE TYPE state AS ENUM ('new', 'live', 'old'); ALTER TABLE assets ADD state state")
    declare(blobs, "assets.pic WHERE state IN ('new', 'live')")
    db("ALTER TYPE state RENAME VALUE 'live' TO 'on'")
    db.session()("INSERT INTO assets (pic, state) VALUES (1, 'on')")
    assert "can no longer be run" in blobs.problems()


def test_references_add_up_and_ignore_takes_back_those_whose_last_term_reads_the_column(blobs, db):
    db("INSERT INTO assets VALUES (1, NULL, '2', '3')")
    declare(blobs, "assets.(pic + 0)", "assets.(coalesce(config, kind))", "assets.(kind || '') WHERE config > ''")
    declare(blobs, "assets.( PIC+0 )")
    assert (blobs.rescan(), len(db.json("attach", "blobs")["references"])) == ("1 2 3", 3)
    assert declare(blobs, ignore=["assets.config"]).rescan() == "1 2"


def test_a_json_column_needs_no_path_where_it_is_seen_to_list_keys(blobs, db):
    db("CREATE TABLE posts (pics jsonb); INSERT INTO posts VALUES ('[1, 3]')")
    assert declare(blobs, "posts.pics").rescan() == "1 3"
    db("DELETE FROM posts")
    assert declare(blobs, "posts.pics").collect() == ""


@pytest.mark.parametrize(
    "made, term",
    [
        ("FUNCTION own(integer) RETURNS integer IMMUTABLE RETURN 1", "own(pic)"),
        ("OPERATOR ### (function = int4pl, leftarg = integer, rightarg = integer)", "pic ### 1"),
        ("DOMAIN own AS integer CHECK (VALUE > 0)", "pic::own"),
        ("DOMAIN own AS integer CHECK (VALUE > 0)", "ARRAY[pic]::own[]"),
    ],
)
def test_the_hosts_own_code_is_refused(blobs, db, made, term):
    db(f"CREATE {made}")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="is the application's own"):
        declare(blobs, f"assets.({term})")


def test_an_extensions_functions_and_operators_keep_their_meaning(blobs, db):
    db("""CREATE EXTENSION citext; CREATE EXTENSION hstore; ALTER TABLE assets ALTER kind TYPE citext, ADD meta hstore;
        INSERT INTO assets (kind, meta) VALUES ('PIC', 'a=>1'), ('other', 'a=>2')""")
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="without naming it"):
        declare(blobs, "assets.(meta -> 'a') WHERE kind IS NOT DISTINCT FROM 'pic'")
    assert declare(blobs, "assets.(meta -> 'a') WHERE kind IN ('pic', 'film')").rescan() == "1"


@pytest.mark.parametrize(
    "text",
    [
        "pic WHERE true) IS NULL); SELECT nextval('ran'); SELECT ((true",
        "pic WHERE true) IS NULL) AND nextval('ran') > 0 AND ((true",
        "(pic /* ( */ ) IS NULL) /* ( */; SELECT nextval('ran'); SELECT (( /* ) */ 1)",
        "(nextval('ran') + pic)",
    ],
)
def test_nothing_in_an_expression_runs_as_another_statement(blobs, db, text):
    db("CREATE SEQUENCE ran")
    with pytest.raises(psycopg.Error):
        declare(blobs, f"assets.{text}")
    assert db("SELECT is_called FROM ran") is False
