"""A throwaway PostgreSQL server, made from the programs on this machine."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from psycopg.conninfo import make_conninfo

from graphprune.errors import Error

_VERSIONS = (18, 17, 16, 15)
_HOMES = (
    "/usr/lib/postgresql/{}/bin",
    "/usr/pgsql-{}/bin",
    "/opt/homebrew/opt/postgresql@{}/bin",
    "/usr/local/opt/postgresql@{}/bin",
)


def find_programs() -> Path:
    """The folder of a supported initdb: from PATH, else the newest in a packager's usual place.

    scripts/setup asks this too, so that it adds extensions to the server that the tests will start.
    """
    homes = [home.format(version) for version in _VERSIONS for home in _HOMES]
    for folder in [*os.get_exec_path(), *homes]:
        if initdb := shutil.which("initdb", path=folder):
            programs = Path(initdb).resolve().parent
            if _server_version(programs) >= min(_VERSIONS):
                return programs
    raise Error(
        "PostgreSQL's server programs were not found, in version 15 or later; install them (apt-get install "
        "postgresql, dnf install postgresql-server or brew install postgresql@18), or put initdb on PATH"
    )


def _server_version(programs: Path) -> int:
    """The major version, or 0 if there is no server. Client packages such as Homebrew's libpq have only initdb."""
    try:
        done = subprocess.run([programs / "postgres", "--version"], capture_output=True, text=True, timeout=30)
    except OSError:
        return 0
    version = re.search(r"\d+", done.stdout)
    return int(version[0]) if version else 0


@contextmanager
def server_home() -> Iterator[Path]:
    """A private temporary folder that belongs to the user whom `run_in_home` runs programs as."""
    with tempfile.TemporaryDirectory(prefix="graphprune-") as home:
        if os.geteuid() == 0:
            shutil.chown(home, "nobody")
        yield Path(home)


def run_in_home(home: Path, *command: str | Path) -> None:
    """Run a server program as the folder's owner, because PostgreSQL refuses to run as root."""
    as_root = os.geteuid() == 0
    done = subprocess.run(
        command,
        cwd=home,
        env={"HOME": str(home), "PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"},
        user="nobody" if as_root else None,
        group=65534 if as_root else None,
        extra_groups=[] if as_root else None,
        capture_output=True,
        text=True,
        timeout=120,
    )
    if done.returncode:
        raise Error(f"{Path(command[0]).name} failed: {done.stderr or done.stdout}")


@dataclass(frozen=True)
class LocalServer:
    """Listens only on a socket in its private folder, which is why it needs no password."""

    programs: Path
    home: Path

    @property
    def dsn(self) -> str:
        return make_conninfo(host=str(self.home), port=5432, user="postgres", dbname="postgres")

    def start(self) -> None:
        self._pg_ctl("start", "--log", "server.log")

    def stop(self, mode: str = "immediate") -> None:
        self._pg_ctl("stop", "--mode", mode)

    def _pg_ctl(self, *arguments: str) -> None:
        run_in_home(self.home, self.programs / "pg_ctl", "--pgdata", "data", "--wait", *arguments)


@contextmanager
def local_server(settings: Mapping[str, str] | None = None) -> Iterator[LocalServer]:
    programs = find_programs()
    with server_home() as home:
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-sync"]
        locale = "en_US.UTF-8" if os.uname().sysname == "Darwin" else "C.UTF-8"
        run_in_home(home, programs / "initdb", "--pgdata=data", f"--locale={locale}", *options)
        settings = {"listen_addresses": "", "unix_socket_directories": str(home), **(settings or {})}
        with (home / "data/postgresql.conf").open("a") as conf:
            conf.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        server = LocalServer(programs, home)
        try:
            server.start()
            yield server
        finally:
            if (home / "data/postmaster.pid").exists():
                server.stop()
