"""Which way of installing gives the core, and which agent memory too. Each gives the same schema as the others."""

import psycopg
import pytest

import graphprune
from graphprune.db.migrate import applied, is_current, migrate
from tests.installing.releases import COMMITS, ROLES, TABLES_ONLY, WITHOUT_MEMORY, assert_equal, yoyo_apply
from tests.support import cli

TAGS = "CREATE TABLE tag (id integer PRIMARY KEY); CREATE TABLE post (tag_id integer PRIMARY KEY REFERENCES tag)"
CATALOG = "SELECT xmin::text, oid FROM pg_proc UNION ALL SELECT xmin::text, oid FROM pg_trigger ORDER BY 2, 1"
SHOP = {
    "0.2.0": """
        SELECT graphprune.attach_table(
            'shop.tag', uses => '{post.declared, post.listed, post.doc:$.tags}',
            owns => '{label.tag_id, synonym.one, synonym.other}');
        SELECT graphprune.attach_table('shop.file')
    """,
    "0.3.0": """
        SELECT graphprune.attach_table(
            'shop.tag',
            uses => ARRAY[
                'post.declared', 'post.listed', 'post.doc:$.tags', 'post.spelled', 'post.named=name',
                $$post.target WHERE kind = 'Tag'$$],
            owns => '{label.tag_id, synonym.one, synonym.other, spelling.tag_id, statistic.tag_id}',
            ignore => '{click.tag_id}');
        SELECT graphprune.attach_table(
            'shop.note', sources => ARRAY[$$subject=page.id WHERE kind = 'Page'$$, 'pages=page.id']);
        SELECT graphprune.attach_table('shop.blob', outbox => 'address'), graphprune.attach_table('shop.file')
    """,
}


def by_yoyo(db):
    yoyo_apply(db)
    db("DROP TABLE _yoyo_migration, _yoyo_log, _yoyo_version, yoyo_lock")


WAYS = {
    "install": lambda db: db.json("install"),
    "install --memory": lambda db: db.json("install", "--memory"),
    "sql": lambda db: db(cli("sql").stdout),
    "sql --memory": lambda db: db(cli("sql", "--memory").stdout),
    "sql, then install --memory": lambda db: (WAYS["sql"](db), WAYS["install --memory"](db)),
    "yoyo": by_yoyo,
    "graphprune.attach": lambda db: (db(TAGS), graphprune.attach(db.dsn, "tag")),
    "attach": lambda db: (db(TAGS), db.json("attach", "tag")),
}


def has_memory(db):
    routine, table = db.rows("SELECT to_regproc('graphprune.create_graph'), to_regclass('graphprune._doubted_pairs')")[
        0
    ]
    assert (routine is None) == (table is None)
    return routine is not None


@pytest.mark.parametrize(
    "start, memory, ways",
    [
        ("empty", False, ["sql", "yoyo"]),
        ("empty", True, ["sql --memory", "sql, then install --memory"]),
        *((release, True, ["install", "sql --memory", "yoyo"]) for release in COMMITS),
        *((release + WITHOUT_MEMORY, False, ["install", "sql", "yoyo"]) for release in COMMITS),
        (TABLES_ONLY, True, ["install --memory", "sql --memory"]),
    ],
)
def test_every_way_of_installing_or_upgrading_gives_the_schema_of_a_fresh_install(
    released, bare, cluster, pg_dump, start, memory, ways
):
    def database():
        if start == "empty":
            return bare.enter_context(cluster.database("template0"))
        db = released(start)
        db.superuser("DROP OWNED BY " + ", ".join(f"{cluster.owner}_{role}" for role in ROLES))
        return db

    fresh = database()
    fresh("DROP SCHEMA IF EXISTS graphprune, graphprune_private CASCADE")
    fresh.json("install", "--all", *["--memory"] * memory)
    fresh(SHOP.get(start.removesuffix(WITHOUT_MEMORY), "SELECT"))
    assert has_memory(fresh) == memory
    for way in ways:
        WAYS[way](db := database())
        assert_equal(db, fresh, pg_dump)


@pytest.mark.parametrize("way", ["attach", "graphprune.attach"])
def test_attaching_a_table_installs_only_the_core_even_beside_the_tables_of_agent_memory(bare, way):
    bare("CREATE TABLE entity_cooccurrences ()")
    WAYS[way](bare)
    assert not has_memory(bare) and is_current(bare.conn)


def test_install_adds_the_part_when_it_finds_its_tables_in_any_schema_and_that_is_no_upgrade(bare):
    WAYS["attach"](bare)
    bare.json("install", "--graph=public.tag")
    assert not has_memory(bare)
    bare("CREATE SCHEMA tenant; CREATE TABLE tenant.entity_cooccurrences ()")
    assert not bare.json("install")["upgraded"]
    assert has_memory(bare)


def test_the_part_stays_although_no_graph_uses_it(bare):
    WAYS["install --memory"](bare)
    for way in ("install", "yoyo", "attach"):
        WAYS[way](bare)
        assert has_memory(bare)
    with pytest.raises(psycopg.Error, match="sql --memory"):
        WAYS["sql"](bare)


@pytest.mark.parametrize("release", COMMITS)
def test_the_cores_script_changes_nothing_where_a_graph_uses_the_part(released, release):
    db = released(release)
    before = db.rows(CATALOG), applied(db.conn)
    with pytest.raises(psycopg.Error, match="sql --memory"):
        WAYS["sql"](db)
    assert (db.rows(CATALOG), applied(db.conn)) == before


@pytest.mark.parametrize("way", ["graphprune.attach", "install"])
def test_an_upgrade_keeps_the_part_for_a_graph_whose_tables_it_does_not_find(released, way):
    db = released("0.3.0")
    db("ALTER TABLE entity_cooccurrences RENAME TO away")
    WAYS[way](db)
    db("ALTER TABLE away RENAME TO entity_cooccurrences")
    db.json("install")
    db("CALL graphprune.drain('public')")
    assert db("SELECT t.graph()") == "B C Seen Unseen X Y | B-X C-X"


def test_the_part_can_be_added_in_the_middle_of_an_upgrade_that_left_it_out(released):
    migrate((db := released(TABLES_ONLY)).conn, ["load"])
    assert db.json("install", "--create")["upgraded"]
    db("SELECT t.unit('u', 'A B'), t.unit('v', 'B'), t.drop('u')")
    db("CALL graphprune.drain('public')")
    assert db("SELECT t.graph()") == "B |"


@pytest.mark.parametrize("command", ["install", "sql"])
def test_help_speaks_of_agent_memory_only_for_its_one_option(command):
    lines = [line for line in cli(command, "--help").stdout.lower().splitlines() if "memory" in line]
    assert len(lines) == 1 and "--memory" in lines[0]
