"""What Django loads for "graphprune.django" in INSTALLED_APPS."""

from django.apps import AppConfig
from django.core import checks
from django.db.models.signals import post_migrate

from graphprune.django.attaching import attach_entries
from graphprune.django.entries import check_setting


class GraphpruneConfig(AppConfig):  # type: ignore[misc]
    name = "graphprune.django"
    label = "graphprune"

    def ready(self) -> None:
        checks.register(check_setting, "graphprune")
        post_migrate.connect(attach_entries, sender=self)
