"""A refusal of `attach`, in the terms of the setting. The server's own hints give commands.

What a command declares would be in one database only, and in no test's or colleague's.
"""

import json
import re
import shlex
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import psycopg

from graphprune.django import references
from graphprune.django.content_types import ContentTypes, table_read_by
from graphprune.django.entries import LISTS, OPTIONS, Entry
from graphprune.errors import Error, printable

_SHELL_WORD = r"""(?:'[^']*'|"[^"]*"|\\'|[\w.=-])+"""
_ATTACH = re.compile(rf"graphprune attach {_SHELL_WORD} (?=--)")
# An option's value is known from the next word of the sentence by its dot, which every reference has.
_OPTION = re.compile(rf"(?<!\S)--(?P<name>[a-z-]+)(?: (?=['\"]|[\w=-]+\.\S)(?P<value>{_SHELL_WORD}))?")
_OTHER_COMMAND = re.compile(r"\bgraphprune (?=(?:install|uninstall|rescan|status)\b)")


def explain(refusal: Error, entry: Entry, types: ContentTypes) -> str:
    cause = refusal.__cause__
    if not isinstance(cause, psycopg.Error) or not (cause.diag.message_detail or "").startswith('{"advice"'):
        return _without_commands(str(refusal), entry, types)

    detail = json.loads(cause.diag.message_detail or "")
    lines = [_without_commands(text, entry, types) for text in (cause.diag.message_primary, detail["advice"]) if text]
    if detail["declare"]:
        lines.append(entry_to_write(entry, detail["declare"], types))
    else:
        lines.append("then migrate again")
    return "\n".join(map(printable, "\n".join(lines).split("\n")))


def entry_to_write(entry: Entry, added: Mapping[str, list[str]], types: ContentTypes) -> str:
    """The whole entry as Python, so that pasting it over the old one loses nothing."""
    options = dict(entry.written)
    for option, texts in added.items():
        options[option] = [*options.get(option, ()), *(portable(entry.model, option, text, types) for text in texts)]
    lines = [f'        "{option}": {_literal(value)},' for option, value in options.items()]
    heading = 'check each role, move a column that needs no rows kept to "ignore" as TABLE.COLUMN, and write:'
    return "\n".join([heading, f"    {_literal(entry.label)}: {{", *lines, "    },"])


def portable(model: Any, option: str, text: str, types: ContentTypes) -> str:
    """A reference as the server spells it, with {app.Model} for its content types."""
    return references.with_models(text, types.columns[table_read_by(model, option, text)], types.label_of)


def _literal(value: object) -> str:
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():.15g}s"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_literal, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)


def _without_commands(text: str, entry: Entry, types: ContentTypes) -> str:
    """For example, `graphprune attach tag --uses log.tag_id` becomes `"uses": ["log.tag_id"]`."""

    def as_key(given: re.Match[str]) -> str:
        option = {"source": "sources"}.get(given["name"], given["name"].replace("-", "_"))
        if option in LISTS and given["value"]:
            return f'"{option}": {_literal([portable(entry.model, option, shlex.split(given["value"])[0], types)])}'
        if option == "allow_publication":
            return f'"{option}": True'
        return given[0].replace(f"--{given['name']}", f'"{option}"', 1) if option in OPTIONS else given[0]

    return _OTHER_COMMAND.sub("manage.py graphprune ", _OPTION.sub(as_key, _ATTACH.sub("", text)))
