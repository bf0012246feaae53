"""A small Django app whose posts have tags and labels."""

from django.db import models
from taggit.managers import TaggableManager


class Label(models.Model):
    id = models.AutoField(primary_key=True)
    name = models.CharField(max_length=40, unique=True)


class Post(models.Model):
    id = models.AutoField(primary_key=True)
    labels = models.ManyToManyField(Label)
    tags = TaggableManager()
