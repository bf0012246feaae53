"""Real Django and django-taggit, in this process."""

import io
import json
import random
import shutil
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import django
import pytest
from django.conf import settings
from django.core.management import call_command
from django.db import IntegrityError, connection, migrations, models, transaction
from django.db.migrations.loader import MigrationLoader
from django.db.models.signals import m2m_changed
from psycopg.conninfo import conninfo_to_dict

from harness import tags
from tests.hosts.support import collect, example, problems, shell, template, values
from tests.support import until

settings.configure(
    INSTALLED_APPS=["django.contrib.contenttypes", "taggit", "tests.hosts.blog"],
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql"}},
    LOGGING_CONFIG=None,
)
django.setup()

# Models can be imported only after setup().
from django.contrib.contenttypes.models import ContentType  # noqa: E402
from taggit.models import Tag  # noqa: E402

from tests.hosts.blog.models import Label, Post  # noqa: E402


@contextmanager
def connected(db):
    options = conninfo_to_dict(db.dsn)
    connection.settings_dict.update(NAME=options.pop("dbname"), OPTIONS=options)
    ContentType.objects.clear_cache()
    try:
        yield db
    finally:
        connection.close()


def migrate_and_attach(db):
    with connected(db):
        call_command("migrate", verbosity=0)
    shell(db, example("Django"))


@pytest.fixture(scope="module")
def migrated(cluster):
    with template(cluster, migrate_and_attach) as name:
        yield name


@pytest.fixture
def site(cluster, migrated):
    with cluster.database(migrated) as db, connected(db):
        yield db


def post(*names):
    """A post with tags and labels of these names."""
    new = Post.objects.create()
    new.tags.set(names)
    new.labels.set(Label.objects.get_or_create(name=name)[0] for name in names)
    return new


def test_tags_and_labels_go_with_their_last_post(site):
    Tag.objects.create(name="planned"), Label.objects.create(name="planned")
    deleted, edited = post("shared", "deleted"), post("shared", "removed")
    deleted.delete()
    edited.tags.remove("removed")
    edited.labels.remove(Label.objects.get(name="removed"))

    collect(site, after="59 minutes")
    assert Tag.objects.count() == Label.objects.count() == 4
    collect(site, after="2 minutes")
    assert values(site, "taggit_tag") == values(site, "blog_label") == {"shared", "planned"}
    assert problems(site) == []


@pytest.mark.parametrize("atomic", [False, True])
def test_a_row_that_is_collected_between_look_up_and_use_is_rescued(site, atomic):
    post("slow").delete()
    tag, label, new = Tag.objects.get(), Label.objects.get(), post()
    collect(site)
    assert not Tag.objects.exists() and not Label.objects.exists()

    def use():
        new.tags.add(tag)
        new.labels.add(label)

    (transaction.atomic(use) if atomic else use)()
    collect(site)
    assert list(new.tags.values_list("id", "name", "slug")) == [(tag.id, "slow", "slow")]
    assert list(new.labels.values_list("id", "name")) == [(label.id, "slow")]


def retag_beside_a_worker(db):
    """Four writers, each with names of its own, retag until one fails or they have done enough. Returns the counts."""
    db("UPDATE graphprune.graphs SET grace = '0.2 seconds'")
    db.worker()
    counts, counting = Counter(), threading.Lock()

    def count(**more):
        with counting:
            counts.update(more)

    def write(number):
        rng, observer, mine = random.Random(number), db.session(), Post.objects.create()
        names = [f"w{number}-{letter}" for letter in "abcdefghijkl"]
        once_used, lost = set(), set()

        def existing(ids):
            return observer("SELECT count(*) FROM taggit_tag WHERE id = ANY (%s)", list(ids))

        # Now and then, be as slow between look-up and use as it takes to lose the race, whatever the machine's speed.
        def dawdle(instance, action, pk_set, **_):
            if instance is mine and action == "pre_add" and rng.random() < 0.1:
                lost.update(pk_set & once_used)
                until(lambda: not existing(lost))

        m2m_changed.connect(dawdle)
        try:
            while not counts["failed"] and (counts["writes"] < 500 or counts["rescued"] < 10):
                wanted = rng.sample(names, 3)
                mine.tags.set(wanted)
                now = dict(mine.tags.values_list("id", "name"))
                assert sorted(now.values()) == sorted(wanted) and lost <= set(now)
                count(writes=1, rescued=len(lost))
                once_used.update(now)
                lost.clear()
        except IntegrityError:
            count(failed=1)
        finally:
            m2m_changed.disconnect(dawdle)
            connection.close()
        count(collected=len(once_used) - existing(once_used))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    return counts


def test_writers_beside_a_collector_with_almost_no_grace_never_fail(site):
    counts = retag_beside_a_worker(site)
    print(counts)
    assert counts["failed"] == 0 and counts["collected"] > 0
    until(lambda: Tag.objects.count() == 4 * 3)


def test_without_rescue_the_same_writers_fail(site):
    site("UPDATE graphprune.graphs SET undo_window = '0'")
    counts = retag_beside_a_worker(site)
    assert counts["failed"] > 0 and counts["rescued"] == 0


def dumpdata():
    """With each use ahead of the row that it names, which only deferred keys allow."""
    out = io.StringIO()
    call_command("dumpdata", "blog", "taggit", stdout=out)
    return sorted(json.loads(out.getvalue()), key=lambda row: (row["model"] in ("taggit.tag", "blog.label"), row["pk"]))


def loaddata(rows, folder):
    (folder / "rows.json").write_text(json.dumps(rows))
    call_command("loaddata", folder / "rows.json", verbosity=0)


def saved(db):
    return db("SELECT count(*) FROM graphprune.deleted")


def test_flush_erases_what_is_saved_so_that_reused_keys_bring_nothing_back(site):
    post("old").delete()
    collect(site)
    assert saved(site) == 2
    call_command("flush", interactive=False)
    assert saved(site) == 0

    with pytest.raises(IntegrityError):
        post().labels.add(1)
    post("new", "brief").tags.remove("brief")
    collect(site), collect(site)
    assert values(site, "taggit_tag") == {"new"}


def test_loaddata_after_flush_loses_nothing_to_the_old_backlog(site, tmp_path):
    first = post("a", "b")
    rows = dumpdata()
    first.delete()
    call_command("flush", interactive=False)
    ContentType.objects.clear_cache()
    loaddata(rows, tmp_path)
    collect(site), collect(site)
    assert dumpdata() == rows

    Post.objects.all().delete()
    collect(site)
    assert not Tag.objects.exists() and not Label.objects.exists()


@pytest.mark.parametrize("left_out", [(), ("taggit.tag", "blog.label")], ids=["whole", "uses alone"])
def test_loaddata_may_name_collected_rows(site, tmp_path, left_out):
    first = post("a", "b")
    rows = dumpdata()
    first.delete()
    collect(site)
    assert saved(site) == 4
    loaddata([row for row in rows if row["model"] not in left_out], tmp_path)
    assert (dumpdata(), saved(site)) == (rows, 0)


def apply(state, *operations):
    """Applies a later migration of the app blog in one transaction, and returns the state of the models after it."""
    migration = migrations.Migration("0002_later", "blog")
    migration.operations = operations
    with connection.schema_editor() as editor:
        return migration.apply(state, editor)


def migrate(*operations):
    """The same for the first such migration. Returns a look-up of its models."""
    return apply(MigrationLoader(connection).project_state(), *operations).apps.get_model


def retag_in_a_migration(apps, _):
    through = apps.get_model("blog.Post").labels.through
    through.objects.update(post_id=models.F("post_id"))


LATER = {
    "a wider key": ([migrations.AlterField("Label", "id", models.BigAutoField(primary_key=True))], "Label", "labels"),
    "a wider key on the other side": (
        [migrations.AlterField("Post", "id", models.BigAutoField(primary_key=True))],
        "Label",
        "labels",
    ),
    "altered and added columns": (
        [
            migrations.AlterField("Label", "name", models.TextField(unique=True)),
            migrations.AddField("Label", "colour", models.TextField(db_default="grey")),
        ],
        "Label",
        "labels",
    ),
    "a renamed model": ([migrations.RenameModel("Label", "Topic")], "Topic", "labels"),
    "a renamed field": ([migrations.RenameField("Post", "labels", "topics")], "Label", "topics"),
    "data and then schema": (
        [
            migrations.RunPython(retag_in_a_migration),
            migrations.AlterField("Post", "id", models.BigAutoField(primary_key=True)),
        ],
        "Label",
        "labels",
    ),
}


@pytest.mark.parametrize("change", LATER)
def test_a_later_migration_fails_no_write_and_keeps_the_backlog_and_what_is_saved(site, change):
    operations, label_model, field = LATER[change]
    post("saved").delete()
    saved_id = Label.objects.get().id
    collect(site)
    post("queued").delete()
    post("live")

    model = migrate(*operations)
    labels = model("blog", label_model).objects
    mine = getattr(model("blog.Post").objects.create(), field)
    mine.add(labels.create(name="later"))
    mine.clear()

    site.json("install")
    mine.add(saved_id)
    collect(site), collect(site)
    assert set(labels.values_list("name", flat=True)) - {"later"} == {"live", "saved"}

    # The loss between the migration and install was either seen, or is known to have been missed.
    if any("rescan" in problem for problem in problems(site)):
        site.json("rescan")
        collect(site)
    assert (labels.count(), problems(site)) == (2, [])


def choose_main_labels(apps, _):
    """It gives one post a label that is saved, and the others one that is in use."""
    posts = apps.get_model("blog.Post").objects
    live = apps.get_model("blog.Label").objects.get(name="live").id
    posts.update(main_id=live)
    posts.filter(id=posts.earliest("id").id).update(main_id=live - 1)


def main_label(**options):
    return models.ForeignKey("blog.Label", models.CASCADE, related_name="+", **options)


def test_one_migration_fills_a_foreign_key_and_makes_it_required(site):
    post("saved").delete(), collect(site), post("live"), post("live")
    add = migrations.AddField("Post", "main", main_label(null=True))
    state = apply(MigrationLoader(connection).project_state(), add)
    site.json("install")

    apply(state, migrations.RunPython(choose_main_labels), migrations.AlterField("Post", "main", main_label()))
    collect(site)
    assert values(site, "blog_post JOIN blog_label ON blog_label.id = main_id") == {"saved", "live"}


def test_migrations_that_add_rename_and_remove_fields_and_models_apply_to_tables_that_hold_data(site):
    def write(model, field, name):
        def run(apps, _):
            labels = getattr(apps.get_model("blog.Post").objects.get(), field)
            labels.create(**{name: f"kept {model} {field} {name}"})
            labels.remove(labels.create(**{name: f"lost {model} {field} {name}"}))

        return migrations.RunPython(run)

    key = ("id", models.AutoField(primary_key=True))
    steps = [
        [migrations.CreateModel("Photo", [key, ("label", main_label())])],
        [migrations.AddField("Post", "main", main_label(default=1), preserve_default=False)],
        [migrations.AddField("Label", "colour", models.TextField(default="grey")), write("Label", "labels", "name")],
        [migrations.RenameField("Label", "name", "title"), write("Label", "labels", "title")],
        [migrations.RenameField("Post", "main", "first"), migrations.RemoveField("Label", "colour")],
        [migrations.RemoveField("Post", "first"), migrations.DeleteModel("Photo")],
        [migrations.RenameModel("Label", "Topic"), write("Topic", "labels", "title")],
        [migrations.RenameField("Post", "labels", "topics"), write("Topic", "topics", "title")],
    ]
    post("live")
    state = MigrationLoader(connection).project_state()
    for step in steps:
        for operation in step:
            state = apply(state, operation)
        site("SELECT graphprune.attach(name) FROM graphprune.graphs WHERE name LIKE 'public.blog%'")
    # RenameModel renamed a using column, and a use was deleted before its trigger was repaired.
    collect(site)
    assert any("last use unseen" in problem for problem in problems(site))
    site("SELECT graphprune.rescan('public.blog_topic')"), collect(site)
    assert sorted(title[:4] for title in values(site, "blog_topic", "title")) == ["kept"] * 4 + ["live"]

    apply(state, migrations.RemoveField("Post", "topics"), migrations.DeleteModel("Topic"))
    assert site("SELECT to_regclass('blog_topic')") is None


def test_a_tagged_model_that_is_added_later_keeps_its_tags_at_once(site):
    post("moved", "dead").delete()
    key = ("id", models.AutoField(primary_key=True))
    model = migrate(
        migrations.CreateModel("Photo", [key]),
        migrations.CreateModel(
            "PhotoTag",
            [
                key,
                ("content_object", models.ForeignKey("blog.Photo", models.CASCADE)),
                ("tag", models.ForeignKey("taggit.Tag", models.CASCADE)),
            ],
        ),
    )
    photo = model("blog.Photo").objects.create()
    model("blog.PhotoTag").objects.create(content_object=photo, tag_id=Tag.objects.get(name="moved").id)
    collect(site)
    assert values(site, "taggit_tag") == {"moved"}
    assert any("blog_phototag" in problem and "install" in problem for problem in problems(site))

    site.json("install")
    photo.delete()
    collect(site)
    assert values(site, "taggit_tag") == set()


def test_exactly_the_words_that_lost_their_last_debian_package_go(site):
    if not shutil.which("apt-cache") or not subprocess.check_output(["apt-cache", "pkgnames", "postgresql-server"]):
        pytest.skip("needs apt's package lists")
    tagged = tags.debian(0.05)
    Post.objects.bulk_create(Post(id=number) for number in tagged)
    tags.load(site.conn, tagged, ContentType.objects.get_for_model(Post).id)
    before, deleted = values(site, "taggit_tag"), tags.shuffled(tagged)[: len(tagged) // 10]

    Post.objects.filter(id__in=deleted).delete()
    collect(site)
    garbage = tags.garbage(tagged, deleted)
    assert len(garbage) > 100
    assert before - values(site, "taggit_tag") == garbage
    assert values(site, "graphprune.deleted", "\"row\" ->> 'name'") == garbage
