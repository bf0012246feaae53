"""yoyo applies graphprune's migrations, and a host's own yoyo can install graphprune."""

import logging

import psycopg
import pytest
import yoyo
from yoyo.backends.core.postgresql import PostgresqlPsycopgBackend

import graphprune
from graphprune.db.database import SQL
from graphprune.db.migrate import VERSION, applied, is_current, script
from tests.installing.releases import TABLES_ONLY, yoyo_apply

THIS_RELEASE = "graphprune_" + VERSION.replace(".", "_")
TAGS = "CREATE TABLE tag (id integer PRIMARY KEY); CREATE TABLE post (tag_id integer PRIMARY KEY REFERENCES tag);"


def test_yoyo_applies_each_migration_of_an_install_once_and_prints_nothing(bare, caplog):
    caplog.set_level(logging.INFO, "yoyo.migrations")
    logging.getLogger("yoyo").addHandler(caplog.handler)
    try:
        assert [bare.json("install")["first"] for _ in range(2)] == [True, False]
    finally:
        logging.getLogger("yoyo").removeHandler(caplog.handler)
    by_yoyo = [line.removeprefix("Applying ") for line in caplog.messages if line.startswith("Applying ")]
    assert sorted(by_yoyo) == sorted(applied(bare.conn)) != []


class Record(PostgresqlPsycopgBackend):
    """yoyo as it is, but for looking in our schema."""

    def list_tables(self, **_):
        return [name for (name,) in self.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'graphprune'")]


def test_yoyo_finds_every_migration_that_the_script_applied(bare):
    bare(script())
    info = bare.conn.info
    url = f"postgresql://{info.user}:{info.password}@/{info.dbname}?host={info.host}&port={info.port}&schema=graphprune"
    migrations = yoyo.read_migrations(str(SQL / "migrations"))
    with Record(yoyo.connections.parse_uri(url), "_yoyo_migrations") as backend:
        assert not yoyo.internalmigrations.needs_upgrading(backend)
        assert list(backend.to_apply(migrations)) == []
        assert len(backend.to_rollback(migrations)) == len(migrations) > 0


@pytest.mark.parametrize("scheme", ["postgresql+psycopg", "postgresql"], ids=["psycopg", "psycopg2"])
def test_a_hosts_yoyo_installs_graphprune_once_and_its_own_migration_attaches_a_table(bare, tmp_path, scheme):
    (tmp_path / "0001_tables.sql").write_text(
        f"-- depends: graphprune_0_4_0\n{TAGS} SELECT graphprune.attach_table('tag');"
    )
    assert yoyo_apply(bare, tmp_path, scheme=scheme)[-2:] == [THIS_RELEASE, "0001_tables"]
    assert yoyo_apply(bare, tmp_path, scheme=scheme) == []
    bare("INSERT INTO tag VALUES (1), (2); INSERT INTO post VALUES (1), (2); DELETE FROM post WHERE tag_id = 1")
    assert graphprune.run(bare.dsn, no_grace=True).prune.orphan_entities_pruned == 1
    assert not bare.json("install")["upgraded"]


def test_a_hosts_yoyo_does_not_record_an_upgrade_that_it_could_not_finish(released, cluster):
    db = released(TABLES_ONLY)
    before = applied(db.conn)
    with cluster.stranger(db) as (role, _):
        db("DROP TRIGGER refuse ON shop.tag; CREATE TABLE shop.pin (blob_id integer PRIMARY KEY REFERENCES shop.blob)")
        db.superuser(f"ALTER TABLE shop.pin OWNER TO {role}; GRANT ALL ON shop.pin TO {cluster.owner}")
        with pytest.raises(psycopg.Error, match="nothing was changed"):
            yoyo_apply(db)
        assert applied(db.conn) == before
    assert yoyo_apply(db)[-1] == THIS_RELEASE and is_current(db.conn)
