"""`sql`: print the installer, for a migration tool to run."""

from graphprune.cli.options import AllowPublication
from graphprune.db.migrate import script


def sql(allow_publication: AllowPublication = False) -> None:
    """Print a script that installs or upgrades graphprune and repairs its graphs. Needs no database."""
    print(script(allow_publication=allow_publication), end="")
