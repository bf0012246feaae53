"""`why` says what keeps an entity, or when it will go, and what it foretells comes true."""

from datetime import timedelta

import pytest

from tests.graphs import BOTH_KINDS, attach, graph_of

HOUR = timedelta(hours=1)


def why(graph, name):
    """The state, what keeps the entity, and in how many minutes it is due."""
    ((state, kept_by, minutes, detail),) = graph.db.rows(
        "SELECT state, kept_by, round(extract(epoch FROM due_at - now()) / 600) * 10, detail "
        "FROM graphprune.why(%s, %s)",
        graph.name,
        graph.key(name),
    )
    assert detail.endswith(".")
    return state, kept_by, minutes


def screen(graph):
    """Has the queue screened, as a worker does while the grace is still running."""
    graph("SELECT graphprune._run_batch(id, 'prune', NULL, 1000, p_turn => true) FROM graphprune._attached")


@pytest.mark.parametrize("kind", [*BOTH_KINDS, "declared", "json"])
@pytest.mark.parametrize("screened", [False, True])
def test_each_state_follows_the_last(db, kind, screened):
    graph = graph_of(db, kind)
    assert why(graph, "A") == ("unknown", [], None)
    graph.add("U")
    assert why(graph, "U") == ("used", [graph.sql("public.{uses}.{column}")], None)

    graph.doom("A", ago="20 minutes")
    if screened:
        screen(graph)
    assert why(graph, "A") == ("waiting", [], 40)
    graph.wait("1 hour")
    assert why(graph, "A") == ("due", [], -20)
    assert graph.collect() == "U"
    assert why(graph, "A") == ("deleted", [], None)
    graph.collect("8 days")
    assert why(graph, "A") == ("unknown", [], None)


@pytest.mark.parametrize("kind", BOTH_KINDS)
def test_the_keep_rule_is_named_beside_any_use(db, kind):
    graph = graph_of(db, kind)
    graph.doom("A"), graph.add("B")
    graph.set(keep="note IS NULL")
    assert why(graph, "A") == ("kept", ["the keep rule"], None)
    assert why(graph, "B") == ("used", [graph.sql("public.{uses}.{column}"), "the keep rule"], None)


@pytest.mark.usefixtures("memory")
def test_what_a_delete_leaves_in_agent_memory_is_due_at_once(db):
    graph = graph_of(db, "schema")
    graph.add("A"), graph.release("A")
    assert why(graph, "A") == ("due", [], 0)


def test_a_row_that_never_had_a_use_is_unwatched_until_a_rescan(db):
    graph = graph_of(db, "immediate")
    graph.create("A")
    assert why(graph, "A") == ("unwatched", [], None)
    assert graph.settle() == "A"
    graph("SELECT graphprune.rescan({graph})")
    assert why(graph, "A") == ("waiting", [], 60)
    assert graph.settle() == ""


def test_a_rescan_that_has_passed_a_row_will_not_find_it(db):
    graph = graph_of(db, "immediate")
    graph.create("A C")
    graph("SELECT graphprune.rescan({graph})")
    graph("UPDATE graphprune._rescans SET next_key = ARRAY[{B}]")
    assert [why(graph, name)[0] for name in "AC"] == ["unwatched", "waiting"]


def test_a_later_loss_or_an_insert_that_meets_the_row_moves_its_time(db):
    graph = graph_of(db, "immediate")
    graph.doom("A B", ago="50 minutes")
    screen(graph)
    graph.use("A"), graph.release("A")
    db("INSERT INTO tag (id, name) VALUES (1, 'B') ON CONFLICT DO NOTHING")
    assert why(graph, "A") == why(graph, "B") == ("waiting", [], 60)


def test_a_loss_by_name_is_found_unless_the_row_was_renamed_since(db):
    db("CREATE TABLE tag (id int PRIMARY KEY, name text UNIQUE); CREATE TABLE post (tag text PRIMARY KEY)")
    attach(db, uses=["post.tag=name"])
    db("INSERT INTO tag VALUES (1, 'a'), (2, 'b'); INSERT INTO post VALUES ('a'), ('b'); DELETE FROM post")
    db("UPDATE tag SET name = 'c' WHERE id = 2")
    states = db.rows("SELECT state FROM tag, graphprune.why('public.tag', id::text) ORDER BY id")
    assert states == [("waiting",), ("unwatched",)]


def test_sources_keep_a_row_and_so_does_naming_none(db):
    db("CREATE TABLE chunk (id int PRIMARY KEY); CREATE TABLE node (id int PRIMARY KEY, chunks int[])")
    db("CREATE INDEX ON node USING gin (chunks); INSERT INTO chunk VALUES (1), (2)")
    db("INSERT INTO node VALUES (1, '{1, 2}'), (2, '{2}'), (3, '{}'), (4, '{9}')")
    attach(db, "node", sources=["chunks=chunk.id"])
    db("DELETE FROM chunk WHERE id = 2")
    assert db.rows("SELECT state, kept_by FROM node, graphprune.why('public.node', id::text) ORDER BY id") == [
        ("used", ["public.chunk.id"]),
        ("waiting", []),
        ("kept", []),
        ("unwatched", []),
    ]


def test_in_a_swept_graph_an_unused_row_waits_for_the_next_sweep(db):
    db("CREATE TABLE tag (id int PRIMARY KEY); CREATE TABLE post (tag int PRIMARY KEY REFERENCES tag)")
    attach(db, sweep="1 day")
    db("SELECT t.collect(graph => 'public.tag'); INSERT INTO tag VALUES (1)")
    ((state, left),) = db.rows("SELECT state, due_at - now() FROM graphprune.why('public.tag', '1')")
    assert (state, round(left / HOUR)) == ("waiting", 25)


@pytest.mark.parametrize(
    ("obstacle", "said"),
    [
        ("SELECT graphprune.pause({graph})", "is paused"),
        ("UPDATE graphprune.graphs SET daily_limit = 0", "daily_limit"),
        ("ALTER TABLE {uses} DISABLE TRIGGER USER", "is stopped"),
        (
            "CREATE TRIGGER no BEFORE DELETE ON tag FOR EACH ROW EXECUTE FUNCTION t.refuse();"
            "SELECT t.collect(graph => {graph})",
            "the host says no",
        ),
    ],
)
def test_the_sentence_says_what_holds_a_due_row_back(db, obstacle, said):
    graph = graph_of(db, "immediate")
    graph.doom("A")
    graph(obstacle)
    assert said in graph("SELECT detail FROM graphprune.why({graph}, {A})")


@pytest.mark.parametrize("kind", BOTH_KINDS)
def test_no_whole_table_is_read(db, kind):
    graph = graph_of(db, kind)
    names = " ".join(f"e{n}" for n in range(300))
    graph.add(names), graph.bury("S"), graph.doom("W")
    read = """
        SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')
    """
    with db.conn.transaction():
        before = db(read)
        assert [why(graph, name)[0] for name in ("e7", "S", "W", "X")] == ["used", "deleted", "due", "unknown"]
        assert db(read) - before < 30


@pytest.mark.usefixtures("memory")
def test_the_command_prints_the_answer_and_takes_any_text_as_a_key(db):
    graph = graph_of(db, "immediate")
    graph.add("A")
    assert db.cli("why", "65", "--graph", graph.name).stdout == "used: It is kept by public.tagged.tag_id.\n"
    assert db.json("why", " 065", "--graph", graph.name)["kept_by"] == ["public.tagged.tag_id"]
    assert db.json("why", "'; DROP TABLE tag", "--graph", graph.name)["state"] == "unknown"
    assert db.json("why", "65", "--graph", "public")["state"] == "unknown"
    assert db.cli("why", "65").returncode == 2
