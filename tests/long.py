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
        "undo/test_exact_values.py",
        "writers/test_twins.py",
        "writers/test_concurrent_twins.py",
        # Large tables.
        "cost",
        # Real applications.
        "hindsight",
        "hosts",
    ]
]
# Each of these takes ten seconds or more, in a file that is otherwise quick.
_TESTS = {
    "test_a_backlog_is_drained_in_many_turns_and_one_run_a_bank_at_a_time",
    "test_a_killed_workers_bank_is_taken_over_within_30_seconds",
    "test_an_install_outside_the_checkout_runs_the_demo_and_collects_a_table",
    "test_autovacuum_keeps_the_queue_small_under_churn",
    "test_memory_does_not_grow_with_the_backlog",
    "test_other_columns_are_ignored_whatever_they_are_called",
    "test_small_banks_other_graphs_and_the_other_pass_are_served_beside_a_huge_backlog",
    "test_the_whole_debian_graph_is_clean_after_a_tenth_is_deleted",
}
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
        is_listed = item.originalname in _TESTS or any(map(item.path.is_relative_to, _PATHS))
        if is_further_kind or is_listed or _FIXTURES & set(item.fixturenames):
            yield item


def _table_kind(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    kind = parameters.get("kind", parameters.get("any_graph"))
    return kind if kind in _TABLE_KINDS else None
