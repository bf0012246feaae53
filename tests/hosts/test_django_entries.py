"""What an entry of GRAPHPRUNE means, what `migrate` says of it, and that following what it says loses no row."""

import ast
import re

import pytest

from graphprune.django import references
from tests.hosts.support import problems, values

PINNED = "gallery_pin.object_id WHERE content_type_id = {gallery.Image}"
IMAGE_TYPE = "SELECT id FROM django_content_type WHERE model = 'image'"
# With the app last in INSTALLED_APPS, `flush` numbers the content types in another order than `migrate` did.
REORDERED = "INSTALLED_APPS.append(INSTALLED_APPS.pop(0))"


@pytest.fixture
def gallery(manage):
    """Runs manage.py in a project that has the app `gallery`. `entry` is that of its images."""

    def run(*arguments, entry=None, others=None, settings="", **options):
        entries = ({} if entry is None else {"gallery.Image": entry}) | (others or {})
        project = f"import datetime\nINSTALLED_APPS.insert(0, 'tests.hosts.gallery')\nGRAPHPRUNE = {entries!r}\n"
        return manage(*arguments, settings=project + settings, **options)

    return run


def pin_one_of_two_images(db):
    """The image 1 is pinned. So is the album 2, which has only its id in common with the image 2."""
    db("""
        INSERT INTO gallery_image VALUES (1, 'a'), (2, 'b');
        INSERT INTO gallery_pin (content_type_id, object_id)
        SELECT id, CASE model WHEN 'image' THEN 1 ELSE 2 END FROM django_content_type WHERE model IN ('image', 'album')
    """)


def images_left(db):
    db("SELECT graphprune.rescan('public.gallery_image')")
    db("CALL graphprune.drain(no_grace => true)")
    return values(db, "gallery_image", "id")


def setting(db, name):
    return db(f"SELECT {name}::text FROM graphprune.graphs WHERE name = 'public.gallery_image'")


def entry_in(said):
    return ast.literal_eval("{" + re.search(r'^    ".*?^    },', said, re.S | re.M)[0] + "}")


def has_no_command(said):
    return not re.search(r"graphprune attach|--[a-z]", said) and "Traceback" not in said


@pytest.mark.parametrize("model", ["gallery.Image", "gallery.Thumbnail"])
def test_a_model_in_braces_is_its_content_type_also_after_a_flush(bare, gallery, model):
    entry = {"uses": [PINNED.replace("gallery.Image", model)]}
    gallery("migrate", entry=entry)
    old_id = bare(IMAGE_TYPE)
    said = gallery("flush", "--noinput", entry=entry, settings=REORDERED)
    assert bare(IMAGE_TYPE) != old_id and "warning" not in said

    pin_one_of_two_images(bare)
    bare("INSERT INTO gallery_pin (content_type_id, object_id) VALUES (%s, 2)", old_id)
    assert (images_left(bare), problems(bare)) == ({1}, [])


def test_a_model_in_braces_works_in_owned_rows_and_paths(bare, gallery):
    path = 'gallery_album.layout:$.**{1 to 2} ? (@.type == {gallery.Image} && @.note == "it\'s {a.b}").id'
    gallery("migrate", entry={"owns": [PINNED], "uses": [path], "keep": "file = '{gallery.Image}'"})
    assert setting(bare, "keep") == "file = '{gallery.Image}'"
    pin_one_of_two_images(bare)
    bare("INSERT INTO gallery_image VALUES (3, '{gallery.Image}')")
    block = f'{{"top": {{"type": {bare(IMAGE_TYPE)}, "note": "it\'s {{a.b}}", "id": 2}}}}'
    bare("INSERT INTO gallery_album (layout) VALUES (%s)", block)
    assert (images_left(bare), values(bare, "gallery_pin", "object_id")) == ({2, 3}, {2})


def test_a_model_in_braces_works_in_sources_and_rules(bare, gallery):
    source = "object_id=gallery_album.id WHERE content_type_id = {gallery.Album}"
    rule = "content_type_id = {gallery.Album} AND object_id = 3"
    gallery("migrate", others={"gallery.Pin": {"sources": [source], "keep": rule}})
    pin_one_of_two_images(bare)
    bare("INSERT INTO gallery_album (id, layout) SELECT generate_series(1, 3), '{}'")
    bare("""
        INSERT INTO gallery_pin (content_type_id, object_id) SELECT id, 3 FROM django_content_type WHERE model = 'album'
    """)
    bare("DELETE FROM gallery_album"), bare("CALL graphprune.drain(no_grace => true)")
    assert values(bare, "gallery_pin", "object_id") == {1, 3}


@pytest.mark.parametrize(
    "text, expanded",
    [
        ("t.c WHERE k = {a.B} AND j={ a.B }", "t.c WHERE k = 7 AND j=7"),
        ("t.c WHERE s = 'it''s {a.B}' AND k = {a.B}", "t.c WHERE s = 'it''s {a.B}' AND k = 7"),
        (r"s = E'\'{a.B}' OR s = $x${a.B}$x$ OR k = {a.B}", r"s = E'\'{a.B}' OR s = $x${a.B}$x$ OR k = 7"),
        ('"{a.B}".c:$.**{last}."\\"{a.B}" WHERE k = {a.B}', '"{a.B}".c:$.**{last}."\\"{a.B}" WHERE k = 7'),
        ("t.(graphprune.matches(c, '[0-9]{36}'))", "t.(graphprune.matches(c, '[0-9]{36}'))"),
    ],
)
def test_braces_in_a_constant_a_name_or_a_paths_wildcard_are_text(text, expanded):
    assert references.with_ids(text, {"a.B": 7}.__getitem__) == expanded


@pytest.mark.parametrize(
    "condition, is_found",
    [
        *((text, True) for text in ("k = 2", "K='2'", '2 = "k"', "k IN ({a.B}, 3)", "k = ANY ('{2, 3}')", "k <> +2")),
        *((text, False) for text in ("k = {a.B}", "k = {a.B} AND n = 2", "s = 'k = 2'", "k2 = 2", "k IS NOT NULL")),
    ],
)
def test_a_number_for_a_content_type_is_found_however_it_is_spelled(condition, is_found):
    assert any(references.numbers_in(f"t.c:$[0] WHERE {condition}", {"k"})) == is_found


def test_a_number_for_a_content_type_is_refused(bare, gallery):
    numbered = {"uses": ["public.gallery_pin.object_id WHERE content_type_id = '2'"]}
    for command in (["check"], ["migrate", "--skip-checks"]):
        assert "write {app.Model} in its place" in gallery(*command, entry=numbered, status=1)

    # This table has no model, so only the database can tell.
    bare("CREATE TABLE log (about int PRIMARY KEY, kind int REFERENCES django_content_type, size int)")
    assert "write {app.Model}" in gallery("migrate", entry={"uses": ["log.about WHERE kind = 2"]}, status=1)
    gallery("migrate", entry={"uses": ["log.about WHERE size = 2"]})


def test_a_refusal_gives_the_whole_entry_to_write_and_no_command(bare, gallery):
    gallery("migrate")
    pin_one_of_two_images(bare)
    bare("CREATE TABLE banner (cover_id int); INSERT INTO gallery_image VALUES (3, ''), (4, 'logo')")
    bare("INSERT INTO banner VALUES (3)")
    said = gallery("migrate", entry={"keep": "file = 'logo'", "grace": "10m"}, status=1)
    assert has_no_command(said), said

    bare(re.search(r"CREATE INDEX.*;", said)[0])
    written = entry_in(said)
    assert written == {"gallery.Image": {"keep": "file = 'logo'", "grace": "10m", "uses": ["banner.cover_id", PINNED]}}
    gallery("migrate", others=written)
    assert images_left(bare) == {1, 3, 4}


def test_a_generic_foreign_key_needs_a_role_whatever_its_columns_are_called(bare, gallery):
    gallery("migrate")
    bare("INSERT INTO gallery_image VALUES (1, 'a'), (2, 'b')")
    bare(f"INSERT INTO gallery_follow (kind_id, target) VALUES (({IMAGE_TYPE}), 1)")
    said = gallery("migrate", entry={}, status=1)
    assert has_no_command(said) and bare("SELECT to_regnamespace('graphprune')") is None
    assert entry_in(said) == {"gallery.Image": {"uses": ["gallery_follow.target WHERE kind_id = {gallery.Image}"]}}
    gallery("migrate", others=entry_in(said))
    assert images_left(bare) == {1}


def test_the_shorter_refusals_speak_of_entries_too(bare, gallery):
    gallery("migrate")
    bare("CREATE TABLE log (about int PRIMARY KEY)")
    wrong = {
        "gallery.Album": ({}, '"uses": ["TABLE.COLUMN"]'),
        "gallery.Image": ({"ignore": ["gallery_album.cover_id"]}, 'give "owns" if'),
        "taggit.Tag": ({"ignore": [""]}, "cannot be read as a reference"),
        "blog.Label": ({"uses": ["log.about"], "owns": ["log.about"]}, '"uses", "owns", "sources" and "ignore"'),
    }
    said = gallery("migrate", others={label: entry for label, (entry, _) in wrong.items()}, status=1)
    assert has_no_command(said) and all(saying in said for _, saying in wrong.values()), said


def test_the_entry_that_takes_back_a_dropped_use_can_stay(bare, gallery):
    bare("CREATE TABLE log (about int PRIMARY KEY)")
    gallery("migrate", entry={"uses": ["log.about"]})
    bare("ALTER TABLE log DROP about")
    said = gallery("migrate", entry={}, status=1)
    assert has_no_command(said) and '"ignore": ["public.log.about"]' in said, said
    assert "- uses: log.about" in gallery("migrate", entry={"ignore": ["public.log.about"]})
    assert "graphprune:" not in gallery("migrate", entry={"ignore": ["public.log.about"]})


def test_an_entry_takes_back_only_the_sources_and_owned_rows_that_it_leaves_out(bare, gallery):
    bare("CREATE TABLE banner (y int PRIMARY KEY); CREATE TABLE note (x int PRIMARY KEY)")
    gallery("migrate", entry={"owns": ["note.x"], "sources": ["id=gallery_album.id"], "outbox": "file"})
    bare.json("attach", "gallery_image", "--uses=banner.y")
    bare("UPDATE graphprune.graphs SET keep = 'id = 2', daily_limit = 9, grace = '5 min'")

    said = gallery("migrate", entry={})
    assert sorted(re.findall(r"graphprune: +([-+] .*)", said)) == [
        "- owns: note.x",
        "- sources: id=gallery_album.id",
    ]
    bare("INSERT INTO gallery_image VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO banner VALUES (1)")
    assert images_left(bare) == {1, 2}
    assert setting(bare, "(outbox, daily_limit, grace)") == "(file,9,00:05:00)"

    gallery("migrate", entry={"ignore": ["banner.y"], "keep": None, "outbox": "", "daily_limit": None})
    assert (images_left(bare), setting(bare, "(keep, outbox, daily_limit)")) == (set(), "(,,)")


def test_a_flush_pauses_a_graph_whose_content_type_no_entry_renews(bare, gallery):
    gallery("migrate", entry={"uses": [PINNED]})
    assert f"write {PINNED!r} in the entry of gallery.Image" in gallery("migrate", entry={})
    assert "so it is paused" in gallery("flush", "--noinput", entry={}, settings=REORDERED)
    pin_one_of_two_images(bare)
    assert images_left(bare) == {1, 2}

    gallery("migrate", entry={"uses": [PINNED]}), bare.json("resume")
    assert images_left(bare) == {1}


def test_an_entry_that_names_a_missing_table_fails_migrate_once_every_migration_is_applied(gallery):
    entries = {
        "gallery.Unmanaged": {},
        "gallery.Image": {"uses": ["gallery_pins.object_id"]},
        "gallery.Album": {"owns": ["nowhere.album"]},
        "gallery.Pin": {"sources": ["gallery.Unmanaged"]},
        "blog.Label": {"ignore": ["nowhere.label"]},
    }
    assert gallery("migrate", "gallery", others=entries).count(" skipped: ") == len(entries)
    said = gallery("migrate", others=entries, status=1)
    assert re.findall(r"GRAPHPRUNE\['(.*?)'\] on database", said) == list(entries)


def test_no_content_type_is_made_for_a_model_before_its_migration(bare, gallery):
    bare("CREATE TABLE log (about int PRIMARY KEY, kind int)")
    entries = {"taggit.Tag": {"uses": ["log.about WHERE kind = {gallery.Image}"]}}
    assert "no migration has made the model gallery.Image" in gallery("migrate", "taggit", others=entries)
    assert bare(IMAGE_TYPE) is None


def test_migrate_sets_what_an_entry_says_and_prints_what_it_changed(bare, gallery):
    def changes(entry, *options):
        return re.findall(r"graphprune: +(.*)", gallery("migrate", *options, entry=entry))

    entry = {"grace": "1.5h", "undo_window": 90, "collect_never_used": True}
    first = changes(entry)
    assert re.fullmatch(r"installed [\d.]+", first[0]) and first[1] == "gallery.Image attached as public.gallery_image"
    assert "+ uses: gallery_album.cover_id" in first
    assert setting(bare, "(grace, undo_window, collect_never_used)") == "(01:30:00,00:01:30,t)"
    assert changes(entry) == []
    assert changes(entry | {"grace": "10m"}) == ["gallery.Image changed", "- grace: 01:30:00", "+ grace: 00:10:00"]
    assert changes({"collect_never_used": False}, "--verbosity=0") == []
    assert setting(bare, "(grace, collect_never_used)") == "(00:10:00,f)"


def test_a_sweep_is_a_duration_or_an_interval(bare, gallery):
    for sweep, seconds in (("2h", 7_200), ("1 day", 86_400)):
        gallery("migrate", entry={"sweep": sweep})
        assert bare("SELECT extract(epoch FROM sweep) FROM graphprune.graphs") == seconds


def test_an_entry_can_allow_a_publication_of_all_tables(bare, gallery):
    bare.superuser("SET client_min_messages = error; CREATE PUBLICATION everything FOR ALL TABLES")
    said = gallery("migrate", entry={}, status=1)
    assert has_no_command(said) and '"allow_publication": True' in said, said
    assert "attached as" in gallery("migrate", entry={}, others={"blog.Label": {"allow_publication": True}})
