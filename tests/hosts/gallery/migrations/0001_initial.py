from django.db import migrations, models


def key():
    return "id", models.AutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")


class Migration(migrations.Migration):
    dependencies = (("contenttypes", "0002_remove_content_type_name"),)
    operations = (
        migrations.CreateModel("Image", [key(), ("file", models.CharField(max_length=40, db_index=True, default=""))]),
        migrations.CreateModel("Thumbnail", [], options={"proxy": True}, bases=("gallery.image",)),
        migrations.CreateModel(
            "Album",
            [
                key(),
                ("cover", models.ForeignKey("gallery.Image", models.PROTECT, null=True)),
                ("layout", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            "Pin",
            [
                key(),
                ("content_type", models.ForeignKey("contenttypes.ContentType", models.CASCADE)),
                ("object_id", models.IntegerField(db_index=True)),
            ],
        ),
        migrations.CreateModel(
            "Follow",
            [
                key(),
                ("kind", models.ForeignKey("contenttypes.ContentType", models.CASCADE)),
                ("target", models.IntegerField(db_index=True)),
            ],
        ),
        migrations.CreateModel("Unmanaged", [key()], options={"managed": False}),
    )
