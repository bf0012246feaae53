"""The plan that `attach` prints, its dry run, and what repeating it changes."""

import pytest

from tests.attaching.posts import INSTALLED, TAGS, TRANSLATIONS, drop_post, left
from tests.graphs import attach
from tests.hosts.support import problems, values
from tests.support import until


def test_the_plan_names_each_reference_and_what_is_unused_and_a_dry_run_leaves_nothing(bare):
    bare(f"{TAGS}; {TRANSLATIONS.format('')}; CREATE TABLE log (tag_id integer, body jsonb)")
    command = ["attach", "tag", "--owns=translation.tag_id", "--ignore=log.tag_id", "--uses=log.body:$.tag"]
    dry = bare.json(*command, "--dry-run")
    assert not bare(INSTALLED)
    real = bare.json(*command)
    for plan in (dry, real):
        assert (plan["graph"], plan["unused"]) == ("public.tag", 1)
        assert sorted((r["table"].removeprefix("public."), r["column"], r["role"]) for r in plan["references"]) == [
            ("log", "body", "use"),
            ("log", "tag_id", "ignored"),
            ("post_tag", "tag_id", "use"),
            ("translation", "tag_id", "owned"),
        ]
    text = bare.cli("attach", "tag").stdout
    assert all(word in text for word in ("post_tag", "translation", "owned", "ignored", "$.tag", "rescan"))
    assert len(values(bare, "tag")) == 4


@pytest.mark.parametrize("attached", [False, True])
def test_a_dry_run_neither_waits_for_writers_nor_changes_a_graph(bare, attached):
    bare(f"{TAGS}; CREATE TABLE draft (body jsonb)")
    if attached:
        bare.json("attach", "tag")
    bare.session()("BEGIN; DELETE FROM post_tag; UPDATE tag SET name = name || '!'; INSERT INTO draft VALUES ('1')")
    plan = bare.json("attach", "tag", "--dry-run", "--uses=draft.body:$", "--keep=id = 4")
    assert len(plan["references"]) == 2
    assert bare(INSTALLED) == attached
    if attached:
        assert len(bare.json("attach", "tag", "--dry-run")["references"]) == 1
        assert bare("SELECT keep FROM graphprune.graphs") is None


def test_a_dry_run_that_is_under_way_holds_up_no_writer_and_no_collector(tags):
    attach(tags)
    tags("CREATE FUNCTION slow() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN PERFORM t.gate(); RETURN false; END'")
    open_gate = tags.close_gate()
    dry = tags.start("attach", "tag", "--dry-run", "--keep=public.slow()")
    until(tags.at_gate)
    tags("SET lock_timeout = '20 s'")
    drop_post(tags)
    assert left(tags) == "a unused"
    open_gate()
    assert dry.popen.wait() == 0, dry.log


def test_attach_lets_writers_pass_while_it_waits_for_a_long_transaction(tags):
    long = tags.session()
    long("BEGIN; INSERT INTO post_tag VALUES (3, 3)")
    attaching = tags.start("attach", "tag")
    until(lambda: tags("SELECT count(*) FROM pg_stat_activity WHERE %s = ANY (pg_blocking_pids(pid))", long.pid))
    tags("INSERT INTO tag VALUES (5, 'e'); INSERT INTO post_tag VALUES (3, 5)")
    assert attaching.popen.poll() is None
    long("COMMIT")
    assert attaching.popen.wait() == 0


def test_repeating_attach_keeps_whatever_is_not_given_again(tags):
    tags(f"{TRANSLATIONS.format('')}; CREATE TABLE log (tag_id integer, a integer[], b integer[])")
    attach(tags, name="labels", owns=["translation.tag_id"], ignore=["log.tag_id"], uses=["log.a"], keep="id = 3")
    tags("UPDATE graphprune.graphs SET grace = '3 hours' WHERE name = 'labels'")
    tags("INSERT INTO log VALUES (2, '{1}', '{4}')")
    drop_post(tags, 1), drop_post(tags, 2)

    assert attach(tags, uses=["log.b"]) == "labels"
    assert left(tags) == "a b c unused"
    assert left(tags) == "a c unused"
    tags.json("attach", "tag", "--keep=")
    assert left(tags, after="1 day") == "a unused"


def test_repeating_attach_can_change_a_role(tags):
    tags("CREATE TABLE log (tag_id integer PRIMARY KEY); INSERT INTO log VALUES (2)")
    attach(tags, ignore=["log.tag_id"])
    attach(tags, uses=["log.tag_id"])
    drop_post(tags)
    assert left(tags) == "a b unused"
    attach(tags, ignore=["log.tag_id"])
    assert tags("SELECT count(*) FROM pg_trigger WHERE tgrelid = 'log'::regclass") == 0
    assert tags("SELECT count(*) FROM graphprune.unused('public.tag') WHERE key = '2' AND kept_by IS NULL") == 1


@pytest.mark.parametrize("repair", [("attach", "tag"), ("install",)])
def test_disabled_triggers_are_reported_and_repaired(bare, repair):
    bare(TAGS)
    bare.json("attach", "tag")
    bare("ALTER TABLE post_tag DISABLE TRIGGER USER")
    assert "post_tag" in bare.json("status", "--check", status=1)["problems"][0]["problem"]
    bare.json(*repair)
    assert [("rescan" in problem) for problem in problems(bare)] == ([True] if repair == ("install",) else [])
    drop_post(bare)
    assert bare.json("run", "--no-grace")["orphan_entities_pruned"] == 2


def test_attaching_again_says_which_unseen_losses_it_accepts(tags):
    attach(tags), tags("TRUNCATE post_tag")
    assert "accepts that some losses went unseen (public.post_tag was truncated)" in tags.cli("attach", "tag").stdout
    assert "accepts" not in tags.cli("attach", "tag").stdout


def test_repeating_attach_accepts_a_loss_that_was_missed(tags):
    attach(tags)
    tags("TRUNCATE post_tag")
    assert any("rescan" in problem for problem in problems(tags))
    attach(tags)
    assert (left(tags), problems(tags)) == ("a b c unused", [])
