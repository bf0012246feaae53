"""A small Django app whose images are named with no foreign key."""

from django.contrib.contenttypes.fields import GenericForeignKey
from django.contrib.contenttypes.models import ContentType
from django.db import models


class Image(models.Model):
    file = models.CharField(max_length=40, db_index=True, default="")


class Thumbnail(Image):
    class Meta:
        proxy = True


class Album(models.Model):
    cover = models.ForeignKey(Image, models.PROTECT, null=True)
    layout = models.JSONField(default=dict)


class Pin(models.Model):
    content_type = models.ForeignKey(ContentType, models.CASCADE)
    object_id = models.IntegerField(db_index=True)
    pinned = GenericForeignKey()


class Follow(models.Model):
    kind = models.ForeignKey(ContentType, models.CASCADE)
    target = models.IntegerField(db_index=True)
    followed = GenericForeignKey("kind", "target")


class Unmanaged(models.Model):
    class Meta:
        managed = False
