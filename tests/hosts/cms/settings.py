"""The settings that the Wagtail tests start Django with."""

import os

from psycopg.conninfo import conninfo_to_dict

options = conninfo_to_dict(os.environ["DATABASE_URL"])
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": options.pop("dbname"), "OPTIONS": options}}
INSTALLED_APPS = ["django.contrib.auth", "django.contrib.contenttypes", "taggit", "wagtail", "tests.hosts.cms"]
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
SECRET_KEY = "for tests"
STATIC_URL = "/static/"
