"""Which unused rows of an attached table go, and when their grace ends."""

import pytest

from tests.attaching.posts import drop_post, left
from tests.graphs import attach
from tests.hosts.support import collect


def test_a_row_that_never_lost_a_use_stays_until_an_operator_asks(tags):
    attach(tags)
    tags("INSERT INTO tag VALUES (5, 'new'), (6, 'newer'); UPDATE tag SET id = 7 WHERE id = 6")
    assert left(tags, after="1 year") == "a b c new newer unused"
    assert tags("SELECT graphprune.enqueue('public.tag', keys => '{1, 5, 99}')") == 2
    assert left(tags, after="0") == "a b c newer unused"
    tags("SELECT graphprune.rescan('public.tag')")
    assert left(tags, after="59 minutes") == "a b c newer unused"
    assert left(tags, after="2 minutes") == "a b c"


def test_new_rows_are_watched_once_that_is_asked_for(tags):
    attach(tags)
    tags("UPDATE graphprune.graphs SET collect_never_used = true WHERE name = 'public.tag'")
    tags("INSERT INTO tag VALUES (5, 'new')")
    assert "new" in left(tags, after="59 minutes")
    assert "new" not in left(tags, after="2 minutes")


@pytest.mark.parametrize(
    "use_again", ["INSERT INTO post_tag VALUES (1, 2)", "UPDATE post_tag SET post = 1, tag_id = 2"]
)
def test_the_grace_runs_from_the_latest_loss(tags, use_again):
    attach(tags)
    drop_post(tags)
    assert left(tags, after="40 minutes") == "a b c unused"
    tags(use_again)
    drop_post(tags)
    assert left(tags, after="40 minutes") == "a b unused"
    assert "b" not in left(tags, after="21 minutes")


def test_the_grace_runs_from_the_loss_of_the_last_of_several_uses(tags):
    attach(tags)
    drop_post(tags, 1)
    collect(tags, after="40 minutes")
    drop_post(tags, 2)
    assert left(tags, after="40 minutes") == "a unused"
    assert left(tags, after="21 minutes") == "unused"
