"""Posts and tags that are not attached yet, as plain SQL, because these tests alter them before they attach."""

from tests.hosts.support import collect, values

TAGS = """
    CREATE TABLE tag (id integer PRIMARY KEY, name text UNIQUE);
    CREATE TABLE post_tag (post integer, tag_id integer REFERENCES tag);
    CREATE INDEX ON post_tag (tag_id);
    INSERT INTO tag VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'unused');
    INSERT INTO post_tag VALUES (1, 1), (1, 2), (1, 3), (2, 1)
"""
TRANSLATIONS = """
    CREATE TABLE translation (tag_id integer REFERENCES tag {}, word text, PRIMARY KEY (tag_id, word));
    INSERT INTO translation VALUES (1, 'un'), (2, 'deux'), (2, 'zwei'), (4, 'quatre')
"""
INSTALLED = "SELECT to_regnamespace('graphprune') IS NOT NULL"
TRIGGERS = "SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal AND tgrelid = ANY ('{tag, post_tag}'::regclass[])"


def left(db, table="tag", after="2 hours"):
    """Lets that much time pass, collects every graph, and returns the names that are still in the table."""
    collect(db, after)
    return " ".join(sorted(values(db, table)))


def drop_post(db, post=1):
    db("DELETE FROM post_tag WHERE post = %s", post)
