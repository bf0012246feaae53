"""The settings that `attach` takes, and what a declaration that replaces the last one leaves as it is."""

import json
from datetime import timedelta

import psycopg
import pytest

from tests.attaching.posts import TAGS, TRANSLATIONS, drop_post, left
from tests.graphs import attach

SETTINGS = "SELECT grace, undo_window, collect_never_used, keep, outbox, daily_limit FROM graphprune.graphs"
SETTINGS += " WHERE name = 'public.tag'"
GIVEN = ["--grace", "5m", "--undo-window", "2d", "--collect-never-used"]


def references(db):
    planned = db.json("attach", "tag", "--dry-run")["references"]
    return {(reference["table"], reference["role"], reference["path"]) for reference in planned}


@pytest.mark.parametrize("attached_before", [False, True])
def test_given_settings_show_in_the_plan_and_take_effect(tags, attached_before):
    if attached_before:
        attach(tags)
    before = tags.rows(SETTINGS)
    plan = tags.json("attach", "tag", *GIVEN, "--dry-run")
    assert (plan["grace_seconds"], plan["undo_window_seconds"], plan["collect_never_used"]) == (300, 172_800, True)
    assert tags.rows(SETTINGS) == before

    tags.json("attach", "tag", *GIVEN)
    assert tags.rows(SETTINGS) == [(timedelta(minutes=5), timedelta(days=2), True, None, None, None)]
    assert left(tags, after="4 minutes") == "a b c unused"
    assert left(tags, after="2 minutes") == "a b c"

    tags.json("attach", "tag", "--no-collect-never-used")
    assert tags.rows(SETTINGS) == [(timedelta(minutes=5), timedelta(days=2), False, None, None, None)]


@pytest.mark.parametrize("dry_run", [[], ["--dry-run"]])
@pytest.mark.parametrize("option", ["--grace", "--undo-window"])
def test_a_setting_out_of_range_is_refused_in_a_dry_run_too(tags, option, dry_run):
    done = tags.cli("attach", "tag", option, "40000d", *dry_run)
    assert done.returncode == 1 and f"{option[2:].replace('-', '_')} must be 0 to 100 years" in done.stderr
    assert tags.rows(SETTINGS) == []


@pytest.mark.parametrize("replace", [False, True])
def test_a_setting_that_is_left_out_stays(tags, replace):
    attach(tags, grace="5 minutes", undo_window="2 days", collect_never_used=True, outbox="name")
    tags("UPDATE graphprune.graphs SET keep = 'id = 4', daily_limit = 7 WHERE name = 'public.tag'")
    attach(tags, replace=replace)
    assert tags.rows(SETTINGS) == [(timedelta(minutes=5), timedelta(days=2), True, "id = 4", "name", 7)]
    attach(tags, replace=replace, keep="", outbox="")
    assert tags.rows(SETTINGS) == [(timedelta(minutes=5), timedelta(days=2), True, None, None, 7)]


def test_replace_leaves_a_swept_graph_swept(tags):
    attach(tags, sweep="1 day"), attach(tags, replace=True)
    assert tags("SELECT sweep FROM graphprune.graphs WHERE name = 'public.tag'") == timedelta(days=1)


def test_replace_keeps_a_use_and_an_ignored_column_until_they_are_taken_back_in_words(tags):
    tags("CREATE TABLE pin (tag_id integer PRIMARY KEY); INSERT INTO pin VALUES (2); CREATE TABLE log (tag_id integer)")
    attach(tags, uses=["pin.tag_id"], ignore=["log.tag_id"])
    attach(tags, replace=True)
    drop_post(tags)
    assert left(tags) == "a b unused"
    attach(tags, replace=True, ignore=["pin.tag_id"])
    assert references(tags) == {("post_tag", "use", None), ("pin", "ignored", None), ("log", "ignored", None)}


def test_replace_takes_back_the_sources_and_owned_references_that_it_leaves_out(tags):
    tags(TRANSLATIONS.format(""))
    tags("CREATE TABLE feed (id integer PRIMARY KEY); ALTER TABLE tag ADD feed integer; CREATE INDEX ON tag (feed)")
    attach(tags, owns=["translation.tag_id"], sources=["feed=feed.id"])
    attach(tags, replace=True)
    assert references(tags) == {("post_tag", "use", None), ("translation", "use", None)}


def test_with_replace_a_use_replaces_the_earlier_ones_of_its_own_column_only(tags):
    tags("CREATE TABLE page (body jsonb); CREATE TABLE draft (body jsonb)")
    attach(tags, uses=["page.body:$.a", "page.body:$.b", "draft.body:$.a"])
    attach(tags, replace=True, uses=["page.body:$.b", "page.body:$.c"])
    assert references(tags) == {
        ("post_tag", "use", None),
        ("draft", "use", "$.a"),
        ("page", "use", "$.b"),
        ("page", "use", "$.c"),
    }


def test_a_refusal_repeats_the_settings_in_its_command(bare):
    bare(TAGS + "; CREATE TABLE pin (tag_id integer PRIMARY KEY)")
    done = bare.cli("attach", "tag", "--grace", "5m", "--undo-window", "0", "--no-collect-never-used")
    assert "public.tag --grace 300s --undo-window 0s --no-collect-never-used --uses pin.tag_id\n" in done.stderr


def test_a_refusal_tells_a_program_what_to_declare(tags):
    tags("CREATE TABLE pin (tag_id integer)")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as refusal:
        attach(tags)
    detail = json.loads(refusal.value.diag.message_detail)
    assert detail["declare"] == {"uses": ["pin.tag_id"]}
    assert "CREATE INDEX" in detail["advice"] and "graphprune attach" not in detail["advice"]
