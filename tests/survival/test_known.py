"""Nothing is deleted beside what graphprune cannot read and watch: `attach` refuses it, or it stops the graph."""

import psycopg
import pytest

from tests.graphs import attach, graph_of

Refusal = psycopg.errors.ObjectNotInPrerequisiteState

SWAPS = {
    "tables": """
        CREATE TABLE filled (LIKE tagged INCLUDING ALL); INSERT INTO filled TABLE tagged;
        ALTER TABLE tagged RENAME TO former; ALTER TABLE filled RENAME TO tagged; DELETE FROM former
    """,
    "schemas": """
        CREATE SCHEMA attic; ALTER TABLE tagged SET SCHEMA attic; CREATE TABLE tagged (LIKE attic.tagged INCLUDING ALL);
        INSERT INTO tagged TABLE attic.tagged; DELETE FROM attic.tagged
    """,
    "columns": """
        ALTER TABLE tagged RENAME {column} TO former; ALTER TABLE tagged ADD {column} {holds};
        CREATE INDEX ON tagged ({column}); UPDATE tagged SET {column} = former, former = NULL
    """,
}


@pytest.mark.parametrize(
    "kind, swap",
    [
        *((kind, "tables") for kind in ("json", "immediate", "named", "source")),
        ("declared", "schemas"),
        ("array", "columns"),
    ],
)
def test_nothing_is_deleted_while_another_has_the_name_of_a_use(db, kind, swap):
    """The column is not named like a use, so that only the swap itself can give it away."""
    g = graph_of(db, kind, column="body", holds="bigint[]")
    g.add("A G"), g(SWAPS[swap]), g.release("G")
    db.cli("install")
    assert g.is_stopped() and g.entities() == "A G"
    assert db.cli("status", "--check").returncode == 1
    g.follow_hints()
    assert g.settle() == "A"


@pytest.mark.parametrize("renamed_before", [False, True])
def test_a_swap_is_noticed_though_batches_run_between_its_steps(db, renamed_before):
    g = graph_of(db, "json", column="body")
    g.add("A")
    if renamed_before:
        g("ALTER TABLE tagged RENAME TO posts")
        g = g.changed(uses="posts")
    for step in ["CREATE TABLE filled AS TABLE {uses}", "ALTER TABLE {uses} RENAME TO former"]:
        g(step)
        assert g.try_batch()
    g("ALTER TABLE filled RENAME TO {uses}"), g("ALTER TABLE former RENAME TO dead; DELETE FROM dead")
    assert g.is_stopped() and g.entities() == "A"


# The extensions are not installed here. These stand in for the parts of their catalogs that graphprune asks.
EXTENSION = """
    INSERT INTO pg_extension VALUES (99999999, '{}', 10, 'public'::regnamespace, false, '1', NULL, NULL);
"""
TIMESCALE = f"""{EXTENSION.format("timescaledb")}
    CREATE SCHEMA timescaledb_information;
    CREATE TABLE timescaledb_information.hypertables (hypertable_schema name, hypertable_name name);
    CREATE TABLE timescaledb_information.chunks (chunk_schema name, chunk_name name);
    GRANT USAGE ON SCHEMA timescaledb_information TO PUBLIC;
    GRANT SELECT ON ALL TABLES IN SCHEMA timescaledb_information TO PUBLIC;
    INSERT INTO timescaledb_information.hypertables VALUES ('public', 'tagged');
    CREATE TABLE chunk () INHERITS (tagged)
"""
CITUS = f"""{EXTENSION.format("citus")}
    SET allow_system_table_mods = on;
    CREATE TABLE pg_catalog.pg_dist_partition (logicalrelid regclass, partmethod "char", partkey text,
        colocationid integer, repmodel "char");
    GRANT SELECT ON pg_dist_partition TO PUBLIC;
    CREATE FUNCTION pg_catalog.relation_is_a_known_shard(regclass) RETURNS boolean RETURN $1::text ~ '_102008$';
    CREATE FUNCTION pg_catalog.column_to_column_name(regclass, text) RETURNS text RETURN $2;
    CREATE TABLE shell (LIKE tagged INCLUDING ALL); ALTER TABLE shell OWNER TO pg_database_owner;
    ALTER TABLE tagged RENAME TO tagged_102008; ALTER TABLE shell RENAME TO tagged;
    INSERT INTO pg_dist_partition VALUES ('tagged', 'n', NULL, 0, 's')
"""
UNKNOWN = {
    "a hypertable": (TIMESCALE, "timescaledb"),
    "a shard": (CITUS, "citus"),
    "an unlogged use": ("ALTER TABLE tagged SET UNLOGGED", "tagged is unlogged"),
    "an unlogged new key": (
        "CREATE UNLOGGED TABLE seen (what bigint PRIMARY KEY REFERENCES tag); GRANT ALL ON seen TO PUBLIC",
        "seen is unlogged",
    ),
    "another access method": (
        "CREATE ACCESS METHOD odd TYPE TABLE HANDLER heap_tableam_handler; ALTER TABLE tagged SET ACCESS METHOD odd",
        "access method odd",
    ),
    "a child of a use": ("CREATE TABLE heir () INHERITS (tagged)", "child table public.heir"),
    "a child of the entities": ("CREATE TABLE heir () INHERITS (tag)", "inheritance"),
    "a rule": ("CREATE RULE soft AS ON DELETE TO tag DO INSTEAD NOTHING", "has a rule"),
    "a large object": ("ALTER TABLE tag ADD picture oid", "large object"),
}


@pytest.mark.parametrize("name", UNKNOWN)
@pytest.mark.usefixtures("memory")
def test_what_is_unknown_stops_a_graph_which_can_be_removed_and_is_then_refused(db, name):
    change, named = UNKNOWN[name]
    g = graph_of(db, "declared")
    g.doom("G"), db.superuser(change)
    assert g.is_stopped() and g.entities() == "G"
    assert named in g.faults()[0][0]
    db.json("uninstall", "--graph", g.name)
    with pytest.raises(Refusal, match=named):
        attach(db, uses=["tagged.tag_id"])


def test_a_second_rule_on_an_owned_table_is_noticed(db):
    """Only a table's first rule changes its row in pg_class."""
    g = graph_of(db, "immediate")
    g("""
        CREATE TABLE notes (what bigint PRIMARY KEY REFERENCES tag);
        CREATE RULE harmless AS ON UPDATE TO notes DO ALSO NOTHING
    """)
    attach(db, owns=["notes.what"]), g.doom("F"), g.settle(), g.doom("G")
    g("CREATE RULE soft AS ON DELETE TO notes DO INSTEAD NOTHING")
    assert g.is_stopped() and g.entities() == "G"


def test_a_foreign_partition_stops_the_graph(db):
    g = partitioned(db)
    g.doom("G")
    db.superuser("""
        CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
        CREATE FOREIGN TABLE far PARTITION OF events FOR VALUES IN (9) SERVER nowhere
    """)
    assert g.is_stopped() and "far is a foreign table" in g.faults()[0][0]


@pytest.mark.parametrize(
    "table, options, named",
    [
        ("(x bigint, what bigint[] GENERATED ALWAYS AS (ARRAY[x]) VIRTUAL)", {"uses": ["odd.what"]}, "virtual"),
        (
            "(what bigint PRIMARY KEY, kind integer GENERATED ALWAYS AS (1) VIRTUAL)",
            {"uses": ["odd.what WHERE kind = 1"]},
            "virtual",
        ),
        ("(span int4range, during int4range, FOREIGN KEY (span, PERIOD during) REFERENCES tag (span, PERIOD during))",
            {}, "PERIOD"),
    ],
    ids=["a virtual use", "a virtual condition", "a period"],
)  # fmt: skip
def test_what_postgres_18_adds_is_refused(pg18, table, options, named):
    with pg18.database() as db:
        g = graph_of(db, "immediate")
        g("ALTER TABLE tag ADD span int4range, ADD during int4range, ADD UNIQUE (span, during WITHOUT OVERLAPS)")
        g.doom("G"), g(f"CREATE TABLE odd {table}")
        with pytest.raises(Refusal, match=named):
            attach(db, **options)
        assert g.is_stopped() == (named == "PERIOD")


def test_a_stored_generated_column_holds_and_loses_its_entities(db):
    g = graph_of(db, "immediate")
    g("CREATE TABLE made (x bigint, what bigint GENERATED ALWAYS AS (x) STORED UNIQUE)")
    attach(db, uses=["made.what"]), g.doom("A")
    writer = db.session()
    g("BEGIN; INSERT INTO made VALUES ({A})", writer)
    assert g.settle() == "A"
    writer("COMMIT")
    assert g.settle() == "A"
    g("UPDATE made SET x = NULL")
    assert g.settle() == ""


@pytest.mark.parametrize("first", ["owner", "owned"])
def test_an_attached_table_cannot_be_owned_whichever_comes_first(db, first):
    graph_of(db, "immediate")
    db("""
        CREATE TABLE aliases (id bigint PRIMARY KEY, meaning bigint UNIQUE REFERENCES tag);
        CREATE TABLE links (alias bigint PRIMARY KEY)
    """)
    steps = [lambda: attach(db, owns=["aliases.meaning"]), lambda: attach(db, "aliases", uses=["links.alias"])]
    allowed, refused = steps if first == "owner" else reversed(steps)
    allowed()
    with pytest.raises(Refusal, match="aliases is owned by the graph"):
        refused()


def partitioned(db):
    """A graph with a second use, `events.what`, which is declared and has the partition `day1`."""
    g = graph_of(db, "immediate")
    g("""
        CREATE TABLE events (day integer, what bigint) PARTITION BY LIST (day); CREATE INDEX ON events (what);
        CREATE TABLE day1 PARTITION OF events FOR VALUES IN (1)
    """)
    attach(db, uses=["events.what"])
    return g


def test_an_old_gap_does_not_shorten_the_grace_of_what_a_dropped_partition_used(db):
    g = partitioned(db)
    g.create("A"), g("INSERT INTO events VALUES (1, {A})"), g.set(collect_never_used=True), g.settle()
    g("SELECT graphprune._on_table_unreadable(id, 'events'::regclass) FROM graphprune._attached"), g.wait("2 hours")
    g("DROP TABLE day1")
    assert (g.collect(), g.collect("2 hours")) == ("A", "")


def test_a_write_to_a_new_partition_is_no_gap(db):
    g = partitioned(db)
    g.create("A B"), g("CREATE TABLE day2 PARTITION OF events FOR VALUES IN (2)")
    g("INSERT INTO events VALUES (2, {B})")
    assert g("SELECT state FROM graphprune.why({graph}, {A}::text)") == "unwatched"


UNSEEN_WRITES = {
    "a filled partition": """
        CREATE TABLE day2 (LIKE events); INSERT INTO day2 VALUES (2, {S});
        ALTER TABLE events ATTACH PARTITION day2 FOR VALUES IN (2)
    """,
    "a partition that was detached for a while": """
        ALTER TABLE events DETACH PARTITION day1; INSERT INTO day1 VALUES (1, {S});
        ALTER TABLE events ATTACH PARTITION day1 FOR VALUES IN (1)
    """,
    "triggers that were off for a while": """
        ALTER TABLE day1 DISABLE TRIGGER USER; INSERT INTO day1 VALUES (1, {S}); ALTER TABLE day1 ENABLE TRIGGER USER
    """,
}


@pytest.mark.parametrize("name", UNSEEN_WRITES)
def test_a_saved_entity_that_a_row_came_to_name_unseen_is_rescued(db, name):
    g = partitioned(db)
    g.bury("G S"), g(UNSEEN_WRITES[name])
    db.json("run"), g.wait("1 hour"), db.json("run")
    assert (g.entities(), g.saved(), g.settle()) == ("S", "G", "S")


def test_a_saved_entity_that_a_remade_table_names_is_rescued_once_that_is_repaired(db):
    g = graph_of(db, "array")
    g.bury("G S"), g("DROP TABLE tagged; CREATE TABLE tagged (item text, tag_id bigint[])"), g.use("S")
    assert g.is_stopped() and g.entities() == ""
    db.json("install")
    assert (g.settle(), g.saved()) == ("S", "G")


def test_such_an_entity_is_reported_if_it_cannot_come_back(db):
    g = partitioned(db)
    g.bury("S"), g("ALTER TABLE tag ADD CHECK (name <> 'S')"), g(UNSEEN_WRITES["a filled partition"])
    db.json("run")
    assert g.saved() == "S" and "1 saved row is named by a use" in g.faults()[0][0]


NEW_PARTITION = "CREATE TABLE day2 PARTITION OF events FOR VALUES IN (2); INSERT INTO events VALUES (2, {G})"
NEW_KEY = "CREATE TABLE stars (what bigint PRIMARY KEY REFERENCES tag)"
USED_AND_LOST = {
    "a partition that came and went": [NEW_PARTITION, "DROP TABLE day2"],
    "a new partition that was truncated": [NEW_PARTITION, "TRUNCATE day2"],
    "a partition that was detached for a while": [
        "INSERT INTO events VALUES (1, {G}); ALTER TABLE events DETACH PARTITION day1; DELETE FROM day1",
        "ALTER TABLE events ATTACH PARTITION day1 FOR VALUES IN (1)",
    ],
    "a partition whose triggers were off": [
        "INSERT INTO events VALUES (1, {G}); ALTER TABLE day1 DISABLE TRIGGER USER; DELETE FROM day1",
        "ALTER TABLE day1 ENABLE TRIGGER USER",
    ],
    "a new parent": [
        "INSERT INTO tagged VALUES ('w', {G}); CREATE TABLE parent (item text); ALTER TABLE tagged INHERIT parent",
        "DELETE FROM parent",
    ],
    "a rewritten column": [
        "INSERT INTO tagged VALUES ('w', {G})",
        "ALTER TABLE tagged ALTER tag_id TYPE bigint USING NULL",
    ],
    "a replaced column": [
        "INSERT INTO events VALUES (1, {G})",
        "ALTER TABLE events DROP what; ALTER TABLE events ADD what bigint; CREATE INDEX ON events (what)",
    ],
    "a new key": [NEW_KEY, "INSERT INTO stars VALUES ({G})", "DELETE FROM stars"],
    "a new key, vacuumed": [NEW_KEY, "INSERT INTO stars VALUES ({G})", "DELETE FROM stars", "VACUUM stars"],
    "a new key, truncated": [NEW_KEY, "INSERT INTO stars VALUES ({G})", "TRUNCATE stars"],
}


@pytest.mark.parametrize("name", USED_AND_LOST)
def test_a_use_that_came_and_went_between_two_batches_is_reported(db, name):
    g = partitioned(db)
    g.create("G")
    assert g.settle() == "G"
    for statement in USED_AND_LOST[name]:
        g(statement)
    assert g.faults()
    db.cli("install")
    assert g.settle() == "G" and "unseen" in g.faults()[0][0]
    g.follow_hints()
    assert g.settle() == ""


@pytest.mark.parametrize(
    "change", [[NEW_KEY, "VACUUM ANALYZE stars"], [NEW_PARTITION], ["VACUUM FULL tag, tagged"]], ids=lambda c: c[-1]
)
def test_a_change_that_can_have_lost_nothing_raises_nothing(db, change):
    g = partitioned(db)
    g.create("G")
    for statement in change:
        g(statement)
    db.json("install")
    assert (g.faults(), g.settle(), g.faults()) == ([], "G", [])


def test_a_new_partition_is_noted_once_however_often_it_is_written(db):
    g = partitioned(db)
    g.create("G"), g(NEW_PARTITION), g("INSERT INTO events SELECT day, {G} FROM generate_series(1, 2) day")
    assert db("SELECT count(*) FROM graphprune._gaps") == 1
    assert g.faults() == []


@pytest.mark.parametrize("a_batch_ran", [False, True])
def test_a_missed_loss_stays_reported_through_a_vacuum_full_of_the_database(db, a_batch_ran):
    g = graph_of(db, "immediate")
    g.add("G"), g("TRUNCATE tagged")
    assert not a_batch_ran or g.try_batch()
    before = g.faults()
    db.superuser("VACUUM FULL"), g.settle()
    assert before and g.faults() == before


def test_another_major_version_raises_nothing(db):
    """As after pg_upgrade, the stored lineage names an older version, and no trigger or file is the one last seen."""
    g = partitioned(db)
    g.add("A G"), g.release("G")
    db(r"""
        UPDATE graphprune._attached
        SET lineage = regexp_replace(lineage, '\d+$', '14'), fingerprint = 0,
            safeguards = ARRAY(SELECT ROW(kind, identity || '0')::graphprune._safeguard FROM unnest(safeguards))
    """)
    assert (g.faults(), g.settle(), g.faults()) == ([], "A", [])


@pytest.mark.parametrize("order", ["lost, renamed", "lost, screened, renamed", "renamed"])
@pytest.mark.parametrize("kind, change", [("named", "name = 'R'"), ("declared", "id = {R}, name = 'R'")])
def test_an_entity_that_is_renamed_and_has_no_use_under_its_new_name_goes_at_a_rescan(db, kind, change, order):
    g = graph_of(db, kind)
    g.add("A G")
    if "lost" in order:
        g.release("G")
    if "screened" in order:
        db.json("run")
    g(f"UPDATE tag SET {change} WHERE name = 'G'")
    assert g.settle() == "A R"
    g("SELECT graphprune.rescan({graph})")
    assert (g.settle(), g.saved(), g.faults()) == ("A", "R", [])


def test_a_trigger_that_turns_the_delete_into_a_soft_one_is_reported(db):
    g = graph_of(db, "immediate")
    g("""
        CREATE FUNCTION soft() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN UPDATE tag SET note = 'deleted' WHERE id = OLD.id; RETURN NULL; END $$;
        CREATE TRIGGER soft BEFORE DELETE ON tag FOR EACH ROW WHEN (OLD.name = 'S') EXECUTE FUNCTION soft()
    """)
    g.doom("G S")
    assert (g.collect(), g.saved()) == ("S", "G")
    assert "a trigger skips the delete of 1 " in g.faults()[0][0]
    g("DROP TRIGGER soft ON tag")
    assert (g.settle(), g.faults()) == ("", [])
