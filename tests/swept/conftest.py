"""The tables that these tests sweep."""

import pytest

from tests.attaching.posts import TAGS
from tests.swept.sweeping import attach


@pytest.fixture
def tags(db):
    """The tags a, b and c (1 to 3) are used, and `unused` (4) never was. Not attached yet."""
    db(TAGS)
    return db


@pytest.fixture
def swept(tags):
    """The same, swept every 10 minutes with a grace of an hour. No sweep has begun."""
    attach(tags)
    return tags
