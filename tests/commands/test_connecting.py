"""DSNs as frameworks spell them, connections that the server closes, and which PostgreSQL a local server is."""

import os
import subprocess
from urllib.parse import quote

import pytest
from psycopg.conninfo import conninfo_to_dict

import graphprune
from graphprune.db.dsn import parameters
from graphprune.db.local_server import find_programs
from tests.graphs import graph_of
from tests.support import ROOT, until


@pytest.mark.parametrize(
    "scheme, query",
    [
        ("postgresql+psycopg", ""),
        ("postgresql+asyncpg", "?ssl=prefer&prepared_statement_cache_size=0"),
        ("postgres", "?conn_max_age=600&currentSchema=public"),
        ("postgis", ""),
        ("psql", ""),
        ("postgresql", "?schema=public"),
        ("postgresql", "?pgbouncer=true&connection_limit=1&connect_timeout=30&pool_timeout=0&schema=public"),
        ("postgres", "?encoding=unicode&pool=5&timeout=5000&prepared_statements=false&advisory_locks=false"),
        ("postgresql", "?reaping_frequency=10&checkout_timeout=5&schema_search_path=a,b&min_messages=warning"),
        ("postgres", "?sslmode=prefer&supa=base-pooler.x"),
        ("postgres", "?pgbouncer=true&workaround=supabase-pooler.vercel"),
    ],
)
def test_a_frameworks_url_connects(db, scheme, query):
    part = {"port": "5432"} | {name: quote(value, safe="") for name, value in conninfo_to_dict(db.dsn).items()}
    url = "{}://{user}:{password}@{host}:{port}/{dbname}{}".format(scheme, query, **part)
    assert graphprune.run(url).queues_drained


def test_only_the_frameworks_own_options_are_dropped():
    given = parameters("postgresql+psycopg2://u:a?schema=b&c@h:1/d?schema=x&options=-c%20a%3Db&sslmode=require")
    wanted = {"password": "a?schema=b&c", "host": "h", "dbname": "d", "options": "-c a=b", "sslmode": "require"}
    assert {name: given[name] for name in wanted} == wanted


def test_rails_names_for_the_user_and_the_database_are_translated():
    given = parameters("postgresql://h?username=app&database=shop")
    assert (given["user"], given["dbname"]) == ("app", "shop")


@pytest.mark.parametrize(
    "query, mode",
    [
        ("ssl=true", "require"),
        ("sslmode=no-verify", "require"),
        ("ssl=verify-ca", "verify-ca"),
        ("sslaccept=strict&sslmode=require", "verify-full"),
        ("sslmode=require&sslaccept=accept_invalid_certs", "require"),
    ],
)
def test_a_demand_for_tls_is_kept(query, mode):
    assert parameters(f"postgresql://h/d?{query}")["sslmode"] == mode


@pytest.mark.parametrize(
    "dsn", ["postgresql://h/d?sslmod=require", "postgresql://h/d?sslidentity=a.p12", "mysql://h/d"]
)
def test_an_unknown_option_or_scheme_is_refused(dsn):
    with pytest.raises(graphprune.Error, match="malformed"):
        parameters(dsn)


def put_first_on_path(monkeypatch, folder, version, programs):
    """Stand-ins that only tell their version, and have no extensions."""
    for name in programs:
        (folder / name).write_text(f"#!/bin/sh\necho '{name} (PostgreSQL) {version}'\n")
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("version, programs", [("14.9", ["initdb", "postgres"]), ("17.2", ["initdb"])])
def test_an_old_server_or_a_client_package_on_path_is_passed_over(monkeypatch, tmp_path, version, programs):
    usual = find_programs()
    put_first_on_path(monkeypatch, tmp_path, version, programs)
    assert find_programs() == usual


def test_setup_checks_the_postgresql_that_the_tests_will_use(monkeypatch, tmp_path):
    put_first_on_path(monkeypatch, tmp_path, "17.2", ["initdb", "postgres", "pg_config"])
    done = subprocess.run([ROOT / "scripts/setup", "test"], capture_output=True, text=True)
    assert done.returncode == 1 and f"the PostgreSQL in {find_programs()}." in done.stderr


def test_a_worker_logs_nothing_when_the_server_closes_its_idle_connection(db):
    tags = graph_of(db, "immediate")
    worker = db.worker()
    close = """
        SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
        WHERE datname = current_database() AND state = 'idle' AND strpos(query, '_graphs_with_work') > 0
    """
    for _ in range(3):
        until(lambda: db(close))
    tags.doom("A")
    until(lambda: tags.entities() == "")
    assert "(stage schedule)" not in worker.log
