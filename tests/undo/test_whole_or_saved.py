"""Random entities go and are asked back, beside random triggers and rows in their way. Each is whole or still saved."""

import random
from collections import Counter
from contextlib import suppress

import psycopg
import pytest

from tests.graphs import attach
from tests.undo.hosts import add_trigger, collect_now, restore

TABLES = """
    CREATE TABLE tag (id integer PRIMARY KEY, name text UNIQUE, note text);
    CREATE TABLE tagged (tag_id integer REFERENCES tag); CREATE INDEX ON tagged (tag_id);
    CREATE TABLE label (id integer PRIMARY KEY, tag integer REFERENCES tag, word text UNIQUE);
    CREATE TABLE remark (label integer REFERENCES label ON DELETE CASCADE, text text);
    CREATE INDEX ON label (tag); CREATE INDEX ON remark (label);
    CREATE SEQUENCE spare START 1000000;
"""
TRIGGERS = [
    ("BEFORE INSERT ON tag", "NEW.note := 'stamped'"),
    ("BEFORE INSERT OR UPDATE ON label", "NEW.word := NEW.word || '+'"),
    ("BEFORE INSERT ON remark", "IF NEW.label % 5 = 0 THEN RETURN NULL; END IF"),
    ("BEFORE INSERT ON label", "IF NEW.id % 7 = 0 THEN RAISE 'no'; END IF"),
    ("BEFORE UPDATE ON tag", "NEW.note := 'touched'"),
    ("AFTER INSERT ON tag", "INSERT INTO label VALUES (nextval('spare'), NEW.id, 'w' || NEW.id * 10)"),
    ("AFTER INSERT ON label", "INSERT INTO remark VALUES (NEW.id, 'default')"),
    ("AFTER INSERT ON label", "UPDATE tag SET note = concat(note, '+') WHERE id = NEW.tag"),
    ("AFTER INSERT ON label", "DELETE FROM label WHERE tag = NEW.tag AND abs(id - NEW.id) = 2"),
    ("AFTER INSERT ON remark", "UPDATE remark SET text = 'seen' WHERE label = NEW.label AND text <> NEW.text"),
]
LIVE = """
    SELECT 'public.tag', to_jsonb(t) FROM tag t WHERE id = %(key)s
    UNION ALL SELECT 'public.label', to_jsonb(l) FROM label l WHERE tag = %(key)s
    UNION ALL SELECT 'public.remark', to_jsonb(r) FROM remark r JOIN label l ON l.id = r.label WHERE l.tag = %(key)s
"""
SAVED = "SELECT table_name, row FROM graphprune.saved_rows WHERE key::integer = %(key)s"


def rows_of(db, query, key):
    found = db.conn.execute(query, {"key": key})
    return Counter(
        (table, *sorted((name, value and str(value)) for name, value in row.items())) for table, row in found
    )


def write_entity(db, chance, key):
    db("INSERT INTO tag VALUES (%s, %s, %s)", key, f"n{key}", chance.choice([None, "mine"]))
    for label in range(key * 10, key * 10 + chance.randrange(4)):
        db("INSERT INTO label VALUES (%s, %s, %s)", label, key, f"w{label}")
        for _ in range(chance.randrange(3)):
            db("INSERT INTO remark VALUES (%s, %s)", label, chance.choice(["a", "b", None]))


@pytest.mark.parametrize("seed, sweep", [(0, None), (1, None), (2, "1 hour")])
def test_each_entity_ends_up_whole_or_still_saved(db, seed, sweep):
    chance, outcomes = random.Random(seed), Counter()
    db(TABLES)
    attach(db, owns=["label.tag", "remark.label"], sweep=sweep)

    for first in range(1, 33, 4):
        keys = range(first, first + 4)
        for key in keys:
            write_entity(db, chance, key)
        wholes = {key: rows_of(db, LIVE, key) for key in keys}
        collect_now(db, "tag", *keys)

        db("INSERT INTO tag VALUES (0, %s)", f"n{chance.randrange(first, first + 8)}")
        db("INSERT INTO label VALUES (0, 0, %s)", f"w{chance.choice(keys) * 10 + chance.randrange(3)}")
        removals = [add_trigger(db, *trigger) for trigger in chance.sample(TRIGGERS, chance.randrange(1, 4))]
        for key in keys:
            came = False
            if sweep or chance.random() < 0.5:
                came = restore(db, "tag", key) is None
            else:
                with suppress(psycopg.errors.ForeignKeyViolation):
                    came = db("INSERT INTO tagged VALUES (%s) RETURNING true", key)
            expected = (wholes[key], Counter()) if came else (Counter(), wholes[key])
            assert (rows_of(db, LIVE, key), rows_of(db, SAVED, key)) == expected
            outcomes[came] += 1

        db(";".join([*removals, "DELETE FROM label WHERE id = 0; DELETE FROM tag WHERE id = 0"]))
        assert db("SELECT max(error) FROM graphprune.restore('public.tag', since => '-infinity')") is None
        assert {key: rows_of(db, LIVE, key) for key in keys} == wholes
    assert min(outcomes[True], outcomes[False]) >= 4
