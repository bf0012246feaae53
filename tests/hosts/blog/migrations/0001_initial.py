from django.db import migrations, models
from taggit.managers import TaggableManager


class Migration(migrations.Migration):
    dependencies = (("taggit", "__latest__"),)
    operations = (
        migrations.CreateModel(
            "Label",
            [
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("name", models.CharField(max_length=40, unique=True)),
            ],
        ),
        migrations.CreateModel(
            "Post",
            [
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("labels", models.ManyToManyField("blog.Label")),
                ("tags", TaggableManager(through="taggit.TaggedItem", to="taggit.Tag")),
            ],
        ),
    )
