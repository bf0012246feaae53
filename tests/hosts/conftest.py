"""A Django project that runs in processes of its own, because Django can be set up only once in each."""

import os
import re
import subprocess
import sys

import pytest

from tests.hosts.support import database
from tests.support import ROOT

RECIPE = re.search(r"## Django\n.*?```python\n(.*?)```", (ROOT / "docs/shipping.md").read_text(), re.S)[1]

SETTINGS = """
INSTALLED_APPS = ["django.contrib.contenttypes", "taggit", "tests.hosts.blog"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
SECRET_KEY = "for tests"
"""


@pytest.fixture
def manage(bare, tmp_path):
    """Runs a command of manage.py, with the manual's settings and then `settings`. Returns all that it printed."""

    def run(*arguments, settings="", status=0, dsn=bare.dsn):
        text = f"{SETTINGS}\nDATABASES = {{'default': {database(dsn)}}}\n{RECIPE}\n{settings}"
        (tmp_path / "settings.py").write_text(text)
        environment = {"DJANGO_SETTINGS_MODULE": "settings", "PYTHONPATH": str(ROOT), "PYTHONDONTWRITEBYTECODE": "1"}
        command = [sys.executable, "-m", "django", *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | environment, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
