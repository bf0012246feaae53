"""Taking Hindsight's maintenance over, living beside its other tools, and handing it back."""

import asyncio
import json

import pytest
from alembic import command
from alembic.config import Config
from hindsight_api.admin import cli as admin_cli

from harness.hindsight import Fact, bare_passes, migrate
from tests.hindsight.bank import collect, facts, fill, install, links, rows
from tests.project.test_docs import blocks, shell
from tests.support import Db, until

QUEUES = "SELECT (SELECT count(*) FROM entity_maintenance_queue), (SELECT count(*) FROM graph_maintenance_queue)"


@pytest.mark.parametrize("ours", [False, True])
def test_a_retain_that_reuses_an_orphan_loses_its_posting_only_to_hindsights_pass(host, h, background, ours):
    async def its_pass():
        async with bare_passes(host.url) as passes:
            await passes.prune("b")

    if ours:
        install(host)
    h.retain("b", "old", [Fact("first", ["Ada"])]), h.delete_document("b", "old")
    host("CREATE TRIGGER gate AFTER INSERT ON unit_entities EXECUTE FUNCTION t.at_gate()")
    release = host.close_gate()
    retaining = background(h.retain, "b", "new", [Fact("second", ["Ada"])])
    writer = until(host.at_gate)

    pruning = background(collect, host) if ours else background(asyncio.run, its_pass())
    waiting = "SELECT EXISTS (SELECT FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid)))"
    until(lambda: pruning.done() or host(waiting, writer))
    release(), pruning.result()
    assert len(retaining.result()) == 1
    assert host("SELECT count(*) FROM unit_entities") == int(ours)


def test_install_adopts_its_backlog_and_says_so(host, h):
    fill(h), h.delete_document("b", "d4")
    assert min(host.rows(QUEUES)[0]) > 0
    said = host.cli("install").stdout
    assert "took over Hindsight" in said and "`graphprune worker` must run" in said
    assert host.rows(QUEUES) == [(0, 0)]
    assert collect(host).relink.links_added > 0 and host("SELECT t.garbage()") == 0


def test_its_queues_stay_empty_and_its_mention_counts_still_fall(host, h):
    install(host)
    units = fill(h, 3)
    h.delete_document("b", "d0"), h.delete_memory("b", units[1][0]), h.edit("b", units[2][0], text="edited")
    assert host.rows(QUEUES) == [(0, 0)]
    assert host("SELECT mention_count FROM entities WHERE canonical_name = 'Hub'") == 24 - 8 - 1

    before = rows(host), links(host)
    assert not any(count for count in h.maintain("b").values() if type(count) is int)
    assert (rows(host), links(host)) == before


def test_a_delete_at_a_hub_stays_cheap(host_database, engine):
    pages = []
    for degree in (500, 20_000):
        with host_database() as db, engine(db) as h:
            db("SELECT t.star('e', %s, 'Hub')", degree), install(db)
            h.retain("b", "d", [Fact("a fact", ["Hub", "Own"])]), h.delete_document("b", "d")
            collector = db.session()
            collector("BEGIN; SELECT t.collect()")
            pages.append(
                collector("""
                    SELECT sum(pg_stat_get_xact_blocks_fetched(oid))::int FROM pg_class
                    WHERE relnamespace = 'public'::regnamespace
                """)
            )
            assert collector("SELECT count(*) FROM entities") == degree + 1
    assert pages[1] < 1.5 * pages[0]


def test_uninstall_hands_the_backlog_back(host, h):
    install(host)
    units = fill(h)
    h.delete_document("b", "d4"), h.invalidate("b", units[0][0])
    assert host.json("uninstall")["handed_back"] == ["public"]
    assert host("SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal") == 0

    thinned = sum(map(len, links(host).values()))
    h.maintain("b")
    assert sum(map(len, links(host).values())) > thinned
    assert "b:Doc4" not in rows(host)[0] and "b:Own0x0" in rows(host)[0]
    h.delete_document("b", "d5")
    assert min(host.rows(QUEUES)[0]) > 0


def test_one_command_attaches_every_tenant_and_later_the_new_ones(host, engine):
    def attached():
        return {graph["graph"]: graph["attached"] for graph in host.json("install", "--all")["graphs"]}

    assert attached() == {"public": True}
    migrate(host.url, "tenant_a")
    assert attached() == {"public": False, "tenant_a": True}
    with engine(host, "tenant_a") as h:
        fill(h), h.delete_document("b", "d4")
    result = collect(host)
    assert result.prune.orphan_entities_pruned == 9 and result.relink.links_added > 0
    assert host("SELECT t.garbage('tenant_a')") == 0


def test_its_migrations_run_while_attached_and_install_picks_up_their_new_tables(pg18, engine):
    with pg18.database("template0") as bare, Db(bare.admin_dsn, bare.admin_dsn) as db:
        config = Config()
        config.set_main_option("script_location", "hindsight_api:alembic")
        config.set_main_option("sqlalchemy.url", db.url.replace("postgresql:", "postgresql+psycopg2:"))
        db("CREATE EXTENSION vector")
        command.upgrade(config, "8c6fa6f7230b")  # before it had queues or an archive
        install(db), migrate(db.url)

        problems = db.json("status", "--check", status=1)["problems"]
        assert len(problems) == 3 and all("graphprune install repairs" in problem["hint"] for problem in problems)
        install(db), db.json("status", "--check")
        with engine(db) as h:
            fill(h, 2), h.delete_document("b", "d0")
        assert collect(db).prune.orphan_entities_pruned == 9


def test_backup_and_restore_lose_nothing(host, h, tmp_path):
    install(host)
    units = fill(h, 3)
    h.invalidate("b", units[1][0]), collect(host)
    clean = rows(host)
    h.retain("b", "doomed", facts(9)), h.delete_document("b", "doomed")  # the backup holds its garbage
    h.wait(admin_cli._backup(host.url, tmp_path / "backup.zip"))

    h.delete_document("b", "d0"), h.delete_document("b", "d2")
    h.wait(admin_cli._restore(host.url, tmp_path / "backup.zip"))
    host("SELECT t.pass('1 hour')"), collect(host)
    assert rows(host) == clean and host("TABLE graphprune.problems") is None


def test_a_clone_is_whole_and_is_collected_apart_from_its_source(host, h):
    install(host), fill(h, 3)
    source = rows(host)
    h.wait(h.engine.submit_bank_clone_async("b", "c", h.ctx))
    task = host("SELECT task_payload::text FROM async_operations WHERE operation_type = 'clone_bank'")
    h.wait(h.engine.execute_task(json.loads(task)))
    cloned = rows(host)
    assert len(cloned[0]) == 2 * len(source[0])

    collect(host, no_grace=True)
    assert rows(host) == cloned
    h.delete_document("c", "d0")
    assert collect(host, bank="c").prune.orphan_entities_pruned == 9 and source[0] < rows(host)[0]


def test_a_bank_is_renamed_with_its_backlog_still_queued(host, h):
    install(host), fill(h), h.delete_document("b", "d4")
    host("UPDATE async_operations SET status = 'completed'")  # as its own worker would have
    h.wait(admin_cli._run_rename_bank(host.url, "public", "b", "renamed", dry_run=False))
    result = collect(host)
    assert result.prune.orphan_entities_pruned == 9 and result.relink.links_added > 0
    assert host.rows("SELECT DISTINCT bank_id FROM memory_links") == [("renamed",)]


def test_a_deleted_bank_leaves_nothing_queued_and_spares_the_others(host, h):
    install(host), fill(h, 2, "other")
    other = rows(host)
    fill(h, 3), h.delete_document("b", "d0")
    h.wait(h.engine.delete_bank("b", request_context=h.ctx))
    collect(host, no_grace=True)
    assert rows(host) == other and host("SELECT t.queue()") == ""


def test_the_commands_on_its_page(host, h):
    install_it, work, back_out = blocks("memory/hindsight.md", "sh")
    fill(h, 2), host("DELETE FROM documents WHERE id = 'd0'")
    assert "Doc0" in shell(host, f"set -e; {install_it}")
    host("".join(blocks("memory/hindsight.md", "sql"))), host("SELECT t.pass('1 hour')")
    worker = host.start(*work.split()[1:])
    until(lambda: host("SELECT t.garbage()") == 0)
    worker.kill(), host("SELECT graphprune.rescan('public')")
    assert "could not hand back to Hindsight, which will not collect them: an unfinished rescan" in shell(
        host, back_out
    )
