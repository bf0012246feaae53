"""Reading the setting GRAPHPRUNE. Nothing here touches a database."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import checks

from graphprune.django import content_types, references
from graphprune.django.references import quoted
from graphprune.durations import to_seconds
from graphprune.errors import Error

LISTS = ("uses", "owns", "ignore", "sources")
_DURATIONS = ("grace", "undo_window", "sweep")
_SINGLE_VALUES: dict[str, tuple[type, str]] = {
    "name": (str, "a string"),
    "keep": (str, "a string of SQL"),
    "outbox": (str, "a column's name"),
    "daily_limit": (int, "an integer"),
    "collect_never_used": (bool, "True or False"),
    "allow_publication": (bool, "True or False"),
}
OPTIONS = (*LISTS, *_DURATIONS, *_SINGLE_VALUES)


@dataclass(frozen=True)
class Entry:
    """One model, and what is declared of its table."""

    label: str
    model: Any
    written: Mapping[str, Any]  # This is the entry as the settings have it.
    keywords: Mapping[str, Any]  # These are for graphprune.attach, but still have {app.Model} in them.

    def texts(self) -> Iterator[tuple[str, str]]:
        """Each reference and the rule, with the name of its option."""
        yield from ((option, text) for option in LISTS for text in self.keywords.get(option, ()))
        if self.keywords.get("keep"):
            yield "keep", self.keywords["keep"]

    def keywords_with_ids(self, id_of: Callable[[str, str], int]) -> dict[str, Any]:
        """`id_of` is given the table whose rows hold an id, and a model's label."""
        keywords: dict[str, Any] = {option: [] if option in LISTS else value for option, value in self.keywords.items()}
        for option, text in self.texts():
            table = content_types.table_read_by(self.model, option, text)
            text = references.with_ids(text, partial(id_of, table))
            keywords[option] = [*keywords[option], text] if option in LISTS else text
        return keywords

    def refuse_numbers(self, columns: Mapping[str, set[str]]) -> None:
        """`columns` has each table's columns that hold content types."""
        for option, text in self.texts():
            if any(references.numbers_in(text, columns[content_types.table_read_by(self.model, option, text)])):
                raise Error(
                    f"{text!r} has a number for a content type, and that id can be another model's after a flush or "
                    "in another database; write {app.Model} in its place"
                )


def read_setting() -> tuple[list[Entry], list[str]]:
    """The sound entries, and a sentence for each of the others."""
    setting = getattr(settings, "GRAPHPRUNE", {})
    if not isinstance(setting, Mapping):
        return [], ['GRAPHPRUNE must be a dict, such as {"taggit.Tag": {}}']
    columns = content_types.columns_by_table()
    by_table: dict[str, Entry] = {}
    faults = []
    for label, written in setting.items():
        try:
            entry = _read_entry(label, written)
            entry.refuse_numbers(columns)
            if (first := by_table.setdefault(entry.model._meta.db_table, entry)) is not entry:
                raise Error(f"it has the same table as {first.label!r}; keep one of the two")
        except Error as fault:
            faults.append(f"GRAPHPRUNE[{label!r}]: {fault}")
    return list(by_table.values()), faults


def check_setting(**_: Any) -> list[Any]:
    """The system check that `manage.py check` and `migrate` run."""
    return [checks.Error(fault, id="graphprune.E001") for fault in read_setting()[1]]


def _read_entry(label: object, written: object) -> Entry:
    model = _model(label)
    if not isinstance(written, Mapping):
        raise Error("its value must be a dict, which may be empty")
    keywords = {option: _read_option(option, value) for option, value in written.items()}
    if "sources" in keywords:
        # A source that is spelled out has an equals sign. Any other is a model's label.
        keywords["sources"] = [text if "=" in text else _generic_source(model, text) for text in keywords["sources"]]

    entry = Entry(str(label), model, written, keywords)
    for _, text in entry.texts():
        for named in references.models_in(text):
            _model(named)
            if not apps.is_installed("django.contrib.contenttypes"):
                raise Error(f"{{{named}}} needs django.contrib.contenttypes in INSTALLED_APPS")
    return entry


def _read_option(option: str, value: object) -> Any:
    if option not in OPTIONS:
        raise Error(f"{option!r} is no option; give one of {', '.join(OPTIONS)}")
    if option in LISTS:
        if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
            raise Error(f"{option!r} must be a list of strings")
    elif value is None or (option, value) == ("daily_limit", ""):
        return None
    elif option in _DURATIONS:
        return _read_duration(option, value)
    else:
        wanted, in_words = _SINGLE_VALUES[option]
        if not isinstance(value, wanted) or (wanted is int and isinstance(value, bool)):
            raise Error(f"{option!r} must be {in_words}")
    return value


def _read_duration(option: str, value: object) -> timedelta | str:
    try:
        return timedelta(seconds=to_seconds(value.total_seconds() if isinstance(value, timedelta) else value))
    except ValueError as fault:
        # A sweep may also be an interval of SQL, such as '1 day', which the server reads.
        if option == "sweep" and isinstance(value, str) and value[:1].isdigit():
            return value
        raise Error(f"{option!r} must be a duration: {fault}") from None


def _model(label: object) -> Any:
    try:
        return apps.get_model(str(label))
    except (LookupError, ValueError):
        raise Error(f"{label!r} is no installed model; write app_label.ModelName") from None


def _generic_source(model: Any, label: str) -> str:
    """The source that the model names through its GenericForeignKey, spelled out."""
    keys = content_types.generic_keys(model)
    if len(keys) != 1:
        raise Error(
            f"the source {label!r} needs one GenericForeignKey, and {model._meta.label} has {len(keys)}; "
            "spell the source out as COLUMN=TABLE.COLUMN"
        )
    id_column, type_column = (quoted(model._meta.get_field(f).column) for f in (keys[0].fk_field, keys[0].ct_field))
    source = _model(label)._meta
    return f"{id_column}={quoted(source.db_table)}.{quoted(source.pk.column)} WHERE {type_column} = {{{source.label}}}"
