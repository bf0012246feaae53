"""An accented letter may be one character, or a letter and a combining mark."""

import json

import pytest

from graphprune.admin.install import install

pytestmark = pytest.mark.usefixtures("memory")


COMPOSED, DECOMPOSED, MIXED = "Ren\u00e9e Zo\u00eb", "Rene\u0301e Zoe\u0308", "Ren\u00e9e Zoe\u0308"


def resolve(db, *names):
    return [id for (id,) in db.rows("SELECT entity_id FROM graphprune.resolve_entities('public', 'b', %s)", [*names])]


def store(db, name):
    return db("INSERT INTO entities (bank_id, canonical_name) VALUES ('b', %s) RETURNING id", name)


def test_every_form_of_a_new_name_makes_one_entity(db):
    assert len({*resolve(db, DECOMPOSED, MIXED, COMPOSED), *resolve(db, DECOMPOSED)}) == 1
    assert db.rows("SELECT canonical_name FROM entities") == [(COMPOSED,)]


@pytest.mark.parametrize("stored", [COMPOSED, DECOMPOSED], ids=["composed", "decomposed"])
def test_a_name_that_is_stored_in_either_form_is_found_by_every_form(db, stored):
    entity = store(db, stored)
    assert resolve(db, COMPOSED, DECOMPOSED, MIXED) == [entity] * 3


def test_a_name_that_is_stored_in_a_mixed_form_is_still_found_as_it_was_given(db):
    entity = store(db, MIXED)
    assert resolve(db, MIXED) == [entity]


def test_where_both_forms_are_stored_both_name_the_composed_one(db):
    _, composed = store(db, DECOMPOSED), store(db, COMPOSED)
    assert resolve(db, DECOMPOSED, COMPOSED) == [composed] * 2


def test_retain_posts_a_unit_that_names_both_forms_once(db, tmp_path):
    document = {"id": "d", "units": [{"text": "t", "entities": [DECOMPOSED, COMPOSED]}]}
    (tmp_path / "in.jsonl").write_text(json.dumps(document))
    db.json("retain", tmp_path / "in.jsonl", "--bank=b")
    assert db.rows("SELECT canonical_name FROM unit_entities JOIN entities ON id = entity_id") == [(COMPOSED,)]


@pytest.mark.parametrize("encoding", ["LATIN1", "EUC_JP"])
def test_a_database_that_is_not_utf8_takes_accented_names(cluster, encoding):
    with cluster.database(f"template0 ENCODING {encoding} LOCALE 'C'") as db:
        db("SET client_encoding = 'UTF8'")
        install(db.conn, create=True)
        assert len(set(resolve(db, COMPOSED, COMPOSED))) == 1
        assert db.rows("SELECT canonical_name FROM entities") == [(COMPOSED,)]
