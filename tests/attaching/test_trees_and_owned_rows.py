"""A table may use itself, and may own rows that go and return with their entity."""

import pytest

from tests.attaching.posts import TRANSLATIONS, drop_post, left
from tests.graphs import attach
from tests.hosts.support import collect, values


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    "parents, survivors",
    [
        ("{2, 3, NULL}", "a b c"),
        ("{NULL, 3, NULL}", "a"),
        ("{NULL, 2, 2}", "a"),
        ("{NULL, 3, 2}", "a b c"),
    ],
    ids=["a used child keeps its line", "a dead line goes", "a row does not keep itself", "a ring does"],
)
def test_a_table_may_use_itself(tags, parents, survivors, declared):
    tags(f"ALTER TABLE tag ADD parent integer {'' if declared else 'REFERENCES tag'}; CREATE INDEX ON tag (parent)")
    tags("UPDATE tag SET parent = (%s::integer[])[id]", parents)
    attach(tags, uses=["tag.parent"] if declared else None)
    drop_post(tags)
    collect(tags)
    assert left(tags) == f"{survivors} unused"


@pytest.mark.parametrize("action", ["", "ON DELETE CASCADE", "ON DELETE RESTRICT", "DEFERRABLE INITIALLY DEFERRED"])
def test_owned_rows_keep_nothing_and_go_and_return_with_their_entity(tags, action):
    tags(TRANSLATIONS.format(action))
    attach(tags, owns=["translation.tag_id"])
    drop_post(tags)
    tags("DELETE FROM translation WHERE word = 'quatre'")
    assert (left(tags), values(tags, "translation", "word")) == ("a unused", {"un"})

    tags("INSERT INTO translation VALUES (2, 'dos')")
    assert values(tags, "translation", "word") == {"un", "deux", "zwei", "dos"}


def test_an_owned_row_that_goes_releases_what_it_used(tags):
    tags("""
        CREATE TABLE see_also (source integer UNIQUE REFERENCES tag, target integer UNIQUE REFERENCES tag);
        INSERT INTO see_also VALUES (2, 3)
    """)
    attach(tags, owns=["see_also.source"])
    drop_post(tags)
    collect(tags)
    assert left(tags) == "a unused"
