"""Agent memory's Python is loaded only by those who use it."""

import os
import re
import subprocess
import sys

import pytest

import graphprune
import graphprune.memory
from tests.support import GRAPHPRUNE

MEMORY = {"graphprune.memory", "ijson", "dateutil"}


def imported_by(command):
    done = subprocess.run(
        command, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}, input="", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-2000:]
    modules = set(re.findall(r"^import time:.*\| +(\S+)$", done.stderr, re.M))
    assert "graphprune.errors" in modules
    return modules


@pytest.mark.parametrize("module", ["graphprune", "graphprune.django.apps", "graphprune.cli"])
def test_importing_the_core_loads_no_agent_memory(module):
    assert imported_by([sys.executable, "-c", f"import {module}"]) & MEMORY == set()


@pytest.mark.usefixtures("memory")
def test_only_the_command_retain_loads_agent_memory(db):
    db("CREATE TABLE tag (id int PRIMARY KEY); CREATE TABLE post (tag_id int PRIMARY KEY REFERENCES tag)")
    for command in (["attach", "tag"], ["run"], ["status"]):
        assert imported_by([*GRAPHPRUNE, *command, "--dsn", db.dsn]) & MEMORY == set()
    assert imported_by([*GRAPHPRUNE, "retain", "-", "--bank=b", "--dsn", db.dsn]) >= MEMORY


def test_agent_memorys_names_are_also_those_of_the_package():
    for name in ("retain", "Document", "Unit", "RetainResult", "InvalidDocument"):
        assert name in graphprune.__all__ and getattr(graphprune, name) is getattr(graphprune.memory, name)
    assert not hasattr(graphprune, "Documents")


def test_retain_on_the_core_alone_says_how_to_install_agent_memory(bare):
    bare("CREATE TABLE tag (id int PRIMARY KEY); CREATE TABLE post (tag_id int PRIMARY KEY REFERENCES tag)")
    bare.json("attach", "tag")
    (error,) = bare.json("retain", "-", "--bank=b", status=1)["errors"]
    assert "run graphprune install --memory" in error
