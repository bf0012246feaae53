"""The tables that most of these tests attach."""

import pytest

from tests.attaching.posts import TAGS


@pytest.fixture
def tags(db):
    """Post 1 uses the tags a, b and c, and post 2 uses a. Not attached yet."""
    db(TAGS)
    return db
