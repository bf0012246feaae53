"""What a graph has stored, which may be more than its entry says: leaving a use or a rule out takes neither back."""

import sys
from collections.abc import Iterator
from typing import Any

from django.apps import apps as installed_apps

from graphprune.db.migrate import is_current, rows
from graphprune.django import refusals
from graphprune.django.content_types import ContentTypes
from graphprune.django.entries import LISTS, Entry
from graphprune.django.references import leading_names, names_in, quoted
from graphprune.errors import printable

Declared = list[tuple[str, str]]  # A graph as it is stored: each option of an entry, with one of its values.


def declaration_of(conn: Any, model: Any) -> Declared:
    query = "SELECT * FROM graphprune._declaration_of_table(pg_catalog.to_regclass(%s))"
    return rows(conn, query, quoted(model._meta.db_table))


def is_spent(conn: Any, ignored: str, declared: Declared) -> bool:
    """Whether this ignores a column that was dropped, and is no use any more.

    The server would refuse it. But it must be able to stay in the entry until every database has had it.
    """
    names = leading_names(ignored)
    if len(names) not in (2, 3) or not all(names):
        return False
    if any(option == "uses" and set(names[-2:]) <= names_in(text) for option, text in declared):
        return False
    lacks = "SELECT bool_and(attname <> %s) FROM pg_catalog.pg_attribute WHERE attrelid = pg_catalog.to_regclass(%s)"
    return bool(rows(conn, lacks, names[-1], ".".join(map(quoted, names[:-1])))[0][0])


def guard_other_content_types(renewed: list[Entry], types: ContentTypes, is_flush: bool) -> None:
    """A graph may hold an id that no entry renews. After a flush it could delete what is in use, so it is paused."""
    conn = types.connection.connection
    if not is_current(conn):
        return
    entries = {entry.model._meta.db_table: entry for entry in renewed}
    for model in (model for model in installed_apps.get_models() if not model._meta.proxy):
        declared = declaration_of(conn, model)
        for option, text in _left_out(declared, entries.get(model._meta.db_table)):
            if (portable := refusals.portable(model, option, text, types)) == text:
                continue
            graph = dict(declared)["name"]
            warning = f"{graph} has {text!r} in {option!r}, and no entry renews that content type's id"
            if is_flush:
                rows(conn, "SELECT graphprune.pause(%s)", graph)
                advice = "so it is paused; write it in an entry with {app.Model}, migrate, and resume the graph"
            else:
                advice = f"so a flush would pause the graph; write {portable!r} in the entry of {model._meta.label}"
            sys.stderr.write(printable(f"graphprune: warning: {warning}, {advice}") + "\n")


def _left_out(declared: Declared, entry: Entry | None) -> Iterator[tuple[str, str]]:
    """The references and the rule that a graph has, and that this entry did not just declare."""
    used = [leading_names(text)[-2:] for text in entry.keywords.get("uses", ())] if entry else []
    for option, text in declared:
        if entry is None:
            is_left_out = option in (*LISTS, "keep")
        elif option == "uses":
            is_left_out = leading_names(text)[-2:] not in used
        else:
            is_left_out = option == "keep" and "keep" not in entry.keywords
        if is_left_out:
            yield option, text
