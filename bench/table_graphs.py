"""Tags in django-taggit's tables: graphprune against an anti-join sweep and django-taggit's own command."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from bench import blog
from bench.lab import Copy, Lab, Measure, Size
from bench.race import Contestant, Delete, Play, Race
from bench.samples import MANY, ONE, OURS, PROBING_SWEEP, SWEEP, TAGGIT, Sample
from harness import tags

CHECKSUM = """
    SELECT ARRAY[
        (SELECT (count(*), sum(hashtext(name))) FROM taggit_tag),
        (SELECT (count(*), sum(hashint4(object_id) # hashint4(tag_id))) FROM taggit_taggeditem)
    ]::text
"""
ANTI_JOIN = "DELETE FROM taggit_tag t WHERE NOT EXISTS (SELECT FROM taggit_taggeditem WHERE tag_id = t.id{fence})"


def delete(copy: Copy, posts: list[int]) -> None:
    copy.conn.execute(
        """
        WITH posts AS (DELETE FROM bench_post WHERE id = ANY (%(posts)s::integer[]))
        DELETE FROM taggit_taggeditem WHERE object_id = ANY (%(posts)s::integer[])
        """,
        {"posts": posts},
    )


def attached(table: str, delete: Delete, *options: str) -> Contestant:
    """graphprune with no grace, and the default undo window, so that every row is saved as it goes."""

    @asynccontextmanager
    async def graphprune(copy: Copy) -> AsyncIterator[Play]:
        copy.graphprune("attach", table, *options)
        copy.conn.execute("UPDATE graphprune.graphs SET grace = '0'")
        before = copy.value(f"SELECT count(*) FROM {table}")
        async with copy.collector(f"public.{table}") as collect:

            async def play(items: list[int], sample: Sample) -> None:
                with sample.timing("delete_seconds"):
                    delete(copy, items)
                await collect(sample)

            yield play
        gone = before - copy.value(f"SELECT count(*) FROM {table}")
        saved = copy.value("SELECT count(*) FROM graphprune.deleted")
        if saved != gone:
            raise SystemExit(f"graphprune deleted {gone} rows of {table} and saved {saved}")

    return graphprune


def _cleaning_up(copy: Copy, delete: Delete, clean_up: Callable[[], object]) -> Play:
    async def play(items: list[int], sample: Sample) -> None:
        with sample.timing("delete_seconds"):
            delete(copy, items)
        with sample.timing():
            clean_up()

    return play


def _sweeping(anti_join: str, delete: Delete) -> Contestant:
    @asynccontextmanager
    async def sweep(copy: Copy) -> AsyncIterator[Play]:
        yield _cleaning_up(copy, delete, lambda: copy.conn.execute(anti_join))

    return sweep


def sweeps(anti_join: str, delete: Delete) -> dict[str, Contestant]:
    """The planner's own plan, and one that probes the index for each row. OFFSET 0 keeps a subquery from a join."""
    return {
        SWEEP: _sweeping(anti_join.format(fence=""), delete),
        PROBING_SWEEP: _sweeping(anti_join.format(fence=" OFFSET 0"), delete),
    }


@asynccontextmanager
async def taggit(copy: Copy) -> AsyncIterator[Play]:
    yield _cleaning_up(copy, delete, blog.remove_orphaned_tags)
    blog.disconnect()


def prepare(name: str, lab: Lab, size: Size) -> Measure:
    tagged, template = tags.GRAPHS[name](size.scale), f"{name}_tags_{size.name}"
    with lab.loading(template, blog.TABLES) as conn:
        blog.load(conn, tagged)
    contestants: dict[str, Contestant] = {
        OURS: attached("taggit_tag", delete),
        **sweeps(ANTI_JOIN, delete),
        TAGGIT: taggit,
    }
    cases = {ONE: contestants, MANY: contestants}
    return Race(lab, size, f"{name}-tags", template, tags.shuffled(tagged), delete, CHECKSUM, cases).measure
