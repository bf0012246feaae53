"""The keywords of `graphprune.attach`."""

import re
from datetime import timedelta

import pytest

import graphprune
from tests.support import ROOT


@pytest.fixture
def tags(bare):
    bare("CREATE TABLE tag (id int PRIMARY KEY, file text UNIQUE)")
    bare("CREATE TABLE post (t int PRIMARY KEY REFERENCES tag)")
    graphprune.attach(bare.dsn, "tag", keep="id = 1", outbox="file", daily_limit=5)
    return bare


def settings(db, names):
    return db.rows(f"SELECT {names} FROM graphprune.graphs")[0]


@pytest.mark.parametrize("nothing", [None, ""])
def test_a_rule_an_outbox_and_a_limit_stay_until_they_are_taken_back_in_words(tags, nothing):
    graphprune.attach(tags.dsn, "tag", replace=True)
    assert settings(tags, "keep, outbox, daily_limit") == ("id = 1", "file", 5)
    graphprune.attach(tags.dsn, "tag", daily_limit=0)
    assert settings(tags, "daily_limit") == (0,)
    graphprune.attach(tags.dsn, "tag", keep=nothing, outbox=nothing, daily_limit=nothing)
    assert settings(tags, "keep, outbox, daily_limit") == (None, None, None)


def test_a_duration_is_a_timedelta_a_number_of_seconds_or_text(tags):
    (example,) = re.findall(r"```python\n(graphprune.attach.*?)```", (ROOT / "docs/shipping.md").read_text(), re.S)
    exec(example, {"graphprune": graphprune, "dsn": tags.dsn, "timedelta": timedelta})
    assert settings(tags, "grace, undo_window") == (timedelta(minutes=10), timedelta(days=30))
    graphprune.attach(tags.dsn, "tag", grace=1.5, undo_window=None, collect_never_used=True)
    assert settings(tags, "grace, undo_window") == (timedelta(seconds=1.5), timedelta(days=30))
    assert settings(tags, "collect_never_used") == (True,)
