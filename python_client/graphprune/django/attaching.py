"""Attaching the entries of GRAPHPRUNE. Django calls this after `migrate` and after `flush`."""

import sys
from typing import Any

import psycopg
from django.apps import apps as installed_apps
from django.core.management.base import CommandError
from django.db import connections, router
from django.db.migrations.executor import MigrationExecutor

from graphprune.admin.attach import attach
from graphprune.django.entries import Entry, GenericSource, read_setting
from graphprune.errors import Error


def attach_entries(using: str, verbosity: int = 1, apps: Any = None, **signal: Any) -> None:
    """`apps` holds the models as `migrate` left them. `flush` gives none."""
    connection = connections[using]
    if connection.vendor != "postgresql":
        return
    entries, faults = read_setting()
    if faults:
        raise CommandError("\n".join(faults))

    for entry in entries:
        if not router.allow_migrate_model(using, entry.model._meta.concrete_model):
            continue
        try:
            outcome = _attach_entry(connection, entry, apps or installed_apps)
        except Error as refusal:
            # An entry describes the latest models, so an earlier state may lack a column or an index that it needs.
            is_early = apps is not None and _has_unapplied_migrations(connection)
            if not is_early and not isinstance(refusal.__cause__, psycopg.errors.UndefinedTable):
                raise CommandError(f"GRAPHPRUNE[{entry.label!r}] on database {using!r}: {refusal}") from refusal
            outcome = f"skipped: {refusal}"
        if verbosity >= 1 and apps is not None:
            (signal.get("stdout") or sys.stdout).write(f"graphprune: {entry.label} {outcome}\n")


def _attach_entry(connection: Any, entry: Entry, apps: Any) -> str:
    """Returns what became of it, in words."""
    for model in (entry.model, *(source.model for source in entry.generic_sources)):
        if not _has_table(connection, model):
            return f"skipped: there is no table {model._meta.db_table}"

    keywords = dict(entry.keywords)
    if entry.generic_sources:
        keywords["sources"] = keywords["sources"] + [_spell(connection, s, apps) for s in entry.generic_sources]
    return "attached as " + attach(connection.connection, _table(connection, entry.model), replace=True, **keywords)


def _spell(connection: Any, source: GenericSource, apps: Any) -> str:
    """Such as object_id=blog_post.id WHERE content_type_id = 7."""
    named = (source.model._meta.concrete_model if source.for_concrete_model else source.model)._meta
    # This goes past ContentType's cache, whose ids a flush makes wrong. The row is missing if this app comes first.
    content_types = apps.get_model("contenttypes", "ContentType")._base_manager.using(connection.alias)
    content_type, _ = content_types.get_or_create(app_label=named.app_label, model=named.model_name)
    quote = connection.ops.quote_name
    return (
        f"{quote(source.id_column)}={_table(connection, source.model)}.{quote(source.model._meta.pk.column)} "
        f"WHERE {quote(source.content_type_column)} = {content_type.pk}"
    )


def _table(connection: Any, model: Any) -> str:
    return str(connection.ops.quote_name(model._meta.db_table))


def _has_table(connection: Any, model: Any) -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT to_regclass(%s) IS NOT NULL", [_table(connection, model)])
        return bool(cursor.fetchone()[0])


def _has_unapplied_migrations(connection: Any) -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
