"""Real Alembic, with the revisions that docs/shipping.md gives."""

import re

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from graphprune.db.migrate import script
from tests.hosts.support import values
from tests.support import ROOT

RECIPES = re.findall(r"```python\n(def upgrade.*?)```", (ROOT / "docs/shipping.md").read_text(), re.S)

MODELS = sa.MetaData()
sa.Table("tag", MODELS, sa.Column("id", sa.Integer, primary_key=True), sa.Column("name", sa.Text))
sa.Table("post", MODELS, sa.Column("tag_id", sa.ForeignKey("tag.id"), primary_key=True))

ENV = """
from alembic import context

with context.config.attributes["engine"].connect() as connection:
    context.configure(connection=connection, target_metadata=context.config.attributes["models"])
    with context.begin_transaction():
        context.run_migrations()
"""
TABLES = """
def upgrade():
    op.execute("CREATE TABLE tag (id integer PRIMARY KEY, name text)")
    op.execute("CREATE TABLE post (tag_id integer PRIMARY KEY REFERENCES tag)")
"""


def alembic_for(db, folder, *upgrades):
    """The configuration of a project with these revisions."""
    (folder / "versions").mkdir(exist_ok=True)
    (folder / "env.py").write_text(ENV)
    (folder / "versions/graphprune.sql").write_text(script())
    for number, upgrade in enumerate(upgrades):
        (folder / f"versions/r{number}.py").write_text(
            "from pathlib import Path\nfrom alembic import op\nimport graphprune\n"
            f"revision, down_revision = 'r{number}', {f'r{number - 1}' if number else None!r}\n{upgrade}"
        )
    engine = sa.create_engine("postgresql+psycopg://", creator=lambda: connect(db), poolclass=sa.NullPool)
    config = Config(attributes={"engine": engine, "models": MODELS})
    config.set_main_option("script_location", str(folder))
    return config


def connect(db):
    conn = db.session().conn
    conn.autocommit = False
    return conn


@pytest.mark.parametrize("recipe", [0, 1], ids=["python", "script"])
def test_revisions_take_a_database_and_its_test_database_to_a_collected_tag_with_no_drift(cluster, tmp_path, recipe):
    for _ in ("database", "test database"):
        with cluster.database("template0") as db:
            config = alembic_for(db, tmp_path, TABLES, RECIPES[recipe])
            command.upgrade(config, "head")
            db("INSERT INTO tag VALUES (1, 'dropped'), (2, 'used'); INSERT INTO post VALUES (1), (2)")
            db("DELETE FROM post WHERE tag_id = 1")
            db.json("run", "--no-grace")
            assert values(db, "tag") == {"used"}
            command.check(config)


@pytest.mark.parametrize("recipe", [0, 1], ids=["python", "script"])
def test_a_later_revision_that_fails_undoes_the_install(bare, tmp_path, recipe):
    config = alembic_for(bare, tmp_path, TABLES, RECIPES[recipe], "def upgrade():\n    op.execute('SELECT 1 / 0')")
    with pytest.raises(sa.exc.DataError):
        command.upgrade(config, "head")
    assert bare("SELECT to_regnamespace('graphprune')") is None
