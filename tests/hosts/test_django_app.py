"""The app graphprune.django, in a project that runs in processes of its own."""

import re
import subprocess
import sys
from textwrap import indent

from tests.hosts.support import database, problems, values
from tests.support import ROOT, cli
from tests.survival.test_equal_dumps import assert_same_schema, schema

WRITE = """
from tests.hosts.blog.models import Post
for names in (["shared", "dropped", "featured"], ["shared"]):
    Post.objects.create().tags.set(names)
Post.objects.first().delete()
"""

PROJECTS_TESTS = f"""
from django.db import connection
from django.test import TransactionTestCase
from taggit.models import Tag

class Collecting:
    def test_a_tag_goes(self):
        exec({WRITE!r})
        connection.cursor().execute("CALL graphprune.drain(no_grace => true)")
        self.assertCountEqual(Tag.objects.values_list("name", flat=True), ["shared", "featured"])

    test_a_tag_goes_after_a_flush = test_a_tag_goes

class One(Collecting, TransactionTestCase): pass
class Other(Collecting, TransactionTestCase): pass
"""


def collect(db):
    db("CALL graphprune.drain(no_grace => true)")
    return values(db, "taggit_tag")


def graphs(db):
    return values(db, "graphprune.graphs") if db("SELECT to_regnamespace('graphprune')") else set()


def test_migrate_takes_an_empty_database_to_a_collected_tag_with_no_drift(bare, manage):
    assert "graphprune: taggit.Tag attached as public.taggit_tag" in manage("migrate")
    manage("shell", "-c", WRITE)
    assert collect(bare) == {"shared", "featured"}
    assert bare.json("status", "--check")["problems"] == []
    assert "No changes detected" in manage("makemigrations", "--check", "--dry-run")


def test_test_databases_collect_also_in_parallel_and_after_a_flush(bare, manage, tmp_path):
    (tmp_path / "test_project.py").write_text(PROJECTS_TESTS)
    assert "Ran 4 tests" in manage("test", "test_project", "--parallel=2", "--noinput", dsn=bare.admin_dsn)
    assert graphs(bare) == set()


def test_check_names_each_wrong_entry(manage):
    wrong = {
        "blog.Nothing": ({}, "is no installed model"),
        "Tag": ({}, "write app_label.ModelName"),
        "taggit.Tag": ({"kep": "true"}, "'kep' is no option"),
        "blog.Label": ({"uses": "blog_post.id"}, "'uses' must be a list of strings"),
        "blog.label": (None, "must be a dict"),
        "blog.Post": ({"sources": ["blog.Label"]}, "needs one GenericForeignKey"),
        "blog.post": ({"daily_limit": "9"}, "must be an integer"),
        "taggit.TaggedItem": ({"sources": ["blog.Missing"]}, "'blog.Missing' is no installed model"),
        "taggit.tag": ({"grace": "10 minutes"}, "'grace' must be a duration: .* as in 10m"),
        "taggit.TAG": ({"undo_window": -1}, "'undo_window' must be a duration"),
        "blog.LABEL": ({"collect_never_used": "no"}, "must be True or False"),
        "blog.POST": ({"uses": ["log.post WHERE kind = {blog.Pots}"]}, "'blog.Pots' is no installed model"),
        "taggit.taggeditem": ({"sources": ["object_id=blog_post.id WHERE content_type_id = 7"]}, "write {app.Model}"),
        "contenttypes.contenttype": ({}, "has the same table as"),
    }
    setting = {"contenttypes.ContentType": {}} | {label: entry for label, (entry, _) in wrong.items()}
    said = manage("check", settings=f"GRAPHPRUNE = {setting}", status=1, dsn="dbname=never_reached")
    assert dict(re.findall(r"GRAPHPRUNE\['(.*?)'\]: (.*)", said)).keys() == wrong.keys()
    for label, (_, saying) in wrong.items():
        assert re.search(rf"GRAPHPRUNE\['{label}'\]: .*{saying}", said)


def test_a_refusal_fails_migrate_and_names_the_entry(bare, manage):
    said = manage("migrate", settings="GRAPHPRUNE = {'taggit.Tag': {'keep': 'nonsense'}}", status=1)
    assert "GRAPHPRUNE['taggit.Tag'] on database 'default'" in said and "nonsense" in said and "Traceback" not in said
    assert graphs(bare) == set()


def test_migrating_to_an_earlier_state_and_back_works(bare, manage):
    more = "GRAPHPRUNE['blog.Label'] = {'uses': ['taggit_taggeditem.object_id']}"
    manage("migrate", settings=more)
    assert "blog.Label skipped: there is no table blog_label" in manage("migrate", "blog", "zero", settings=more)
    assert "taggit.Tag skipped" in manage("migrate", "taggit", "zero", settings=more)
    manage("migrate", settings=more)
    manage("shell", "-c", WRITE)
    assert (collect(bare), problems(bare)) == ({"shared", "featured"}, [])


def test_an_earlier_state_may_lack_a_column_that_an_entry_needs(bare, manage):
    needs_a_later_column = "GRAPHPRUNE = {'taggit.Tag': {'keep': 'added_later'}}"
    assert "taggit.Tag skipped" in manage("migrate", "taggit", "0001", settings=needs_a_later_column)


def test_an_entry_goes_only_to_the_migrated_database_and_only_where_its_model_is(bare, cluster, manage):
    with cluster.database("template0") as other:
        several = f"""
DATABASES |= {{"other": {database(other.dsn)}, "small": {{"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}}}
GRAPHPRUNE = {{"taggit.Tag": {{}}, "blog.Label": {{}}}}
class Router:
    def allow_migrate(self, db, app_label, **hints):
        return db != "other" or app_label != "blog"
DATABASE_ROUTERS = [Router()]
"""
        other("CREATE TABLE blog_label (id integer PRIMARY KEY)")
        manage("migrate", "--database=other", settings=several)
        assert (graphs(bare), graphs(other)) == (set(), {"public.taggit_tag"})
        assert "graphprune:" not in manage("migrate", "--database=small", settings=several)


def test_a_raw_delete_of_posts_clears_their_tagged_items_and_then_their_tags(bare, manage):
    manage("migrate"), manage("shell", "-c", WRITE + "Post.objects.create().tags.set(['shared', 'raw'])")
    bare("DELETE FROM blog_post WHERE id = 3")
    assert bare("SELECT count(*) FROM taggit_taggeditem") == 3
    collect(bare)
    assert (collect(bare), values(bare, "taggit_taggeditem", "object_id")) == ({"shared", "featured"}, {2})


def test_a_source_follows_its_content_type_to_a_new_id(bare, manage):
    first = "INSTALLED_APPS.insert(0, INSTALLED_APPS.pop())"
    content_type = "SELECT id FROM django_content_type WHERE model = 'post'"
    manage("migrate", settings=first)
    old_id = bare(content_type)
    manage("flush", "--noinput")
    assert bare(content_type) != old_id

    # These two rows have the same object_id, and only one names a post.
    manage("shell", "-c", "Post.objects.create().tags.set(['raw'])")
    bare("INSERT INTO taggit_tag (id, name, slug) VALUES (9, 'other', 'other')")
    bare("INSERT INTO taggit_taggeditem (tag_id, content_type_id, object_id) VALUES (9, %s, 1)", old_id)
    bare("DELETE FROM blog_post; SELECT graphprune.rescan('public.taggit_taggeditem')")
    collect(bare)
    assert collect(bare) == {"other"}


def test_two_databases_that_were_migrated_alike_have_the_same_schema(bare, cluster, manage, pg_dump):
    manage("migrate")
    with cluster.database("template0") as other:
        manage("migrate", dsn=other.dsn), manage("shell", "-c", WRITE, dsn=other.dsn), collect(other)
        manage("migrate", dsn=other.dsn)
        assert_same_schema(schema(bare), schema(other))


def test_removing_an_entry_detaches_nothing(bare, manage):
    manage("migrate"), manage("migrate", settings="GRAPHPRUNE = {}")
    assert "public.taggit_tag" in graphs(bare)


def test_django_is_imported_only_by_the_app():
    imported = "import sys, graphprune.cli; print([name for name in ('django', 'yoyo') if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", imported], text=True) == "[]\n"


def test_a_project_without_the_app_can_run_the_script_in_a_migration(bare, manage, tmp_path):
    (operations,) = re.findall(r"```python\n(operations.*?)```", (ROOT / "docs/shipping.md").read_text(), re.S)
    (folder := tmp_path / "shipping/migrations").mkdir(parents=True)
    (folder / "__init__.py").touch()
    (folder / "graphprune.sql").write_text(cli("sql").stdout)
    (folder / "0001_graphprune.py").write_text(
        "from pathlib import Path\nfrom django.db import migrations\nclass Migration(migrations.Migration):\n"
        + indent(f"dependencies = [('blog', '0001_initial')]\n{operations}", "    ")
    )
    manage("migrate", settings="INSTALLED_APPS[-1] = 'shipping'")
    assert graphs(bare) == {"public.blog_label"}
