"""A row comes back as it was, or not at all, whatever the host has done to its table meanwhile."""

import psycopg
import pytest

from tests.graphs import attach, graph_of
from tests.undo.hosts import collect_now, own_labels, restore, saved_tables


def test_values_follow_columns_that_were_renamed_or_swapped(tags, db, bring_back):
    own_labels(db)
    db("INSERT INTO tag VALUES (65, 'A', 'mine'); INSERT INTO label VALUES (65, 'en', 'one')")
    collect_now(db, "tag", 65)
    db("""ALTER TABLE tag RENAME note TO remark; ALTER TABLE tag RENAME id TO number;
        ALTER TABLE label RENAME word TO spare; ALTER TABLE label RENAME language TO word;
        ALTER TABLE label RENAME spare TO language; ALTER TABLE label RENAME tag TO owner""")
    assert bring_back(65)
    assert db.rows("SELECT number, remark, word, language FROM tag, label") == [(65, "mine", "en", "one")]


def test_the_value_of_a_dropped_column_goes_with_it(tags, db, bring_back):
    own_labels(db)
    db("INSERT INTO tag VALUES (65, 'A', 'mine'); INSERT INTO label VALUES (65, 'en', 'one')")
    collect_now(db, "tag", 65)
    db("ALTER TABLE tag DROP note; ALTER TABLE tag ADD other text DEFAULT 'new'; ALTER TABLE label DROP word")
    assert bring_back(65) and db.rows("SELECT * FROM tag, label") == [(65, "A", "new", 65, "en")]


def test_a_column_that_replaces_another_under_its_name_gets_the_value(tags, db):
    db("INSERT INTO tag VALUES (65, 'A', '7')")
    collect_now(db, "tag", 65)
    db("ALTER TABLE tag ADD better integer; ALTER TABLE tag DROP note; ALTER TABLE tag RENAME better TO note")
    assert tags.restore("A") == [] and db("SELECT note FROM tag") == 7


@pytest.mark.parametrize("keeps_unique", [True, False])
def test_a_row_comes_back_as_it_was_after_the_primary_key_has_moved(db, keeps_unique):
    db("""CREATE TABLE thing (a int PRIMARY KEY, b int NOT NULL); INSERT INTO thing VALUES (1, 500);
        CREATE TABLE holder (thing int PRIMARY KEY)""")
    attach(db, "thing", uses=["holder.thing"])
    collect_now(db, "thing", 1)
    db("ALTER TABLE thing DROP CONSTRAINT thing_pkey, ADD PRIMARY KEY (b)" + ", ADD UNIQUE (a)" * keeps_unique)
    db("INSERT INTO holder VALUES (1)")
    assert (db.rows("TABLE thing"), saved_tables(db)) == ([(1, 500)], "")


@pytest.fixture(params=["serial", "integer GENERATED ALWAYS AS IDENTITY"])
def numbered(db, request):
    """Tags and their labels take their ids from sequences."""
    db(f"""CREATE TABLE tag (id {request.param} PRIMARY KEY);
        CREATE TABLE tagged (item text, tag_id integer UNIQUE REFERENCES tag);
        CREATE TABLE label (id {request.param} PRIMARY KEY, tag integer UNIQUE REFERENCES tag)""")
    attach(db, owns=["label.tag"])
    return (
        "WITH new AS (INSERT INTO tag DEFAULT VALUES RETURNING id) INSERT INTO label (tag) TABLE new RETURNING id, tag"
    )


@pytest.mark.parametrize("last", [2, 50_000])
def test_an_insert_works_after_the_return_of_a_row_that_setval_did_not_see(numbered, db, bring_back, last):
    db(numbered)
    db("SELECT setval('tag_id_seq', %s), setval('label_id_seq', %s)", last - 1, last - 1)
    db(numbered)
    collect_now(db, "tag", last)
    db("SELECT setval('tag_id_seq', max(id)), setval('label_id_seq', max(id)) FROM tag")
    assert bring_back(last) and db.rows(numbered) == [(last + 1, last + 1)]


def test_a_sequence_is_not_moved_among_rows_that_the_host_numbered_by_itself(numbered, db):
    db("INSERT INTO tag OVERRIDING SYSTEM VALUE VALUES (1000), (1001)")
    collect_now(db, "tag", 1000)
    assert restore(db, "tag", 1000) is None and db.rows(numbered) == [(1, 1)]


def test_a_sequence_that_a_default_computes_with_is_not_moved(db):
    db("""CREATE SEQUENCE numbers; CREATE TABLE tag (id bigint PRIMARY KEY DEFAULT 1000 * nextval('numbers'));
        CREATE TABLE tagged (tag_id bigint UNIQUE REFERENCES tag); INSERT INTO tag DEFAULT VALUES""")
    attach(db)
    collect_now(db, "tag", 1000)
    assert restore(db, "tag", 1000) is None and db("SELECT nextval('numbers')") == 2


def test_a_row_comes_back_with_a_key_that_is_not_enforced_or_has_a_period(pg18):
    with pg18.database() as db:
        tags = graph_of(db, "immediate")
        db("""CREATE TABLE colour (id integer PRIMARY KEY);
            CREATE TABLE season (id int4range, during daterange, PRIMARY KEY (id, during WITHOUT OVERLAPS));
            INSERT INTO season VALUES ('[1,1]', '[2026-01-01,2026-02-01)'), ('[1,1]', '[2026-02-01,2026-03-01)');
            ALTER TABLE tag ADD colour integer DEFAULT 7 REFERENCES colour NOT ENFORCED,
                ADD season int4range DEFAULT '[1,1]', ADD during daterange DEFAULT '[2026-01-15,2026-02-15)',
                ADD FOREIGN KEY (season, PERIOD during) REFERENCES season,
                ADD shout text GENERATED ALWAYS AS (name || '!') VIRTUAL;
            CREATE TABLE paint (tag bigint UNIQUE REFERENCES tag, colour integer REFERENCES colour NOT ENFORCED)""")
        attach(db, owns=["paint.tag"])
        db(tags.adding("A B") + "INSERT INTO paint SELECT id, 7 FROM tag")
        query = "SELECT * FROM tag JOIN paint ON tag = id ORDER BY id"
        before = db.rows(query)
        collect_now(db, "tag", 65, 66)
        assert tags.saved() == "A B" and tags.restore("A") == []
        tags.use("B")
        assert db.rows(query) == before


@pytest.mark.parametrize("table", ["tag", "label"])
@pytest.mark.parametrize("type", ["lo", "oid", "oid[]"])
def test_a_row_that_may_name_a_large_object_is_not_deleted(tags, db, table, type):
    own_labels(db)
    tags.doom("A")
    db(f"CREATE EXTENSION lo; ALTER TABLE {table} ADD picture {type}")
    if type == "lo":
        db(f"CREATE TRIGGER unlink BEFORE DELETE ON {table} FOR EACH ROW EXECUTE FUNCTION lo_manage(picture)")
    with pytest.raises(psycopg.Error, match=r"large object|extension lo"):
        attach(db)
    assert tags.is_stopped() and tags.entities() == "A"
