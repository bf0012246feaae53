"""The recipes of docs/attaching.md that have sources or an outbox, on tables in their frameworks' shapes."""

import re

import pytest

from tests.hosts.support import collect, example, problems, shell, values
from tests.support import ROOT

# The tables; those of the records, the taggings and the tags; and the types of those records and of others.
POLYMORPHIC = {
    "Rails' polymorphic associations": (
        """
        CREATE TABLE books (id bigint PRIMARY KEY); CREATE TABLE films (id bigint PRIMARY KEY);
        CREATE TABLE tags (id bigint PRIMARY KEY, name varchar UNIQUE);
        CREATE TABLE taggings (
            tag_id bigint REFERENCES tags, taggable_id bigint, taggable_type varchar, id bigserial PRIMARY KEY
        );
        CREATE INDEX ON taggings (tag_id); CREATE INDEX ON taggings (taggable_type, taggable_id);
        INSERT INTO films VALUES (1)
        """,
        ("books", "taggings", "tags"),
        ("Book", "Film"),
    ),
    "Laravel": (
        """
        CREATE TABLE posts (id bigint PRIMARY KEY); CREATE TABLE tags (id bigint PRIMARY KEY, name varchar);
        CREATE TABLE taggables (tag_id bigint NOT NULL, taggable_id bigint NOT NULL, taggable_type varchar NOT NULL);
        CREATE INDEX ON taggables (taggable_type, taggable_id)
        """,
        ("posts", "taggables", "tags"),
        (r"App\Models\Post", r"App\Models\Video"),
    ),
    "Django's generic relations": (
        """
        CREATE TABLE django_content_type (id integer PRIMARY KEY, app_label varchar, model varchar);
        CREATE TABLE blog_post (id integer PRIMARY KEY); CREATE TABLE taggit_tag (id integer PRIMARY KEY, name varchar);
        CREATE TABLE taggit_taggeditem (
            tag_id integer REFERENCES taggit_tag INITIALLY DEFERRED, object_id integer,
            content_type_id integer REFERENCES django_content_type INITIALLY DEFERRED, id serial PRIMARY KEY
        );
        CREATE INDEX ON taggit_taggeditem (tag_id); CREATE INDEX ON taggit_taggeditem (content_type_id, object_id);
        INSERT INTO django_content_type VALUES (7, 'blog', 'post'), (8, 'blog', 'video')
        """,
        ("blog_post", "taggit_taggeditem", "taggit_tag"),
        ("7", "8"),
    ),
}


@pytest.mark.parametrize("recipe", POLYMORPHIC)
def test_a_raw_delete_clears_its_records_taggings_and_then_their_tags(db, recipe):
    tables, (records, taggings, tags), (own_type, other_type) = POLYMORPHIC[recipe]
    db(f"""
        {tables};
        INSERT INTO {records} VALUES (1), (2);
        INSERT INTO {tags} VALUES (1, 'dead'), (2, 'shared'), (3, 'of another type');
        INSERT INTO {taggings}
        VALUES (1, 1, '{own_type}'), (2, 1, '{own_type}'), (2, 2, '{own_type}'), (3, 1, '{other_type}')
    """)
    shell(db, example(recipe))
    db(f"DELETE FROM {records} WHERE id = 1")
    collect(db), collect(db)
    assert db(f"SELECT count(*) FROM {taggings}") == 2
    assert (values(db, tags), problems(db)) == ({"shared", "of another type"}, [])


def test_deleting_chunks_clears_what_only_they_mentioned(db):
    db("""
        CREATE SCHEMA rag
        CREATE TABLE chunks (id uuid PRIMARY KEY)
        CREATE TABLE entities (id uuid PRIMARY KEY, name text UNIQUE, chunk_ids uuid[])
        CREATE TABLE relations (
            id serial PRIMARY KEY, head uuid REFERENCES entities, tail uuid REFERENCES entities, chunk_ids uuid[]
        )
        CREATE INDEX ON relations (head) CREATE INDEX ON relations (tail);
        INSERT INTO rag.chunks VALUES (t.id('old')), (t.id('new'));
        INSERT INTO rag.entities VALUES
            (t.id('a'), 'only old', ARRAY[t.id('old')]), (t.id('b'), 'both', ARRAY[t.id('old'), t.id('new')]),
            (t.id('c'), 'by hand', '{}');
        INSERT INTO rag.relations VALUES
            (1, t.id('a'), t.id('b'), ARRAY[t.id('old')]), (2, t.id('b'), t.id('c'), ARRAY[t.id('new')])
    """)
    shell(db, example("GraphRAG"), PGOPTIONS="-c search_path=rag")
    db("DELETE FROM rag.chunks WHERE id = t.id('old')")
    collect(db), collect(db)
    assert (values(db, "rag.entities"), values(db, "rag.relations", "id")) == ({"both", "by hand"}, {2})


@pytest.mark.parametrize("consumer", [0, 1], ids=["alone", "shared"])
def test_the_statements_that_take_files_from_the_outbox(db, consumer):
    page = (ROOT / "docs/files.md").read_text()
    db("""
        CREATE TABLE blobs (id integer PRIMARY KEY, path text UNIQUE);
        CREATE TABLE posts (blob_id integer PRIMARY KEY REFERENCES blobs);
        INSERT INTO blobs VALUES (1, 'dead'), (2, 'live'); INSERT INTO posts VALUES (1), (2)
    """)
    shell(db, *re.findall(r"```sh\n(.*?)```", page, re.S))
    db("DELETE FROM posts WHERE blob_id = 1")
    collect(db), collect(db, "8 days")
    taking = re.findall(r"```sql\n(.*?)```", page, re.S)[consumer]
    taken = [shell(db, 'psql -XAtq -c "$SQL" "$DATABASE_URL"', SQL=taking) for _ in range(2)]
    assert taken == ["dead\n", ""]
