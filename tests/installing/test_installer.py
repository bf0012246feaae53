"""The installer's own rules: its record, its order, and what it drops."""

import shutil

import pytest

from graphprune.admin.install import install
from graphprune.db.database import SQL
from graphprune.db.migrate import script

TAGS = "CREATE TABLE tag (id integer PRIMARY KEY); CREATE TABLE post (tag_id integer PRIMARY KEY REFERENCES tag)"
ROUTINES = "SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace = 'graphprune'::regnamespace ORDER BY 1"


def install_by(way, db):
    db.json("install") if way == "command" else db(script())


def test_a_cleanup_runs_after_every_other_migration_and_before_old_routines_go(db, tmp_path):
    sql = shutil.copytree(SQL, tmp_path / "sql")
    db("CREATE TABLE seen (place serial, name text); CREATE FUNCTION graphprune._gone() RETURNS text RETURN 'old'")
    for name in ("9001_a", "9002_b_cleanup", "9003_c", "9004_d_cleanup"):
        (sql / f"migrations/{name}.sql").write_text(
            f"INSERT INTO public.seen (name) VALUES ('{name[5]} ' || graphprune._gone())"
        )
    assert install(db.conn, sql=sql)["upgraded"]
    assert db("SELECT array_agg(name ORDER BY place) FROM seen") == ["a old", "c old", "b old", "d old"]
    assert db("SELECT to_regproc('graphprune._gone')") is None


@pytest.mark.parametrize("way", ["command", "script"])
@pytest.mark.parametrize("revoked", ["ROUTINE ' || made.object_identity || '", "ALL ROUTINES IN SCHEMA graphprune"])
def test_only_old_routines_go_beside_an_event_trigger_that_revokes_in_a_subtransaction(bare, way, revoked):
    bare.superuser(f"""
        CREATE FUNCTION harden() RETURNS event_trigger LANGUAGE plpgsql AS $$
        DECLARE made record;
        BEGIN
            FOR made IN SELECT * FROM pg_event_trigger_ddl_commands() WHERE object_identity ~ '^graphprune._l' LOOP
                BEGIN
                    EXECUTE 'REVOKE ALL ON {revoked} FROM PUBLIC';
                EXCEPTION WHEN OTHERS THEN
                    RAISE WARNING 'could not revoke';
                END;
            END LOOP;
        END $$;
        CREATE EVENT TRIGGER harden ON ddl_command_end WHEN TAG IN ('CREATE FUNCTION') EXECUTE FUNCTION public.harden()
    """)
    bare(TAGS), bare.json("attach", "tag")
    routines = bare.rows(ROUTINES)
    bare("CREATE FUNCTION graphprune._grant(an_overload integer) RETURNS integer RETURN 1")
    bare("CREATE PROCEDURE graphprune._gone() LANGUAGE sql AS ''")
    install_by(way, bare)
    assert bare.rows(ROUTINES) == routines != []


def test_where_citus_is_no_statement_of_an_install_is_sent_on_to_its_workers(bare):
    """Citus's setting is all that the installer knows of it, and any server takes a setting with a dot in its name."""
    bare(TAGS)
    bare.superuser(f"""
        ALTER DATABASE {bare.conn.info.dbname} SET citus.enable_ddl_propagation = on;
        CREATE TABLE seen (setting text); GRANT ALL ON seen TO PUBLIC;
        CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO public.seen VALUES (current_setting('citus.enable_ddl_propagation'));
        END $$;
        CREATE EVENT TRIGGER note ON ddl_command_start EXECUTE FUNCTION note()
    """)
    bare.reconnect()
    for step in (
        lambda: bare.json("attach", "tag"),
        lambda: bare.json("install", "--create", "--schema=g"),
        lambda: bare(script()),
    ):
        step()
        assert bare("WITH gone AS (DELETE FROM seen RETURNING *) SELECT array_agg(DISTINCT setting) FROM gone") == [
            "off"
        ]


def test_install_with_no_graph_to_find_installs_the_routines_and_says_so(bare):
    bare("CREATE TABLE entities (id integer PRIMARY KEY)")
    done = bare.cli("install")
    assert done.returncode == 0 and "found no graph" in done.stdout
    assert bare.json("status", "--check")["banks"] == []
