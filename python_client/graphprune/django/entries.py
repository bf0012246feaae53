"""Reading the setting GRAPHPRUNE. Nothing here touches a database."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core import checks
from django.core.exceptions import ImproperlyConfigured

_LISTS = ("uses", "owns", "ignore", "sources")
_SINGLE_VALUES: dict[str, tuple[tuple[type, ...], str]] = {
    "name": ((str,), "a string"),
    "keep": ((str,), "a string of SQL"),
    "outbox": ((str,), "a column's name"),
    "sweep": ((timedelta, str), "a timedelta, or a string such as '1 day'"),
    "daily_limit": ((int,), "an integer"),
}


@dataclass(frozen=True)
class GenericSource:
    """A model whose rows the entry's model names through its GenericForeignKey."""

    model: Any
    id_column: str
    content_type_column: str
    for_concrete_model: bool


@dataclass(frozen=True)
class Entry:
    """One model, and what is declared of its table."""

    label: str
    model: Any
    keywords: Mapping[str, Any]  # These go to attach_table as they are.
    generic_sources: tuple[GenericSource, ...]


def read_setting() -> tuple[list[Entry], list[str]]:
    """The sound entries, and a sentence for each of the others."""
    setting = getattr(settings, "GRAPHPRUNE", {})
    if not isinstance(setting, Mapping):
        return [], ['GRAPHPRUNE must be a dict, such as {"taggit.Tag": {}}']
    by_table: dict[str, Entry] = {}
    faults = []
    for label, declared in setting.items():
        try:
            entry = _read_entry(label, declared)
            if (first := by_table.setdefault(entry.model._meta.db_table, entry)) is not entry:
                raise ImproperlyConfigured(f"it has the same table as {first.label!r}; keep one of the two")
        except ImproperlyConfigured as fault:
            faults.append(f"GRAPHPRUNE[{label!r}]: {fault}")
    return list(by_table.values()), faults


def check_setting(**_: Any) -> list[Any]:
    """The system check that `manage.py check` and `migrate` run."""
    return [checks.Error(fault, id="graphprune.E001") for fault in read_setting()[1]]


def _read_entry(label: object, declared: object) -> Entry:
    model = _model(label)
    if not isinstance(declared, Mapping):
        raise ImproperlyConfigured("its value must be a dict, which may be empty")
    for option, value in declared.items():
        _refuse_bad_option(option, value)

    # A source that is spelled out, as for --source, has an equals sign. Any other is a model's label.
    keywords, sources = dict(declared), declared.get("sources", ())
    if "sources" in keywords:
        keywords["sources"] = [source for source in sources if "=" in source]
    generic_sources = tuple(_generic_source(model, source) for source in sources if "=" not in source)
    return Entry(str(label), model, keywords, generic_sources)


def _refuse_bad_option(option: object, value: object) -> None:
    if option in _LISTS:
        if not isinstance(value, list | tuple) or not all(isinstance(item, str) for item in value):
            raise ImproperlyConfigured(f"{option!r} must be a list of strings")
    elif isinstance(option, str) and option in _SINGLE_VALUES:
        types, wanted = _SINGLE_VALUES[option]
        if value is not None and (not isinstance(value, types) or isinstance(value, bool)):
            raise ImproperlyConfigured(f"{option!r} must be {wanted}")
    else:
        raise ImproperlyConfigured(f"{option!r} is no option; give one of {', '.join([*_LISTS, *_SINGLE_VALUES])}")


def _model(label: object) -> Any:
    try:
        return apps.get_model(str(label))
    except (LookupError, ValueError):
        raise ImproperlyConfigured(f"{label!r} is no installed model; write app_label.ModelName") from None


def _generic_source(model: Any, label: str) -> GenericSource:
    # A GenericForeignKey is known by its attributes, because its class can be imported only with contenttypes.
    keys = [field for field in model._meta.private_fields if hasattr(field, "ct_field") and hasattr(field, "fk_field")]
    if len(keys) != 1:
        raise ImproperlyConfigured(
            f"the source {label!r} needs one GenericForeignKey, and {model._meta.label} has {len(keys)}; "
            "spell the source out as COLUMN=TABLE.COLUMN"
        )
    (key,) = keys
    id_field, content_type_field = map(model._meta.get_field, (key.fk_field, key.ct_field))
    return GenericSource(_model(label), id_field.column, content_type_field.column, key.for_concrete_model)
