"""`restore` brings saved entities back, or says why it cannot."""

import psycopg
import pytest

from tests import steps

CLOSURE = (
    "SELECT string_agg(chr(above::integer) || chr(below::integer) || depth, ' ' ORDER BY above, below) FROM closure"
)
WHOLE = "AA0 AB1 AC2 AD1 BB0 BC1 CC0 DD0"


@pytest.fixture(params=["", "DEFERRABLE INITIALLY DEFERRED"], ids=["immediate", "deferred"])
def tree(tags, db, request):
    """A has the children B and D, and B has C. All of it is collected."""
    db(f"""ALTER TABLE tag ADD parent bigint REFERENCES tag {request.param}; CREATE INDEX ON tag (parent);
        CREATE TABLE closure (
            above bigint REFERENCES tag {request.param}, below bigint REFERENCES tag {request.param}, depth integer,
            PRIMARY KEY (above, below));
        CREATE INDEX ON closure (below);
        SELECT graphprune.attach_table('tag', owns => '{{closure.above, closure.below}}')""")
    db(f"""INSERT INTO tag (id, name, parent)
        SELECT ascii(name), name, nullif(ascii(substr(name_and_parent, 2)), 0)
        FROM unnest('{{A, BA, CB, DA}}'::text[]) name_and_parent, left(name_and_parent, 1) name;
        INSERT INTO closure
        SELECT ascii(r), ascii(substr(r, 2)), right(r, 1)::integer FROM string_to_table('{WHOLE}', ' ') r
    """)
    tags.enqueue("C D")
    assert [tags.collect("2 hours") for _ in range(3)] == ["A B", "A", ""]
    assert db(CLOSURE) is None
    return tags


def test_a_row_comes_back_as_it_was_and_is_no_longer_saved(graph, db):
    graph.doom("A B")
    graph.note("A", "made by hand")
    before = db.rows(f"SELECT * FROM {graph.table} WHERE note IS NOT NULL")
    graph.collect()
    assert db.rows("SELECT * FROM graphprune.restore(%s, %s)", graph.name, [graph.key("A")]) == [(graph.key("A"), None)]
    assert (db.rows(f"TABLE {graph.table}"), graph.saved()) == (before, "B")


@pytest.mark.parametrize("collect_never_used", [True, False])
def test_a_restored_entity_counts_as_new(graph, db, collect_never_used):
    graph.bury("A")
    graph.set(collect_never_used=collect_never_used)
    db("SELECT t.pass('30 minutes')")
    graph.restore("A")
    assert graph.collect("59 minutes") == "A"
    assert graph.collect("2 minutes") == ("" if collect_never_used else "A")


def test_what_was_queued_about_an_entity_before_its_delete_does_not_take_it_again(tags, db):
    db("".join(tags.adding(name) + tags.using(name) + tags.dropping(name) for name in "ABCDEFGHIJKLMNOP"))
    tags.enqueue("A F P")
    tags.collect()
    assert tags.restore("A F P") == []
    assert tags.collect("2 hours") == "A F P"


def test_since_takes_what_was_deleted_from_then_on(graph, db):
    graph.bury("A"), graph.bury("B C")
    restored = db.rows(
        "SELECT * FROM graphprune.restore(%s, since => now() - interval '1 hour') ORDER BY 1", graph.name
    )
    assert restored == [(graph.key("B"), None), (graph.key("C"), None)]
    assert (graph.entities(), graph.saved()) == ("B C", "A")


def test_keys_that_name_nothing_saved_are_reported_and_the_others_go_on(graph, db):
    graph.bury("A")
    spelled = graph.key("A").replace("-", "") if graph.kind == "schema" else "0" + graph.key("A")
    wrong = [graph.key("Z"), "", "1e999", "9" * 40, "not a key", None]
    answers = dict(db.rows("SELECT * FROM graphprune.restore(%s, %s)", graph.name, [*wrong, spelled]))
    assert answers == dict.fromkeys(wrong, "nothing is saved under this key") | {graph.key("A"): None}


@pytest.mark.parametrize("arguments", ["", ", '{1}', now()"])
def test_it_takes_either_keys_or_a_time(tags, db, arguments):
    with pytest.raises(psycopg.errors.InvalidParameterValue):
        db(f"SELECT graphprune.restore('public.tag'{arguments})")


def test_an_entity_whose_name_was_taken_stays_saved_and_is_reported(graph, db):
    graph.bury("A B C")
    db(graph.adding("X", "B"))
    report = db.json("restore", "--graph", graph.name, "--since", 3600, status=1)
    assert sorted(report["restored"]) == [graph.key("A"), graph.key("C")]
    assert [graph.key("B") in error and "23505" in error for error in report["errors"]] == [True]
    assert graph.saved() == "B"
    db(f"DELETE FROM {graph.table} WHERE id = %s", graph.key("X"))
    assert db.json("restore", "--graph", graph.name, "--key", graph.key("B"))["restored"] == [graph.key("B")]


def test_a_deferred_constraint_fails_one_entity_and_not_the_commit(tags, db):
    db("ALTER TABLE tag DROP CONSTRAINT tag_name_key, ADD UNIQUE (name) DEFERRABLE INITIALLY DEFERRED")
    tags.bury("A B C")
    db(tags.adding("X", "B"))
    assert len(tags.restore("A B C")) == 1 and tags.saved() == "B"


def test_of_two_saved_under_one_name_the_later_comes_back(graph, db):
    graph.bury("A")
    db(graph.adding("X", "A"))
    graph.enqueue("X")
    graph.collect()
    db("SELECT graphprune.restore(%s, since => '-infinity')", graph.name)
    assert db(f"SELECT id::text FROM {graph.table}") == graph.key("X")


@pytest.mark.usefixtures("memory")
def test_the_command_asks_which_graph_when_there_are_several(tags, db):
    tags.bury("A")
    done = db.cli("restore", "--key", tags.key("A"))
    assert done.returncode == 2 and "--graph" in done.stderr and tags.saved() == "A"


def test_it_works_while_the_graph_is_paused(graph):
    graph.bury("A")
    graph.set(paused=True)
    assert graph.restore("A") == [] and graph.entities() == "A"


def test_columns_are_matched_by_name_and_new_ones_take_their_defaults(graph, db):
    db(f"ALTER TABLE {graph.table} ADD uses integer DEFAULT 7, ADD empty text")
    graph.bury("A B")
    db(f"""ALTER TABLE {graph.table} DROP note, ALTER uses TYPE numeric(4, 1), ALTER uses DROP DEFAULT,
        ALTER empty SET DEFAULT 'filled', ADD colour text NOT NULL DEFAULT 'red'""")
    assert graph.restore("A") == []
    db(graph.using("B"))
    assert db.rows(f"SELECT uses::text, empty, colour FROM {graph.table}") == [("7.0", None, "red")] * 2


@pytest.mark.parametrize("change", ["ADD colour text NOT NULL", "ALTER note TYPE varchar(2)"])
def test_a_row_that_no_longer_fits_stays_saved(tags, db, change):
    tags.doom("A")
    tags.note("A", "long")
    tags.collect()
    db("ALTER TABLE tag " + change)
    assert len(tags.restore("A")) == 1 and (tags.entities(), tags.saved()) == ("", "A")


def test_the_hosts_triggers_fire_and_may_refuse(graph, db):
    graph.bury("A B C")
    db(f"""CREATE TABLE log (name text);
        CREATE FUNCTION look() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            INSERT INTO log VALUES (NEW.{graph.label});
            IF NEW.{graph.label} = 'B' THEN RAISE 'not B'; END IF;
            RETURN CASE WHEN NEW.{graph.label} = 'A' THEN NEW END;
        END $$;
        CREATE TRIGGER look BEFORE INSERT ON {graph.table} FOR EACH ROW EXECUTE FUNCTION look()""")
    assert len(graph.restore("A B C")) == 2
    assert (graph.entities(), graph.saved(), db.rows("TABLE log")) == ("A", "B C", [("A",)])


def test_a_leaf_brings_its_ancestors_and_only_the_closure_rows_between_them(tree, db):
    assert tree.restore("C") == []
    assert (tree.entities(), db(CLOSURE)) == ("A B C", "AA0 AB1 AC2 BB0 BC1 CC0")
    assert tree.restore("D") == []
    assert db(CLOSURE) == WHOLE


def test_a_whole_tree_comes_back_and_can_go_and_come_again(tree, db):
    for _ in range(2):
        errors = db.rows("SELECT error FROM graphprune.restore('public.tag', since => '-infinity')")
        assert (errors, db(CLOSURE), tree.saved()) == ([(None,)] * 4, WHOLE, "")
        tree.enqueue("C D")
        assert [tree.collect("2 hours") for _ in range(3)][-1] == ""


def test_a_use_of_a_leaf_rescues_its_ancestors_and_closure_rows(tree, db):
    db(tree.using("C"))
    assert (tree.collect("2 hours"), db(CLOSURE)) == ("A B C", "AA0 AB1 AC2 BB0 BC1 CC0")


def test_a_new_child_rescues_its_parent(tree, db):
    db("INSERT INTO tag (id, name, parent) VALUES (1, 'new', ascii('B'))")
    assert (tree.entities(), db(CLOSURE)) == ("A B new", "AA0 AB1 BB0")


@pytest.mark.parametrize(
    "obstacle", ["DELETE FROM graphprune.deleted WHERE key = '66'", "INSERT INTO tag VALUES (1, 'B')"]
)
def test_an_entity_whose_parent_cannot_come_back_stays_saved(tree, db, obstacle):
    db(obstacle)
    assert len(tree.restore("C D")) == 1
    assert "C" in tree.saved() and db(CLOSURE) == "AA0 AD1 DD0"


@pytest.fixture
def synonyms(tags, db):
    """A and B went in one batch, with a row that both own."""
    db("""CREATE TABLE synonym (one bigint UNIQUE REFERENCES tag, other bigint UNIQUE REFERENCES tag);
        SELECT graphprune.attach_table('tag', owns => '{synonym.one, synonym.other}')""")
    tags.doom("A B")
    db("INSERT INTO synonym VALUES (ascii('A'), ascii('B'))")
    assert tags.collect() == ""
    return tags


@pytest.mark.parametrize("first, second", ["AB", "BA"])
def test_an_owned_row_comes_back_once_all_that_it_points_at_exists(synonyms, db, first, second):
    synonyms.restore(first)
    assert (synonyms.entities(), db.rows("TABLE synonym")) == (first, [])
    synonyms.restore(second)
    assert db.rows("TABLE synonym") == [(65, 66)]


@pytest.mark.parametrize("first, second", ["AB", "BA"])
@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
def test_an_owned_row_is_not_lost_between_two_rescues_at_once(synonyms, db, background, first, second, end):
    one = db.session()
    one("BEGIN;" + synonyms.using(first))
    other = steps.start_writing(db, background, db.session(), synonyms.using(second))
    one(end), other.result(), synonyms.restore(first)
    assert db.rows("TABLE synonym") == [(65, 66)]


def test_an_owned_row_takes_new_defaults_and_follows_its_renamed_table(synonyms, db):
    db("ALTER TABLE synonym ADD weight integer DEFAULT 3; ALTER TABLE synonym RENAME TO alike")
    assert synonyms.restore("A B") == [] and db.rows("TABLE alike") == [(65, 66, 3)]


def test_an_entity_comes_back_without_the_rows_of_a_table_that_was_dropped(synonyms, db):
    db("DROP TABLE synonym")
    assert synonyms.restore("A B") == [] and synonyms.entities() == "A B"


def test_a_parent_in_another_graph_is_restored_first(tags, db):
    db("""CREATE TABLE colour (code text PRIMARY KEY); ALTER TABLE tag ADD colour text REFERENCES colour;
        CREATE INDEX ON tag (colour); SELECT graphprune.attach_table('colour'); INSERT INTO colour VALUES ('red')""")
    tags.doom("A")
    db("UPDATE tag SET colour = 'red'")
    tags.collect()
    db("SELECT t.pass('2 hours'), t.collect(graph => 'public.colour')")
    assert db.rows("TABLE colour") == []
    assert tags.restore("A") == [] and db.rows("TABLE colour") == [("red",)]


def test_a_row_that_points_at_itself_comes_back(tags, db):
    db("ALTER TABLE tag ADD same bigint REFERENCES tag; CREATE INDEX ON tag (same)")
    db("SELECT graphprune.attach_table('tag')")
    tags.doom("A")
    db("UPDATE tag SET same = id")
    assert tags.collect() == "" and tags.restore("A") == []
    assert db("SELECT same FROM tag") == 65


def test_a_trigger_that_would_give_the_row_another_key_is_undone(synonyms, db):
    db("""CREATE FUNCTION number() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := 1; RETURN NEW; END';
        CREATE TRIGGER number BEFORE INSERT ON tag FOR EACH ROW EXECUTE FUNCTION number()""")
    assert synonyms.restore("A") == []
    assert (db.rows("SELECT id, name FROM tag"), synonyms.saved()) == ([(65, "A")], "B")


def test_a_deferred_constraint_on_an_owned_row_fails_one_entity_and_not_the_commit(tags, db):
    db("CREATE TABLE label (tag bigint PRIMARY KEY REFERENCES tag, text text UNIQUE DEFERRABLE INITIALLY DEFERRED)")
    db("SELECT graphprune.attach_table('tag', owns => '{label.tag}')")
    tags.doom("A B C")
    db("INSERT INTO label SELECT id, name FROM tag")
    tags.collect()
    db(tags.adding("X") + "INSERT INTO label VALUES (ascii('X'), 'B')")
    assert len(tags.restore("A B C")) == 1 and tags.saved() == "B"


def test_a_restore_checks_deferred_keys_at_a_cost_that_follows_its_size(tags, db):
    db("""CREATE TABLE kind (id integer PRIMARY KEY); INSERT INTO kind VALUES (1);
        ALTER TABLE tag ADD kind integer DEFAULT 1 REFERENCES kind DEFERRABLE INITIALLY DEFERRED""")
    names = " ".join(f"e{n}" for n in range(100))
    tags.bury(names)
    db("BEGIN")
    reads = "SELECT pg_stat_get_xact_blocks_fetched('kind'::regclass)"
    before = db(reads)
    assert tags.restore(names) == []
    assert db(reads) - before < 10 * 100


@pytest.mark.parametrize(
    "damage",
    [
        "ALTER TABLE tagged DROP CONSTRAINT tagged_tag_id_fkey",
        "DROP TABLE tagged",
        "DROP INDEX tagged_tag_id_idx",
        "ALTER TABLE tagged DISABLE TRIGGER USER",
        "CREATE TABLE suspect (tag_id bigint)",
        "ALTER TABLE tag DROP note",
    ],
)
def test_it_works_while_the_graph_collects_nothing(tags, db, damage):
    tags.set(keep="note IS NOT NULL")
    tags.bury("A")
    db(damage)
    assert tags.restore("A") == [] and tags.entities() == "A"
