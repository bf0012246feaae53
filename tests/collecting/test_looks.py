"""The quicker ways of looking for uses give the answers that the plain way does."""

from tests.graphs import attach, graph_of


def test_integers_that_are_looked_up_together_keep_their_places_whatever_else_is_among_them(db):
    db("""
        CREATE DOMAIN number AS smallint;
        CREATE TABLE tag (id number PRIMARY KEY);
        CREATE TABLE tagged (tag_id number PRIMARY KEY REFERENCES tag);
        INSERT INTO tag VALUES (-3), (2), (7), (10), (300);
        INSERT INTO tagged VALUES (7)
    """)
    attach(db)
    values = ["300", None, "7", "no key", "10", "-3", "99999999999", "5", "02"]
    many_missing = [str(n) for n in range(1000, 2000)]
    unused = "SELECT u.place, u.key FROM graphprune._unused(graphprune._graph_named('public.tag'), %s) u ORDER BY 1"
    for asked in (values, values + many_missing):
        assert db.rows(unused, asked) == [(1, "300"), (5, "10"), (6, "-3"), (9, "2")]
    assert db.rows(unused, [None, "no key"] * 500) == []


def test_a_scanned_use_keeps_its_entity_in_a_partitioned_table_whose_own_size_is_zero(db):
    graph = graph_of(db, "immediate")
    graph("""
        CREATE TABLE draft (year integer, tags bigint[]) PARTITION BY LIST (year);
        CREATE TABLE old_draft PARTITION OF draft DEFAULT
    """)
    attach(db, uses=["draft.tags"])
    graph.add("A B")
    graph("INSERT INTO draft VALUES (2020, ARRAY[{A}::bigint])")
    graph.release("A B")
    assert graph.collect("2 hours") == "A"
