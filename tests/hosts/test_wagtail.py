"""Real Wagtail. It runs in processes of its own, because Django can be set up only once in each."""

import shlex
from textwrap import dedent

import pytest

from tests.hosts.support import collect, example, problems, shell, template, values


def manage(db, *arguments):
    command = shlex.join(["python", "-m", "django", *arguments])
    return shell(db, command, DJANGO_SETTINGS_MODULE="tests.hosts.cms.settings")


def edit(db, script):
    """Django's shell has imported every model."""
    return manage(db, "shell", "-v0", "-c", dedent(script)).strip()


def migrate_and_write(db):
    manage(db, "migrate")
    edit(
        db,
        """
        for title, tags in [("news", ["live"]), ("gone", ["live", "dead", "drafted"])]:
            page = Page.get_first_root_node().add_child(instance=Article(title=title))
            page.tags.set(tags)
            page.save_revision().publish()
        page = Article.objects.get(title="news")
        page.tags.set(["live", "drafted"])
        page.save_revision()
        """,
    )


@pytest.fixture(scope="module")
def migrated(cluster):
    with template(cluster, migrate_and_write) as name:
        yield name


@pytest.fixture
def site(cluster, migrated):
    with cluster.database(migrated) as db:
        yield db


def test_attach_refuses_to_overlook_drafts_and_gives_the_path(site):
    done = site.cli("attach", "taggit_tag")
    assert done.returncode == 1 and shlex.split(example("Wagtail"))[-1] in done.stderr


def test_a_draft_keeps_its_tag_until_its_revision_goes(site):
    shell(site, example("Wagtail"))
    edit(site, 'Article.objects.get(title="gone").delete()')
    collect(site)
    assert values(site, "taggit_tag") == {"live", "drafted"}
    assert site("SELECT count(*) FROM cms_articletag") == 1

    published = edit(
        site,
        """
        Article.objects.get().latest_revision.publish()
        page = Article.objects.get()
        print(*sorted(page.tags.names()))
        page.tags.set(["live"])
        page.save_revision().publish()
        """,
    )
    assert published == "drafted live"
    collect(site)
    assert values(site, "taggit_tag") == {"live", "drafted"}

    manage(site, "purge_revisions")
    collect(site)
    assert (values(site, "taggit_tag"), problems(site)) == ({"live"}, [])


def test_a_draft_rescues_a_tag_that_was_collected_while_it_was_being_edited(site):
    shell(site, example("Wagtail"))
    collected = edit(
        site,
        """
        from django.db import connection
        Article.objects.get(title="gone").delete()
        page = Article.objects.get()
        page.tags.set(["dead"])
        connection.cursor().execute("CALL graphprune.drain(no_grace => true)")
        print(not Tag.objects.filter(name="dead").exists())
        page.save_revision()
        """,
    )
    collect(site)
    assert collected == "True" and "dead" in values(site, "taggit_tag")


def test_a_survey_agrees_with_audit_and_calls_neither_users_nor_permissions_garbage(site):
    edit(
        site,
        """
        User.objects.bulk_create(User(username=f"reader {n}") for n in range(20))
        editor = User.objects.create(username="editor")
        for n in range(12):
            page = Page.get_first_root_node().add_child(instance=Article(title=f"page {n}", owner=editor))
            for version in ("old", "new"):
                page.tags.set([f"{version} {n} {tag}" for tag in range(5)])
                page.save_revision(user=editor).publish()
            if n % 3 == 0:
                page.delete()
        """,
    )
    report = site.json("survey")
    assert [(found["table"], found["kind"]) for found in report["candidates"]] == [("public.taggit_tag", "unnamed")]
    assert {"public.auth_user", "public.auth_permission"} < set(report["no_figure"]) and report["unread"] == []
    (tags,) = report["candidates"]
    assert site.json(*shlex.split(tags["dry_run"])[1:])["unused"] == tags["rows"]

    shell(site, example("Wagtail"))
    exact = site.json("audit")["orphan_entities"] / site("SELECT count(*) FROM taggit_tag")
    assert exact > 0.2 and tags["share"] == pytest.approx(exact, abs=0.05)
