"""`manage.py graphprune COMMAND ...`: any command of graphprune, on the project's database."""

import os
import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import typer
from django.core.management.base import BaseCommand, CommandError
from django.db import DEFAULT_DB_ALIAS, connections
from psycopg import pq
from psycopg.conninfo import make_conninfo

from graphprune.cli import app
from graphprune.db.migrate import VERSION

WRONG_USAGE = 2


class Command(BaseCommand):  # type: ignore[misc]
    help = "Runs a command of graphprune on the project's database. `manage.py graphprune --help` lists them."
    requires_system_checks = ()  # A wrong entry must not keep anyone from pausing a graph or restoring a row.

    def get_version(self) -> str:
        return f"graphprune {VERSION}"

    def create_parser(self, prog_name: str, subcommand: str, **options: Any) -> Any:
        """Django takes its own options, wherever they stand, and leaves the other words for graphprune."""
        parser = super().create_parser(prog_name, subcommand, add_help=False, allow_abbrev=False, **options)
        parser.add_argument("--database", default=DEFAULT_DB_ALIAS, choices=tuple(connections), help="Its alias.")

        def parse_args(args: Sequence[str]) -> Any:
            known, others = parser.parse_known_args(args)
            known.args = others
            return known

        parser.parse_args = parse_args
        return parser

    def handle(self, *words: str, database: str, **options: Any) -> None:
        if any(word.partition("=")[0] in ("--dsn", "--dsn-file") for word in words):
            raise CommandError("choose among the project's databases with --database ALIAS", returncode=WRONG_USAGE)

        program: Any = typer.main.get_command(app)
        arguments = list(words)
        command = program.commands.get(words[0]) if words else None
        # The command runs in this process, so that the password is in no process's arguments or environment.
        if command and any(option.name == "dsn" for option in command.params):
            arguments.insert(1, f"--dsn={_dsn_of(connections[database])}")

        try:
            with (
                redirect_stdout(options.get("stdout") or sys.stdout),
                redirect_stderr(options.get("stderr") or sys.stderr),
            ):
                program.main(arguments, prog_name="manage.py graphprune")
        except SystemExit as end:
            if end.code:
                raise CommandError(f"graphprune exited with status {end.code}", returncode=end.code) from None


def _dsn_of(connection: Any) -> str:
    if connection.vendor != "postgresql":
        raise CommandError(f"the database {connection.alias!r} is not PostgreSQL", returncode=WRONG_USAGE)
    # Django's parameters also have some that are for psycopg alone.
    of_libpq = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    given = {name: value for name, value in connection.get_connection_params().items() if name in of_libpq}
    if role := connection.settings_dict["OPTIONS"].get("assume_role"):
        escaped = re.sub(r"[\s\\]", r"\\\g<0>", role)
        given["options"] = f"{given.get('options', os.environ.get('PGOPTIONS', ''))} -c role={escaped}"
    return make_conninfo(**given)
