"""How long `graphprune survey` takes on 400 tables of 10,000 rows. Run it with `python -m bench.survey`."""

import json
import os
import resource
import subprocess
import sys
import time

import psutil
import psycopg

from graphprune.db.local_server import local_server

ROWS = 10_000

# Each of 100 apps has tags, posts, a link table with foreign keys, and notes that have neither those nor an index.
APP = """
    CREATE TABLE {app}_tags (id bigint PRIMARY KEY, name text UNIQUE);
    CREATE TABLE {app}_posts (id bigint PRIMARY KEY, title text, body text, written_at timestamptz);
    CREATE TABLE {app}_links ({app}_tag_id bigint, {app}_post_id bigint, PRIMARY KEY ({app}_tag_id, {app}_post_id));
    CREATE TABLE {app}_notes (id bigint PRIMARY KEY, {app}_tag_id bigint, subject_type text, subject_id bigint);
    INSERT INTO {app}_tags SELECT n, 'tag ' || n FROM generate_series(1, {rows}) n;
    INSERT INTO {app}_posts SELECT n, 'post ' || n, repeat(md5(n::text), 4), now() FROM generate_series(1, {rows}) n;
    INSERT INTO {app}_links SELECT n * 7 / 10 + 1, n FROM generate_series(1, {rows}) n;
    INSERT INTO {app}_notes SELECT n, n / 2 + 1, '{app}.Post', n + {rows} / 10 FROM generate_series(1, {rows}) n;
    ALTER TABLE {app}_links
        ADD FOREIGN KEY ({app}_tag_id) REFERENCES {app}_tags, ADD FOREIGN KEY ({app}_post_id) REFERENCES {app}_posts;
    ANALYZE {app}_tags, {app}_posts, {app}_links, {app}_notes
"""
TRUE_SHARES = {"unnamed": 0.3, "parentless": 0.1}


def main() -> None:
    settings = {"fsync": "off", "autovacuum": "off"}
    with local_server(settings) as server, psycopg.connect(server.dsn, autocommit=True) as conn:
        for number in range(100):
            conn.execute(APP.format(app=f"app{number}", rows=ROWS))
        postmaster = psutil.Process(int((server.home / "data/postmaster.pid").read_text().split()[0]))

        def processor_seconds() -> tuple[float, float]:
            """Those of the command, and of the server's connections that have ended."""
            client, backends = resource.getrusage(resource.RUSAGE_CHILDREN), postmaster.cpu_times()
            return client.ru_utime + client.ru_stime, backends.children_user + backends.children_system

        before, began = processor_seconds(), time.monotonic()
        printed = subprocess.check_output([sys.executable, "-m", "graphprune", "survey", "--json", "--dsn", server.dsn])
        seconds = time.monotonic() - began
        time.sleep(1)  # The server counts a connection's time once its process has ended.
        client, backend = (now - then for now, then in zip(processor_seconds(), before, strict=True))
    report = json.loads(printed)
    error = max(abs(found["share"] - TRUE_SHARES[found["kind"]]) for found in report["candidates"])
    print(f"{report['tables']} tables, {len(report['candidates'])} candidates, {len(report['unread'])} not read")
    print(f"{seconds:.1f} s at a load of {os.getloadavg()[0]:.0f}")
    print(f"processor time: the command {client:.1f} s, the server {backend:.1f} s")
    print(f"the worst share is off by {100 * error:.1f} points")


if __name__ == "__main__":
    main()
