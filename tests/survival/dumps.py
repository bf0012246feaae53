"""Dumps, and restores that stop after every step."""

import re
import subprocess
from itertools import groupby

from graphprune.db.local_server import find_programs

PROGRAMS = find_programs()

# These lines of a dump's listing, and these statements of --clean, touch no row, key, index or trigger of a host's.
# A collector could not tell them apart, so neighbours among them are run as one step, which saves time.
_INERT = re.compile(
    r"\d+ (FUNCTION|PROCEDURE|COMMENT|ACL|TYPE|VIEW|RULE|(TABLE|INDEX|SEQUENCE) graphprune\w*) "
    r"|^DROP (FUNCTION|PROCEDURE|TYPE|VIEW|INDEX graphprune)"
)


def run(program, *arguments, stdin=None):
    done = subprocess.run([PROGRAMS / program, *map(str, arguments)], input=stdin, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def copy(source, target, *options, edit=lambda script: script):
    """Dumps one database as SQL, lets `edit` change the script, and runs it in the other."""
    run("psql", "-Xqv", "ON_ERROR_STOP=1", target.admin_dsn, stdin=edit(run("pg_dump", source.admin_dsn, *options)))


def _steps(lines):
    for inert, group in groupby(lines, lambda line: bool(_INERT.search(line))):
        lines = list(group)
        yield from ["\n".join(lines)] if inert else lines


class Dump:
    """A dump in pg_dump's own format. Its methods call `between` after each step, so that a test can collect there."""

    def __init__(self, db, folder, *options):
        self.file, self._list = folder / "dump", folder / "list"
        run("pg_dump", "-Fc", "-Z0", "-f", self.file, db.admin_dsn, *options)
        self.entries = [line for line in run("pg_restore", "-l", self.file).splitlines() if line[0] != ";"]

    def clean(self, db, between):
        """Drops everything first, as --clean does. Step by step, pg_restore would drop each thing as it remakes it."""
        script = run("pg_restore", "--clean", "--schema-only", "-f", "-", self.file)
        drops = re.findall(r"^(?:DROP|ALTER TABLE) .*;$", script[: script.index("\n-- Name: ")], re.MULTILINE)
        assert drops
        admin = db.session(db.admin_dsn)
        for step in _steps(drops):
            admin(step)
            between()

    def restore(self, db, between, *options, entries=None):
        for step in _steps(entries or self.entries):
            self._list.write_text(step)
            run("pg_restore", "--exit-on-error", "-L", self._list, "-d", db.admin_dsn, *options, self.file)
            between()
