"""The commands and routines besides `attach` serve an attached table too."""

import psycopg
import pytest

from harness.embedded import free_port
from tests.attaching.posts import INSTALLED, TRIGGERS, drop_post
from tests.graphs import attach
from tests.hosts.support import values
from tests.support import metrics_of, until


@pytest.mark.usefixtures("memory")
def test_status_audit_pause_run_and_rescan_serve_a_table_graph(tags):
    def command(*arguments):
        return tags.json(*arguments, "--graph=public.tag")

    attach(tags)
    drop_post(tags)
    tags("SELECT t.unit('u', 'A'), t.drop('u')")
    status = command("status", "--check")
    assert ([(row["graph"], row["bank"]) for row in status["banks"]], status["due"]) == ([("public.tag", None)], 0)
    assert status["waiting"] >= 2
    audit = command("audit")
    assert (audit["orphan_entities"], audit["stale_cooccurrences"], audit["kept_entities"]) == (3, 0, 0)
    assert command("run")["orphan_entities_pruned"] == 0

    command("pause")
    tags("SELECT t.pass('61 minutes')")
    assert command("run")["orphan_entities_pruned"] == 0
    command("resume")
    assert command("run")["orphan_entities_pruned"] == 2
    command("rescan")
    assert command("run", "--no-grace")["orphan_entities_pruned"] == 1
    assert (values(tags, "tag"), tags("SELECT t.graph()")) == ({"a"}, "A |")
    assert tags.rows("SELECT DISTINCT graph, bank, state FROM graphprune.runs") == [("public.tag", None, "done")]


@pytest.mark.usefixtures("memory")
def test_the_batch_routines_serve_a_table_graph_within_their_size(tags):
    attach(tags)
    tags("DELETE FROM post_tag; SELECT t.pass('2 hours')")
    assert tags("SELECT relink_units_processed FROM graphprune.relink_batch('public.tag')") == 0
    assert tags("SELECT orphan_entities_pruned FROM graphprune.prune_batch('public.tag', batch_size => 2)") <= 2
    tags("SELECT t.collect(size => 2, graph => 'public.tag')")
    assert values(tags, "tag") == {"unused"}
    with pytest.raises(psycopg.Error, match=r"public\.tag"):
        tags("SELECT graphprune.write_document('public.tag', 'b', 'd', '[]')")


def test_a_running_worker_takes_up_a_new_table_graph_and_counts_it(tags):
    port = free_port()
    tags.worker(f"--metrics-port={port}")
    attach(tags)
    drop_post(tags)
    tags("SELECT t.pass('2 hours')")

    expected = {"orphan_entities_pruned_total": 2, "due": 0, "waiting": 0, "problems": 0}
    until(lambda: expected.items() <= metrics_of(port, "public.tag").items())
    assert values(tags, "tag") == {"a", "unused"}


@pytest.mark.parametrize("which", ["--graph=public.tag", "--all"])
def test_uninstall_leaves_the_tables_as_it_found_them(tags, which):
    attach(tags)
    drop_post(tags)
    tags.json("uninstall", which)
    assert (tags(TRIGGERS), tags(INSTALLED)) == (0, which != "--all")
    drop_post(tags, 2)
    assert len(values(tags, "tag")) == 4
