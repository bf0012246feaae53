"""What the commands say to people, and how people may write durations."""

import re
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from graphprune.cli import app
from graphprune.cli.options import duration
from harness.embedded import free_port
from tests.support import cli, scrape, until

MEMORY_WORDS = re.compile(
    r"(?<![a-z])(bank|unit|pair|posting|hindsight|cooccurrence|(re)?link|retain|agent memory|schema graph\b)", re.I
)
COMMANDS = typer.main.get_command(app).commands
TAGS = """
    CREATE TABLE tag (id int PRIMARY KEY); CREATE TABLE post (tag_id int PRIMARY KEY REFERENCES tag);
    INSERT INTO tag VALUES (1), (2), (3), (4); INSERT INTO post VALUES (1), (2), (3)
"""


def test_someone_who_collects_tags_meets_no_word_of_agent_memory(bare):
    def said(command, status=0):
        done = bare.cli(*command.split())
        assert done.returncode == status, done.stderr
        assert not MEMORY_WORDS.search(done.stdout + done.stderr), done.stdout + done.stderr
        return done.stdout

    bare(TAGS)
    for command in ("audit", "run", "worker", "status", "deleted", "restore --key=1", "uninstall", "attach nothing"):
        said(command, status=1)
    said("attach tag --dry-run"), said("attach tag"), bare("DELETE FROM post WHERE tag_id = 1")
    assert "2 orphans, and 0 kept" in said("audit --list")
    assert "1 candidate waits" in said("run")
    assert "pruned 1 orphan (1 saved)" in said("run --no-grace")
    assert "pruned 1 orphan (1 saved)" in said("status")
    assert "lost_use" in said("deleted")
    assert "Restored 1 entity" in said("restore --since=1h")
    said("restore --key=9", status=1), said("run --graph=nothing", status=1), said("install")

    bare("UPDATE graphprune.graphs SET grace = '0'; DELETE FROM post WHERE tag_id = 2")
    worker = bare.worker(f"--metrics-port={(port := free_port())}")
    until(lambda: "orphan_entities_pruned=1" in worker.log)
    until(lambda: 'graphprune_orphan_entities_pruned_total{graph="public.tag"} 1.0' in scrape(port))
    metrics = scrape(port)
    worker.kill()
    assert not MEMORY_WORDS.search(worker.log + metrics), worker.log + metrics

    said("uninstall --graph=public.tag"), said("status"), said("audit"), said("run", status=1), said("uninstall")


@pytest.mark.parametrize("name", ["", *sorted(set(COMMANDS) - {"retain"})])
def test_the_only_sign_of_agent_memory_in_any_help_is_the_option_that_installs_it(name):
    shown = cli(*name.split(), "--help").stdout
    if name in ("install", "sql"):
        shown = re.sub(r"--memory .*", "", shown)
    assert "Usage:" in shown and not MEMORY_WORDS.search(shown), shown


def test_retain_is_hidden_but_has_its_help():
    assert "--bank" in cli("retain", "--help").stdout


def waiting_for(text):
    program = typer.Typer()

    @program.command()
    def wait(time: Annotated[float, duration("How long.", most=1e6)] = 0):
        print(time)

    return CliRunner().invoke(program, [f"--time={text}"])


@pytest.mark.parametrize(
    "text, seconds", [("90", 90), ("0.5", 0.5), ("90s", 90), ("10m", 600), ("1.5h", 5400), ("7d", 604_800), ("0", 0)]
)
def test_a_duration_may_have_a_unit(text, seconds):
    assert float(waiting_for(text).output) == seconds


@pytest.mark.parametrize("text", ["", "m", "5ms", "5M", "1h30m", "-1m", "inf", "nan", "12d"])
def test_any_other_duration_is_wrong_usage(text):
    assert waiting_for(text).exit_code == 2


def test_every_option_that_takes_a_time_takes_a_duration():
    options = [option for command in COMMANDS.values() for option in command.params]
    timed = [option for option in options if re.search("timeout|budget|poll|since", option.name)]
    assert {option.metavar for option in timed} == {"DURATION"}


@pytest.mark.parametrize("table", ["tag", '"Odd.one"."Tag"'])
def test_every_command_takes_the_name_that_attach_took(db, table):
    db('CREATE SCHEMA "Odd.one";' + TAGS.replace(" tag ", f" {table} ").replace(" tag)", f" {table})"))
    db.json("attach", table, "--name=labels", "--grace=0"), db("DELETE FROM post WHERE tag_id = 1")
    worker = db.worker("--graph", table)
    until(lambda: "graph 'labels': " in worker.log)
    worker.kill()
    for command in ("status", "audit", "install", "why 1", "deleted", "restore --key=1", "pause", "resume", "rescan"):
        db.json(*command.split(), "--graph", table)
    db.json("run", "--graph", table)
    for wrong in ("post", "a.b.c", '"', ""):
        assert "no graph is attached" in db.json("run", "--graph", wrong, status=1)["errors"][0]
    assert db.json("uninstall", "--graph", table)["detached"] == ["labels"]


def test_audit_says_that_it_needs_attached_tables_and_what_to_run_without_them(bare):
    assert "attached tables" in cli("audit", "--help").stdout
    assert "graphprune survey" in bare.json("audit", status=1)["errors"][0]


@pytest.mark.parametrize("name", ["attach", "why"])
def test_a_missing_argument_is_wrong_usage(name, tmp_path):
    assert cli(name, "--dsn", f"host={tmp_path}").returncode == 2
