"""Which tests are long. `make test-long` runs those, and `make test` runs all the others."""

from pathlib import Path

from tests.graphs import KINDS, MORE_KINDS

_PATHS = [
    Path(__file__).parent / path
    for path in [
        # Random and exhaustive runs.
        "models",
        "survival/test_random_migrations.py",
        "survival/test_restores.py",
        "writers/test_twins.py",
        "writers/test_concurrent_twins.py",
        # Large tables.
        "cost",
        # Real applications.
        "hindsight",
        "hosts",
    ]
]
# These start a second PostgreSQL, or load the dump of an earlier release.
_FIXTURES = {"pg18", "released"}
_TABLE_KINDS = [kind for kind in KINDS | MORE_KINDS if kind != "schema"]


def long_tests(items):
    """A test that runs on several kinds of table graph is quick on the first of them, and long on the rest."""
    assert all(path.exists() for path in _PATHS), "tests/long.py names a file that is gone"
    quick_kinds = {}
    for item in items:
        kind = _table_kind(item)
        is_further_kind = kind and quick_kinds.setdefault(item.function, kind) != kind
        if is_further_kind or _FIXTURES & set(item.fixturenames) or any(map(item.path.is_relative_to, _PATHS)):
            yield item


def _table_kind(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    kind = parameters.get("kind", parameters.get("any_graph"))
    return kind if kind in _TABLE_KINDS else None
