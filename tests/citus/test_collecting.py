"""Sweeping, saving and restoring distributed tables, and local ones beside them."""

import pytest

from tests.attaching.posts import INSTALLED
from tests.attaching.posts import TAGS as LOCAL_TAGS
from tests.citus.cluster import OURS, attach, ids, on_workers, sweep_now
from tests.hosts.support import collect, problems, values
from tests.support import until

RESTORE_ALL = "SELECT array_agg(error) FILTER (WHERE error IS NOT NULL) FROM graphprune.restore('app.tag', since => %s)"


def restore_all(db):
    assert db(RESTORE_ALL, "-infinity") is None
    assert db("SELECT count(*) FROM graphprune.saved_rows") == 0


def test_unused_rows_of_every_tenant_go_after_two_looks_and_can_be_restored(tags):
    assert attach(tags)["unused"] == 16
    collect(tags)
    tags("INSERT INTO post_tag VALUES (5, 2, 1)")
    assert ids(tags) == {1: 8, 2: 8, 3: 8}
    collect(tags)
    assert ids(tags) == {1: 8, 2: 1}
    assert problems(tags) == []

    tags.json("restore", "--key", "(4,3)")
    assert tags.rows("SELECT * FROM tag WHERE id = 3") == [(4, 3, "tag 3")]
    restore_all(tags)
    assert ids(tags) == {1: 8, 2: 8, 3: 8}


def test_the_other_commands_read_distributed_tables(swept):
    assert swept("SELECT orphan_entities FROM graphprune.audit('app.tag')") == 16
    assert swept.rows("SELECT key, row ->> 'name' FROM graphprune.unused('app.tag', at_most => 2)") == [
        ("(1,2)", "tag 2"),
        ("(1,3)", "tag 3"),
    ]
    assert swept("SELECT graphprune.enqueue('app.tag', keys => %s)", ["(1,2)", "(2, 2)", "(2,1)", "(9,9)", "x"]) == 3
    swept("CALL graphprune.drain()")
    states = [swept("SELECT state FROM graphprune.why('app.tag', %s)", key) for key in ["(1,1)", "(1,2)", "(1,3)", "x"]]
    assert states == ["used", "deleted", "waiting", "unknown"]
    swept("INSERT INTO tag VALUES (1, 4)")
    swept.json("rescan")
    assert swept("SELECT state FROM graphprune.why('app.tag', '(1,4)')") == "waiting"
    swept.json("status", "--check")


@pytest.mark.parametrize(
    ("key", "tenants"),
    [
        ("tenant, id", """unnest(ARRAY['', 'a "b", c', 'it''s', 'NULL', '%s\\'])"""),
        ("id, tenant", "(SELECT md5(i::text)::uuid FROM generate_series(1, 5) i)"),
        ("tenant, id", "unnest('{a, b, c, d, e}'::varchar[])"),
    ],
    ids=["text", "uuid, last in the key", "varchar"],
)
def test_tenants_of_any_type_are_swept_across_pages(db, key, tenants):
    db(f"""CREATE TABLE tag AS SELECT * FROM {tenants} t (tenant), generate_series(1, 5) id;
        ALTER TABLE tag ADD PRIMARY KEY ({key}); CREATE TABLE post_tag AS SELECT * FROM tag WHERE id = 4;
        CREATE INDEX ON post_tag ({key})""")
    db("SELECT create_distributed_table('tag', 'tenant'), create_distributed_table('post_tag', 'tenant')")
    db(f"ALTER TABLE post_tag ADD FOREIGN KEY ({key}) REFERENCES tag ON DELETE CASCADE")
    attach(db)
    db("CALL graphprune.drain(batch_size => 1, no_grace => true)")
    assert ids(db) == {4: 5}
    restore_all(db)
    assert ids(db) == dict.fromkeys(range(1, 6), 5)


def test_a_table_that_is_distributed_by_its_key_is_swept(db):
    db("""CREATE TABLE tag (id integer PRIMARY KEY); CREATE TABLE post_tag (tag_id integer PRIMARY KEY REFERENCES tag);
        SELECT create_distributed_table('tag', 'id'), create_distributed_table('post_tag', 'tag_id');
        INSERT INTO tag SELECT generate_series(1, 200); INSERT INTO post_tag VALUES (7)""")
    attach(db)
    sweep_now(db)
    assert ids(db) == {7: 1}


def test_attach_says_that_it_cannot_sample(db):
    db("""CREATE TABLE tag (id uuid PRIMARY KEY); CREATE TABLE post_tag (tag_id uuid PRIMARY KEY REFERENCES tag);
        SELECT create_distributed_table('tag', 'id'), create_distributed_table('post_tag', 'tag_id');
        CREATE TABLE diary AS SELECT gen_random_uuid()::text AS line""")
    done = db.cli("attach", "app.tag", "--sweep=1d")
    assert done.returncode == 0, done.stderr
    assert "Citus distributes them or the attached table: app.diary" in " ".join((done.stdout + done.stderr).split())


def test_a_partitioned_use_keeps_its_rows(tags):
    tags("""CREATE TABLE visit (tenant integer, tag_id bigint, day integer, PRIMARY KEY (tenant, tag_id, day),
            FOREIGN KEY (tenant, tag_id) REFERENCES tag ON DELETE CASCADE) PARTITION BY RANGE (day);
        CREATE TABLE visit_1 PARTITION OF visit FOR VALUES FROM (0) TO (10);
        SELECT create_distributed_table('visit', 'tenant')""")
    tags("INSERT INTO visit VALUES (2, 2, 1)")
    attach(tags)
    sweep_now(tags)
    assert ids(tags) == {1: 8, 2: 1}


def test_a_keep_rule_may_read_the_tenants_other_tables(tags):
    tags("CREATE TABLE favourite (tenant integer, word text); SELECT create_distributed_table('favourite', 'tenant')")
    tags("INSERT INTO favourite VALUES (3, 'tag 3')")
    rule = "id = 2 OR EXISTS (SELECT FROM favourite f WHERE f.tenant = tag.tenant AND f.word = tag.name)"
    assert attach(tags, "--keep", rule)["kept"] == 9
    sweep_now(tags)
    assert ids(tags) == {1: 8, 2: 8, 3: 1}


def test_owned_rows_and_their_own_go_and_come_back(tags):
    tags("""CREATE TABLE label (tenant integer, id integer, tag_id bigint, PRIMARY KEY (tenant, id),
            FOREIGN KEY (tenant, tag_id) REFERENCES tag ON DELETE CASCADE);
        CREATE TABLE vote (tenant integer, id integer, label_id integer,
            FOREIGN KEY (tenant, label_id) REFERENCES label);
        CREATE INDEX ON label (tenant, tag_id); CREATE INDEX ON vote (tenant, label_id);
        SELECT create_distributed_table('label', 'tenant'), create_distributed_table('vote', 'tenant');
        INSERT INTO label SELECT tenant, 10 * id, id FROM tag;
        INSERT INTO vote SELECT tenant, 10 * id, id FROM label""")
    attach(tags, "--owns", "app.label.tag_id", "--owns", "app.vote.label_id")
    sweep_now(tags)
    assert (ids(tags), ids(tags, "label"), ids(tags, "vote")) == ({1: 8}, {10: 8}, {100: 8})
    restore_all(tags)
    assert ids(tags, "vote") == {100: 8, 200: 8, 300: 8}


def test_a_leaf_comes_back_with_its_parent_and_beside_a_reference_table(tags):
    tags("CREATE TABLE customer (number integer PRIMARY KEY); SELECT create_reference_table('customer')")
    tags("INSERT INTO customer SELECT generate_series(1, 8)")
    tags("ALTER TABLE tag ADD FOREIGN KEY (tenant) REFERENCES customer")
    tags("ALTER TABLE tag ADD parent bigint")
    tags("ALTER TABLE tag ADD FOREIGN KEY (tenant, parent) REFERENCES tag")
    tags("CREATE INDEX ON tag (tenant, parent)")
    tags("UPDATE tag SET parent = 2 WHERE id > 1")
    attach(tags)
    sweep_now(tags)
    assert ids(tags) == {1: 8, 2: 8}
    sweep_now(tags)
    assert ids(tags) == {1: 8}

    tags("DELETE FROM post_tag WHERE tenant = 6; DELETE FROM tag WHERE tenant = 6")
    tags("DELETE FROM customer WHERE number = 6")
    errors = dict(tags.rows("SELECT * FROM graphprune.restore('app.tag', ARRAY['(5,3)', '(6,3)'])"))
    assert errors["(5,3)"] is None
    assert "which is gone" in errors["(6,3)"]
    assert ids(tags) == {1: 7, 2: 1, 3: 1}


def test_values_are_saved_exactly_whatever_the_workers_settings(tags):
    tags("""ALTER TABLE tag ADD day date DEFAULT '2026-02-01', ADD score float8 DEFAULT 0.30000000000000004,
        ADD doc jsonb DEFAULT 'null', ADD bytes bytea DEFAULT 'a', ADD span interval DEFAULT '-1 day +2 hours'""")
    tags("ALTER TABLE tag ADD twice bigint GENERATED ALWAYS AS (2 * id) STORED")
    before = tags.rows("SELECT * FROM tag ORDER BY 1, 2")
    attach(tags)
    role = tags.conn.info.user
    try:
        # Citus sends these on to the workers.
        tags.superuser(f"ALTER ROLE {role} SET datestyle = 'SQL, DMY'")
        tags.superuser(f"ALTER ROLE {role} SET extra_float_digits = -5")
        sweep_now(tags)
    finally:
        tags.superuser(f"ALTER ROLE {role} RESET datestyle")
        tags.superuser(f"ALTER ROLE {role} RESET extra_float_digits")
    assert ids(tags) == {1: 8}
    restore_all(tags)
    assert tags.rows("SELECT * FROM tag ORDER BY 1, 2") == before


def test_a_restore_leaves_the_coordinators_sequence_out_of_a_workers_range(db):
    db("""CREATE TABLE tag (tenant integer, id bigserial, PRIMARY KEY (tenant, id));
        CREATE TABLE post_tag (LIKE tag INCLUDING INDEXES, FOREIGN KEY (tenant, id) REFERENCES tag);
        SELECT create_distributed_table('tag', 'tenant'), create_distributed_table('post_tag', 'tenant')""")
    on_workers(db, "INSERT INTO app.tag (tenant) VALUES (1)")
    attach(db)
    sweep_now(db)
    restore_all(db)
    assert db("INSERT INTO tag (tenant) VALUES (1) RETURNING id") == 1


def test_a_row_that_a_writer_holds_is_skipped_and_the_rest_of_its_tenant_goes(swept):
    writer = swept.session()
    writer("BEGIN")
    writer("INSERT INTO post_tag VALUES (1, 2, 7)")
    swept("CALL graphprune.drain(no_grace => true)")
    assert ids(swept) == {1: 8, 2: 1}
    writer("COMMIT")
    collect(swept)
    assert (ids(swept), swept("SELECT count(*) FROM post_tag")) == ({1: 8, 2: 1}, 9)


def test_a_truncate_starts_the_grace_again(swept):
    collect(swept)
    swept("TRUNCATE post_tag")
    collect(swept)
    assert ids(swept) == {1: 8, 2: 8, 3: 8}
    collect(swept)
    assert ids(swept) == {1: 8}


def test_a_graph_goes_on_after_its_tables_are_distributed(db):
    db(LOCAL_TAGS.replace("name text UNIQUE", "name text"))
    attach(db)
    collect(db)
    db("SELECT create_distributed_table('tag', 'id'), create_distributed_table('post_tag', 'tag_id')")
    sweep_now(db)
    assert (values(db, "tag"), problems(db)) == ({"a", "b", "c"}, [])


def test_two_workers_collect_many_tenants(swept):
    swept("UPDATE graphprune.graphs SET grace = '0'")
    swept("INSERT INTO tag SELECT tenant, id FROM generate_series(1, 100) tenant, generate_series(4, 30) id")
    swept.worker(), swept.worker()
    until(lambda: ids(swept) == {1: 8}, seconds=120)
    assert swept("SELECT count(*) FROM graphprune.deleted") == 16 + 2700


def test_local_tables_are_collected_and_rescued_as_anywhere(tags):
    tags(LOCAL_TAGS.replace("post_tag", "post_word").replace(" tag", " word").replace("word_id", "tag_id"))
    tags.json("attach", "app.word", "--ignore", "app.post_tag.tag_id")
    tags("DELETE FROM post_word WHERE post = 1")
    collect(tags)
    assert values(tags, "word") == {"a", "unused"}
    tags("INSERT INTO post_word VALUES (3, 2)")
    assert (values(tags, "word"), problems(tags)) == ({"a", "b", "unused"}, [])

    for rights in ("monitor", "writer", "outbox"):
        tags("SELECT graphprune.grant_rights('pg_monitor', %s)", rights)
    tags.json("install")
    assert set(on_workers(tags, OURS)) == {"0"}


def test_uninstalling_leaves_the_tables_and_nothing_else(swept):
    sweep_now(swept)
    swept("DROP SCHEMA t CASCADE")
    assert swept.json("uninstall", "--all")["saved_erased"] == 16
    assert not swept(INSTALLED)
    assert set(on_workers(swept, OURS)) == {"0"}
    swept("INSERT INTO tag VALUES (1, 2)")
    assert ids(swept) == {1: 8, 2: 1}
