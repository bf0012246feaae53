"""A small Wagtail app with a tagged page."""

from modelcluster.contrib.taggit import ClusterTaggableManager
from modelcluster.fields import ParentalKey
from taggit.models import TaggedItemBase
from wagtail.models import Page


class ArticleTag(TaggedItemBase):
    content_object = ParentalKey("Article", related_name="tagged_items")


class Article(Page):
    tags = ClusterTaggableManager(through=ArticleTag, blank=True)
