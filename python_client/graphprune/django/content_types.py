"""Which columns hold content types, and which id each model has in one database."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from django.apps import apps as installed_apps
from django.core.exceptions import ObjectDoesNotExist

from graphprune.db.migrate import rows
from graphprune.django import references
from graphprune.django.references import quoted
from graphprune.errors import Error

_KEYS_TO_CONTENT_TYPES = """
    SELECT c.relname, a.attname
    FROM pg_catalog.pg_constraint k
    JOIN pg_catalog.pg_class c ON c.oid = k.conrelid
    JOIN pg_catalog.pg_attribute a ON (a.attrelid, a.attnum) = (k.conrelid, k.conkey[1])
    WHERE k.confrelid = pg_catalog.to_regclass('django_content_type')
"""
_NAMES_A_MODEL = """
    SELECT 1 FROM {table} WHERE {column} = (SELECT id FROM django_content_type WHERE (app_label, model) = (%s, %s))
    LIMIT 1
"""
_SPELL_USE = "SELECT pg_catalog.format('%%s.%%I WHERE %%I = {%%s}', %s::pg_catalog.regclass, %s, %s, %s)"


def has_table(connection: Any, table: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_catalog.to_regclass(%s) IS NOT NULL", [table])
        return bool(cursor.fetchone()[0])


def table_name(model: Any) -> str:
    """The name of a model's table, without quotes or schema."""
    return references.leading_names(quoted(model._meta.db_table))[-1]


def table_read_by(model: Any, option: str, text: str) -> str:
    """The table whose columns a condition reads. For a source and for the rule, that is the entry's own."""
    if option in ("sources", "keep"):
        return table_name(model)
    return "".join(references.leading_names(text)[-2:-1])


def generic_keys(model: Any) -> list[Any]:
    """A GenericForeignKey is known by its attributes, because its class can be imported only with contenttypes."""
    return [field for field in model._meta.private_fields if hasattr(field, "ct_field") and hasattr(field, "fk_field")]


def columns_by_table(connection: Any = None) -> defaultdict[str, set[str]]:
    """The columns with a foreign key to ContentType. A database also knows those of tables that have no model."""
    columns = defaultdict[str, set[str]](set)
    for model in installed_apps.get_models(include_auto_created=True):
        for field in model._meta.local_fields:
            if getattr(getattr(field.related_model, "_meta", None), "db_table", None) == "django_content_type":
                columns[table_name(model)].add(field.column)
    if connection is not None:
        with connection.cursor() as cursor:
            cursor.execute(_KEYS_TO_CONTENT_TYPES)
            for table, column in cursor.fetchall():
                columns[table].add(column)
    return columns


class ContentTypes:
    """One database's content types. They are read past Django's cache of them, which a flush makes wrong."""

    def __init__(self, connection: Any, apps: Any) -> None:
        """`apps` holds the models as the applied migrations have them."""
        self.connection, self.apps = connection, apps
        self.columns = columns_by_table(connection)

    def id_of(self, table: str, label: str) -> int:
        """The id that rows of this table hold for the model, which for a proxy is usually its concrete model's."""
        model = installed_apps.get_model(label)
        keys = [key for host in installed_apps.get_models() if table_name(host) == table for key in generic_keys(host)]
        if all(key.for_concrete_model for key in keys):
            model = model._meta.concrete_model
        # A row made before the migration that renames a model would keep that from renaming the row that is in use.
        self._migrated(model._meta.label)
        # The row is still missing if this app comes before the model's.
        return int(self._rows().get_or_create(app_label=model._meta.app_label, model=model._meta.model_name)[0].pk)

    def label_of(self, id: str) -> str:
        """The model that has this id, or else a blank for the user to fill in."""
        try:
            label = ".".join(self._rows().values_list("app_label", "model").get(pk=id))
        except (Error, ObjectDoesNotExist, ValueError):
            return "app.Model"
        return next((m._meta.label for m in installed_apps.get_models() if m._meta.label_lower == label), label)

    def generic_uses(self, model: Any) -> Iterator[str]:
        """A use for each GenericForeignKey by which some row names the model now."""
        conn = self.connection.connection
        for host in installed_apps.get_models():
            for key in generic_keys(host):
                id_field, type_field = map(host._meta.get_field, (key.fk_field, key.ct_field))
                table = quoted(host._meta.db_table)
                # A proxy or a child inherits the key, but not its columns.
                if host is not type_field.model or not has_table(self.connection, table):
                    continue
                named = (model._meta.concrete_model if key.for_concrete_model else model)._meta
                names_it = _NAMES_A_MODEL.format(table=table, column=quoted(type_field.column))
                if rows(conn, names_it, named.app_label, named.model_name):
                    yield rows(conn, _SPELL_USE, table, id_field.column, type_field.column, named.label)[0][0]

    def _rows(self) -> Any:
        if not has_table(self.connection, "django_content_type"):
            raise Error("there is no table django_content_type")
        return self._migrated("contenttypes.ContentType")._base_manager.using(self.connection.alias)

    def _migrated(self, label: str) -> Any:
        try:
            return self.apps.get_model(label)
        except LookupError:
            raise Error(f"no migration has made the model {label}") from None
