"""The client's interface to the SQL."""

import re

from tests.support import ROOT


def test_python_names_no_private_sql_but_the_driver_and_the_record_of_versions():
    def found(pattern, folder, files):
        return {name for path in (ROOT / folder).rglob(files) for name in re.findall(pattern, path.read_text())}

    driver = found(r"FUNCTION graphprune\.(_\w+)", "sql/functions/driver", "*.sql")
    driver |= found(r"FUNCTION graphprune\.(_\w+)", "sql/functions/runs", "steps.sql")
    driver |= found(r"FUNCTION graphprune\.(_\w+)", "sql/functions/install", "steps.sql")
    driver |= found(r"FUNCTION graphprune\.(_create_if_missing)", "sql/memory/builtin", "*.sql")
    # A survey does not call these, but pastes them into its queries.
    driver |= found(r"FUNCTION graphprune\.(_\w+)", "sql/functions/catalog", "names.sql")
    named = found(r"graphprune(?:_private)?\.(_\w+)", "python_client", "*.py")
    # These two are read before the client knows whether the database has its version of the driver.
    assert named - driver == {"_yoyo_migrations", "_release"}
