"""`sql`: print the installer, for a migration tool to run."""

from graphprune.cli.install import Memory
from graphprune.cli.options import AllowPublication
from graphprune.db.migrate import script


def sql(allow_publication: AllowPublication = False, memory: Memory = False) -> None:
    """Print a script that installs or upgrades graphprune and repairs its graphs. Needs no database."""
    print(script(memory="always" if memory else "never", allow_publication=allow_publication), end="")
