"""Attaching the entries of GRAPHPRUNE. Django calls this after `migrate` and after `flush`."""

import sys
from collections.abc import Callable
from typing import Any

from django.apps import apps as installed_apps
from django.core.management.base import CommandError
from django.db import connections, router
from django.db.migrations.executor import MigrationExecutor

from graphprune.admin.attach import attach, upgrade
from graphprune.db.migrate import VERSION, ddl_transaction, is_current
from graphprune.django import refusals
from graphprune.django.content_types import ContentTypes, has_table
from graphprune.django.entries import LISTS, Entry, read_setting
from graphprune.django.references import leading_names, quoted
from graphprune.django.stored import Declared, declaration_of, guard_other_content_types, is_spent
from graphprune.errors import Error, as_error, printable


def attach_entries(using: str, verbosity: int = 1, apps: Any = None, **signal: Any) -> None:
    """`apps` holds the models as `migrate` left them. `flush` gives none."""
    connection = connections[using]
    if connection.vendor != "postgresql":
        return
    entries, faults = read_setting()
    if faults:
        raise CommandError("\n".join(faults))
    entries = [entry for entry in entries if router.allow_migrate_model(using, entry.model._meta.concrete_model)]
    if not entries:
        return

    def say(line: str) -> None:
        if verbosity >= 1:
            (signal.get("stdout") or sys.stdout).write(f"graphprune: {printable(line)}\n")

    types = ContentTypes(connection, apps or installed_apps)
    # The install serves all the entries, so it does not matter which of them allows it.
    allow_publication = any(entry.keywords.get("allow_publication") for entry in entries)
    attached, refused = [], []
    # A refusal stops no other entry, since that one's content types may have new ids.
    for entry in entries:
        try:
            with as_error():
                _attach_entry(entry, types, allow_publication, say)
            attached.append(entry)
        except Error as refusal:
            why = refusals.explain(refusal, entry, types)
            # An entry describes the latest models, so an earlier state may lack a table or column that it needs.
            if _has_unapplied_migrations(connection):
                say(f"{entry.label} skipped: {' '.join(why.split())}")
            else:
                refused.append(f"GRAPHPRUNE[{entry.label!r}] on database {using!r}: {why}")
    is_flush = apps is None
    guard_other_content_types(attached if is_flush else entries, types, is_flush)
    if refused:
        raise CommandError("\n".join(refused))


def _attach_entry(entry: Entry, types: ContentTypes, allow_publication: bool, say: Callable[[str], None]) -> None:
    conn, table = types.connection.connection, quoted(entry.model._meta.db_table)
    if not has_table(types.connection, table):
        raise Error(f"there is no table {entry.model._meta.db_table}")
    entry.refuse_numbers(types.columns)
    keywords = entry.keywords_with_ids(types.id_of)
    keywords.update(allow_publication=allow_publication, replace=True)

    if upgrade(conn, allow_publication):
        say(f"upgraded to {VERSION}; restart its workers")
    was_installed = is_current(conn)
    before = declaration_of(conn, entry.model) if was_installed else []
    keywords["ignore"] = [text for text in keywords.get("ignore", ()) if not is_spent(conn, text, before)]
    with ddl_transaction(conn):
        graph = attach(conn, table, **keywords)
        after = declaration_of(conn, entry.model)
        if not before:
            _refuse_overlooked_uses(entry, after, types)

    if not was_installed:
        say(f"installed {VERSION}")
    if set(before) != set(after):
        say(f"{entry.label} changed" if before else f"{entry.label} attached as {graph}")
    for sign, these, others in (("-", before, after), ("+", after, before)):
        for option, value in these:
            if (option, value) not in others and (before or option != "name"):
                say(f"  {sign} {option}: {value}")


def _refuse_overlooked_uses(entry: Entry, declared: Declared, types: ContentTypes) -> None:
    """The server's search knows a GenericForeignKey only by the usual names of its columns. The models know all."""
    with_roles = [leading_names(text)[-2:] for option, text in declared if option in LISTS]
    if uses := [use for use in types.generic_uses(entry.model) if leading_names(use)[-2:] not in with_roles]:
        advice = refusals.entry_to_write(entry, {"uses": uses}, types)
        raise Error(f"a GenericForeignKey names rows of {entry.label}, and has no role\n{advice}")


def _has_unapplied_migrations(connection: Any) -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
