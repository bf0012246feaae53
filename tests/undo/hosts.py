"""What the tests of saved rows do to the graph `tags` as its host would. The tag A has the id 65, and B has 66."""

from itertools import count

from tests.graphs import attach

LABELS = """
    CREATE TABLE label (tag bigint REFERENCES tag, language text, word text UNIQUE, PRIMARY KEY (tag, language))
"""
_numbers = count()


def add_trigger(db, event, body, clauses="FOR EACH ROW"):
    """`event` is such as "BEFORE INSERT ON tag". Returns the statement that removes the trigger again."""
    name = f"host_{next(_numbers)}"
    db(f"""
        CREATE FUNCTION {name}() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN {body}; RETURN coalesce(NEW, OLD); END $$;
        CREATE TRIGGER {name} {event} {clauses} EXECUTE FUNCTION {name}()
    """)
    return f"DROP FUNCTION {name} CASCADE"


def own_labels(db, **options):
    db(LABELS)
    attach(db, owns=["label.tag"], **options)


def contents(db, *tables):
    return {table: sorted(db.rows(f"TABLE {table}"), key=repr) for table in tables}


def saved_tables(db):
    """The table of each saved row, as in "label label tag"."""
    return " ".join(sorted(name.split(".")[1] for (name,) in db.rows("SELECT table_name FROM graphprune.saved_rows")))


def collect_now(db, table, *keys):
    """Has these unused rows of an attached table deleted."""
    graph = f"public.{table}"
    db("SELECT graphprune.enqueue(%s, keys => %s), t.collect(graph => %s)", graph, list(map(str, keys)), graph)


def restore(db, table, key):
    """Returns the error, if there is one."""
    return db("SELECT error FROM graphprune.restore(%s, ARRAY[%s])", f"public.{table}", str(key))
