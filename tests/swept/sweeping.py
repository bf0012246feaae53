"""Attaching the table `tag` as a swept graph, and collecting it."""

from tests.hosts.support import collect, values


def attach(db, *options, every="10m"):
    return db.json("attach", "tag", "--sweep", every, *options)


def left(db, after="0", table="tag"):
    """Lets that much time pass, collects what is due, and returns the names that are still in the table."""
    collect(db, after)
    return " ".join(sorted(values(db, table)))


def waiting(db):
    """The keys that a look has found unused."""
    return sorted(key for (key,) in db.rows("SELECT key FROM graphprune._unused_entities"))


def saved(db):
    return sorted(key for (key,) in db.rows("SELECT key FROM graphprune.deleted"))


def restore(db, key, graph="public.tag"):
    """Returns the error, or None."""
    return db("SELECT error FROM graphprune.restore(%s, ARRAY[%s])", graph, key)


def add_tags(db, count, used_if="true"):
    """Adds tags with the ids from 101, and a use of each one for whose id `i` the condition holds."""
    db(f"""INSERT INTO tag SELECT i, 't' || i FROM generate_series(101, 100 + {count}) i;
        INSERT INTO post_tag SELECT 9, i FROM generate_series(101, 100 + {count}) i WHERE {used_if}""")


def sweep_now(db):
    db.json("run", "--no-grace", "--graph", "public.tag")
