"""The suspects that only a first attach and a dry run look for, and the refusal that lists them."""

import json
import re
import subprocess

import psycopg
import pytest

import graphprune
from tests.graphs import attach
from tests.hosts.support import collect, problems, values
from tests.support import ROOT, until

MD5 = "0cc175b9c0f1b6a831c399e269772661"
UUID = "6f1e0c1a-8d5b-4c5e-9a57-3b2f0d9e7c41"
ASSETS = f"""
    CREATE DOMAIN asset_key AS integer;
    CREATE TABLE media_assets (
        id asset_key PRIMARY KEY, md5 text UNIQUE, name text UNIQUE, guid uuid UNIQUE, note text
    );
    CREATE TABLE uploads (asset_id integer PRIMARY KEY REFERENCES media_assets);
    INSERT INTO media_assets VALUES (1, '{MD5}', 'sunset.png', '{UUID}'), (2, 'other', 'seven.7', NULL);
    INSERT INTO uploads VALUES (1), (2)
"""
CONTENT_TYPES = """
    CREATE TABLE django_content_type (id integer PRIMARY KEY, app_label text, model text);
    INSERT INTO django_content_type VALUES (7, 'media', 'asset'), (8, 'blog', 'post');
    CREATE TABLE x (content_type_id integer REFERENCES django_content_type, object_id integer);
"""


@pytest.fixture
def assets(db):
    db(ASSETS)
    return db


def refusal(db, table="media_assets", **options):
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as refused:
        attach(db, table, **options)
    return f"{refused.value.diag.message_primary}\n{refused.value.diag.message_hint}"


def follow(db, said):
    """Does what a refusal says, with the command's words as a shell would read them. Returns those words."""
    for statement in re.findall(r"^  (CREATE INDEX .*)", said, re.M):
        db(statement)
    (command,) = re.findall(r"^  graphprune (.*)", said, re.M)
    words = subprocess.check_output(["bash", "-c", rf"printf '%s\0' {command}"], text=True).split("\0")[:-1]
    db.json(*words)
    return words


def holding(type, value):
    return f"CREATE TABLE x (c {type}); INSERT INTO x VALUES ('{value}')"


def typed(*types, columns="target_type text, target_id bigint"):
    return f"CREATE TABLE x ({columns}); INSERT INTO x VALUES " + ", ".join(f"('{type}', '1')" for type in types)


ANYWHERE = ':$.** ? (@.type() != "object")'

# What the host has, words of the evidence, and the option that is suggested.
SUSPECTS = {
    "a unique column's name": ("CREATE TABLE x (md5 text)", "named like", "--uses x.md5=md5"),
    "that name in camel case": ('CREATE TABLE x ("oldMd5s" text[])', "named like", '--uses x."oldMd5s"=md5'),
    "a common name with the noun": ("CREATE TABLE x (asset_name text)", "named like", "--uses x.asset_name=name"),
    "the noun in the table": ("CREATE TABLE asset_log (guid uuid)", "named like", "--uses asset_log.guid=guid"),
    "the table's whole name": ("CREATE TABLE x (media_assets_id int)", "looks like", "--uses x.media_assets_id"),
    "a value in a unique column": (holding("text UNIQUE", MD5).replace("(c ", "(md5 "), "holds", "--uses x.md5=md5"),
    "the key's domain": ("CREATE TABLE x (c asset_key)", "asset_key", "--uses x.c"),
    "an array of that domain": ("CREATE TABLE x (c asset_key[])", "asset_key", "--uses x.c"),
    "another schema": ("CREATE SCHEMA s CREATE TABLE x (asset_id int)", "looks like a use", "--uses s.x.asset_id"),
    "a whole value": (holding("varchar(40)", MD5), "holds values of public.media_assets.md5", "--uses x.c=md5"),
    "a uuid": (holding("uuid", UUID), "media_assets.guid", "--uses x.c=guid"),
    "a uuid spelled another way": (holding("text", UUID.upper().replace("-", "")), "guid", "--uses x.c=guid"),
    "an array": (holding("text[]", f"{{a, NULL, {MD5}}}"), "in an array", "--uses x.c=md5"),
    "jsonb": (holding("jsonb", f'{{"a": [{{"b": "{MD5}"}}]}}'), "in JSON", f"--uses x.c=md5{ANYWHERE}"),
    "json with a NUL": (holding("json", f'["\\u0000", "{UUID}"]'), "in JSON", f"--uses x.c=guid{ANYWHERE}"),
    "a value in another entity": (
        f"UPDATE media_assets SET note = '{MD5}' WHERE id = 2",
        "holds values",
        "--uses media_assets.note=md5",
    ),
    "a value in a partition": (
        "CREATE TABLE x (c text) PARTITION BY LIST (c); CREATE TABLE rest PARTITION OF x DEFAULT;"
        f"INSERT INTO x VALUES ('{MD5}')",
        "holds values",
        "--uses x.c=md5",
    ),
    "a value in the newest of many rows": (
        f"CREATE TABLE x AS SELECT repeat('y', 500) c FROM generate_series(1, 5000); INSERT INTO x VALUES ('{MD5}')",
        "holds values",
        "--uses x.c=md5",
    ),
    "a type in Rails": (
        typed("Post", "Media::Asset"),
        "goes with target_type",
        "--uses x.target_id WHERE target_type = 'Media::Asset'",
    ),
    "a type in Laravel": (
        typed(r"App\Models\MediaAsset", columns='"ownerType" varchar, "ownerId" text'),
        "goes with",
        r"""--uses x."ownerId" WHERE "ownerType" = 'App\Models\MediaAsset'""",
    ),
    "a type in Django": (
        CONTENT_TYPES + "INSERT INTO x VALUES (7, 1), (8, 2)",
        "goes with content_type_id",
        "--uses x.object_id WHERE content_type_id = '7'",
    ),
}


@pytest.mark.parametrize("case", SUSPECTS)
def test_a_suspect_is_refused_with_evidence_that_quotes_no_value_and_a_command_that_works(assets, case):
    setup, evidence, option = SUSPECTS[case]
    assets(setup)
    said = refusal(assets)
    assert evidence in said
    assert [value for value in (MD5, UUID, "sunset") if value in said] == []

    assets("BEGIN")
    attach(assets, "media_assets", ignore=[re.match(r'--\w+ ([\w."]+)', option)[1]])
    assets("ROLLBACK")
    assert " ".join(follow(assets, said)) == f"attach public.media_assets {option}"
    assert problems(assets) == []


# What the host has, in a column x.c that names the first asset inside its text.
IN_TEXT = {
    "the name of a JSON field": holding("jsonb", f'{{"{UUID}": 1}}'),
    "Markdown": holding("text", f"# Hi\n![a](https://h/files/{UUID}/a.png)"),
    "JSON that escapes its URL": holding("json", f'["see\\n\\/f\\/{MD5}\\n", "\\u0000"]'),
    "a word": holding("text", "Look at sunset.png."),
    "a word in a URL": holding("text", f'<img src="/f/{MD5}.jpg?w=1">'),
    "a uuid with a prefix": holding("text", f"asset-{UUID}"),
    "JSON in text": holding("text", f'["{UUID}"]'),
    "JSON with a whole value and a URL": holding("jsonb", f'{{"a": "{UUID}", "b": "https://h/f/{UUID}"}}'),
    "a whole value of one column and a word of another": holding("text[]", f"{{{UUID}, /f/{MD5}}}"),
    "whole values and URLs in other rows": holding("text", MD5) + f", ('/f/{MD5}')",
    "whole values and URLs in other partitions": f"""
        CREATE TABLE x (c text) PARTITION BY LIST (c); CREATE TABLE rest PARTITION OF x DEFAULT;
        CREATE TABLE whole PARTITION OF x FOR VALUES IN ('{MD5}'); INSERT INTO x VALUES ('{MD5}'), ('/f/{MD5}')""",
    "a URL in a column that is named like a use": "ALTER TABLE uploads RENAME asset_id TO c;"
    + holding("text", f"/f/{MD5}"),
}


@pytest.mark.parametrize("case", IN_TEXT)
def test_the_command_for_keys_inside_text_keeps_what_they_name(assets, case):
    assets(IN_TEXT[case])
    said = refusal(assets)
    assert "as words" in said and [value for value in (MD5, UUID, "sunset") if value in said] == []
    assert "--ignore" not in follow(assets, said)
    assets("DELETE FROM uploads"), collect(assets)
    assert (values(assets, "media_assets", "id"), problems(assets)) == ({1}, [])
    assets("DELETE FROM x"), collect(assets)
    assert values(assets, "media_assets", "id") == set()


def test_that_command_also_keeps_keys_that_are_too_short_to_be_searched_for(assets):
    assets(holding("text", "Look at sunset.png and /f/seven.7!"))
    follow(assets, refusal(assets))
    assets("DELETE FROM uploads"), collect(assets)
    assert values(assets, "media_assets", "id") == {1, 2}


def test_a_whole_value_is_not_searched_for_words(assets):
    assets(f"UPDATE media_assets SET name = '{MD5}.png' WHERE id = 1; {holding('text', MD5 + '.png')}")
    assert follow(assets, refusal(assets))[2:] == ["--uses", "x.c=name"]


def test_keys_that_were_seen_under_another_type_are_kept_too(db):
    other = UUID.replace("6", "7")
    db(f"""
        CREATE TABLE photos (id uuid PRIMARY KEY); INSERT INTO photos VALUES ('{UUID}'), ('{other}');
        CREATE TABLE x (owner_type text, owner_id uuid); INSERT INTO x VALUES ('Photo', '{UUID}'), ('Scan', '{other}')
    """)
    follow(db, refusal(db, "photos"))
    db("SELECT graphprune.rescan('public.photos')"), collect(db)
    assert len(values(db, "photos", "id")) == 2


@pytest.mark.parametrize(
    "table, column",
    [
        ("photos", "photo_id bigint"),
        ("photos", "cover_photo_id integer UNIQUE"),
        ("photos", '"photoId" integer'),
        ("photos", "photoid text"),
        ("photos", "photo_ids integer[]"),
        ("categories", "category_id integer"),
        ("status", "status_id integer"),
        ('"BlogPost"', '"lastBlogPostID" integer'),
    ],
)
def test_a_column_that_is_named_for_the_table_keeps_its_rows_once_the_command_is_pasted(db, table, column):
    db(f"""
        CREATE TABLE {table} (id integer PRIMARY KEY, uuid uuid UNIQUE); INSERT INTO {table} VALUES (1), (2);
        CREATE TABLE sightings ({column}, uuid uuid); INSERT INTO sightings VALUES ('{"{1}" if "[]" in column else 1}')
    """)
    follow(db, refusal(db, table))
    db.json("rescan"), collect(db)
    assert values(db, table, "id") == {1}


def test_a_column_that_is_named_for_the_table_and_cannot_hold_its_key_names_a_unique_column(assets):
    assets("CREATE TABLE x (media_asset_id uuid)")
    assert follow(assets, refusal(assets))[2:] == ["--uses", "x.media_asset_id=guid"]


def test_only_the_search_looks_for_the_tables_name(db):
    db("CREATE TABLE photos (id int PRIMARY KEY); CREATE TABLE albums (cover int PRIMARY KEY REFERENCES photos)")
    attach(db, "photos")
    db("CREATE TABLE sightings (photo_id integer)")
    assert problems(db) == []
    assert "sightings.photo_id" in db.json("attach", "photos", "--dry-run", status=1)["errors"][0]


@pytest.mark.parametrize("use", ["held", "{name}"])
@pytest.mark.parametrize("name, type", [("gid", "text UNIQUE"), ("app_id", "uuid PRIMARY KEY")])
def test_a_unique_column_that_every_table_has_is_no_suspect(db, name, type, use):
    for table in ("items", "users", "orders"):
        db(f"CREATE TABLE {table} ({name} {type} NOT NULL); INSERT INTO {table} VALUES (gen_random_uuid())")
    use = use.format(name=name)
    db(f"CREATE TABLE picks ({use} {type.split()[0]} REFERENCES items ({name})); CREATE INDEX ON picks ({use})")
    attach(db, "items")
    assert problems(db) == []


def test_a_tables_own_unique_column_is_no_suspect(assets):
    assets("ALTER TABLE media_assets ADD media_asset_id integer UNIQUE, ADD old_md5 text UNIQUE")
    assets("CREATE TABLE x (md5 text PRIMARY KEY)")
    attach(assets, "media_assets", uses=["x.md5=md5"])
    assert problems(assets) == []


NEWEST_ROWS = {
    "a bulk insert": f"""
        CREATE TABLE x AS SELECT CASE n WHEN 9000 THEN '{MD5}' ELSE repeat('y', 500) END c
        FROM generate_series(1, 9000) n""",
    "a delete": f"""
        CREATE TABLE x (c text, n integer);
        INSERT INTO x SELECT CASE n WHEN 5000 THEN '{MD5}' ELSE repeat('y', 500) END, n FROM generate_series(1, 9000) n;
        DELETE FROM x WHERE n > 5000""",
    "more items than are read": f"""
        CREATE TABLE x AS SELECT array_fill('y'::text, '{{100}}') c FROM generate_series(1, 3000);
        INSERT INTO x VALUES ('{{{MD5}}}')""",
}


@pytest.mark.parametrize("server", ["cluster", "pg18"])
@pytest.mark.parametrize("case", NEWEST_ROWS)
def test_the_newest_rows_are_sampled(request, server, case):
    with request.getfixturevalue(server).database() as db:
        db(ASSETS), db(NEWEST_ROWS[case])
        assert "x.c holds values" in refusal(db)


NEAR_MISSES = {
    "a part of the table's name": "CREATE TABLE x (media_id int, multimedia_asset int, media_asset_group_id int)",
    "names": """
        CREATE TABLE users (name text, display_name text, guid uuid, md5 integer, md5_count text, basset_name text);
        ALTER TABLE media_assets ADD display_name text""",
    "a key to elsewhere": f"""
        CREATE TABLE sums (sum text PRIMARY KEY); CREATE TABLE x (md5 text REFERENCES sums);
        CREATE DOMAIN other_key AS integer; CREATE TABLE y (c other_key); CREATE VIEW v AS SELECT '{MD5}' AS md5""",
    "another tenant": f"""
        CREATE SCHEMA s CREATE TABLE media_assets (id integer) CREATE TABLE x (asset_id integer, md5 text);
        INSERT INTO s.x VALUES (1, '{MD5}')""",
    "short, partial and integer values": f"""
        CREATE TABLE x (a text, b text, c integer, d jsonb);
        INSERT INTO x VALUES ('seven.7', 'a{MD5}', 1, '[1, "1"]')""",
    "an entity's own values": "UPDATE media_assets SET note = '/files/' || md5 || '/' || name",
    "types of other tables": typed("Post", "MediaAssetGroup", "Asset"),
    "a type with no id": typed("MediaAsset", columns="target_type text, owner_id bigint"),
    "a content type of another table": CONTENT_TYPES + "INSERT INTO x VALUES (8, 1)",
}


@pytest.mark.parametrize("case", NEAR_MISSES)
def test_what_a_first_attach_lets_pass(assets, case):
    assets(NEAR_MISSES[case])
    assert assets.json("attach", "media_assets")["warnings"] == []


def test_a_key_named_id_makes_suspects_only_right_after_the_noun(db):
    db("""
        CREATE TABLE categories (id uuid PRIMARY KEY);
        CREATE TABLE post_categories (id uuid, post_id uuid, category_id uuid, category_group_id uuid)
    """)
    assert follow(db, refusal(db, "categories"))[2:] == ["--uses", "post_categories.category_id"]


def test_a_column_that_is_unique_only_among_some_rows_makes_suspects_too(assets):
    assets("CREATE UNIQUE INDEX ON media_assets (note) WHERE id > 1; CREATE TABLE posts (note text)")
    said = refusal(assets)
    assert "posts.note is named like" in said and "no use can read" in said and "UNIQUE" not in said
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState) as refused:
        attach(assets, "media_assets")
    assert json.loads(refused.value.diag.message_detail)["declare"] is None and "graphprune attach" not in said


@pytest.mark.parametrize("key", ["tenant_id, id", "id, tenant_id"])
@pytest.mark.parametrize("type, value", [("integer", "1"), ("integer[]", "{1}"), ("jsonb", '{"a": 1}')])
def test_the_tenant_in_a_key_of_two_columns_is_no_suspect_and_is_suggested_beside_one(db, key, type, value):
    db(f"""
        CREATE TABLE doc (id integer, tenant_id integer, PRIMARY KEY ({key}));
        CREATE TABLE page (
            doc_id integer PRIMARY KEY, tenant_id integer,
            FOREIGN KEY (doc_id, tenant_id) REFERENCES doc (id, tenant_id)
        );
        CREATE TABLE log (doc_id {type}, tenant_id integer);
        INSERT INTO doc VALUES (1, 7), (1, 8); INSERT INTO log VALUES ('{value}', 7)
    """)
    said = refusal(db, "doc")
    assert "log.doc_id looks like" in said and "tenant_id looks like" not in said
    assert follow(db, said)[3].startswith("log.(tenant_id, doc_id)")
    db("SELECT graphprune.rescan('public.doc')"), collect(db)
    assert values(db, "doc", "tenant_id") == {7}


def test_the_refusal_that_the_manual_shows(db):
    db("""
        CREATE TABLE hashtags (id bigint PRIMARY KEY);
        CREATE TABLE follows (hashtag_id bigint PRIMARY KEY REFERENCES hashtags);
        CREATE TABLE profiles_hashtags (hashtag_id bigint PRIMARY KEY); CREATE TABLE click_log (hashtag_id bigint)
    """)
    (shown,) = re.findall(r"```text\n(.*?)```", (ROOT / "docs/attaching.md").read_text(), re.S)
    assert db.cli("attach", "hashtags").stderr.startswith(shown)


def test_a_text_key_in_json_is_a_suspect_and_then_a_use_by_path(db):
    db(f"""
        CREATE TABLE budget (budget_id text PRIMARY KEY);
        CREATE TABLE member (budget_id text PRIMARY KEY REFERENCES budget);
        CREATE TABLE team (metadata jsonb);
        INSERT INTO budget VALUES ('{UUID}'), ('unneeded'); INSERT INTO member TABLE budget;
        INSERT INTO team VALUES ('{{"member_budget": "{UUID}"}}')
    """)
    assert "team.metadata holds values of public.budget.budget_id in JSON" in refusal(db, "budget")
    attach(db, "budget", uses=["team.metadata:$.member_budget"])
    db("DELETE FROM member"), collect(db)
    assert values(db, "budget", "budget_id") == {UUID}


@pytest.mark.parametrize("case", ["a whole value", "jsonb", "a type in Rails", "a type in Django"])
def test_the_suggested_use_keeps_the_row_until_it_goes(assets, case):
    assets(SUSPECTS[case][0])
    follow(assets, refusal(assets))
    assets("DELETE FROM uploads"), collect(assets)
    assert values(assets, "media_assets", "id") == {1}
    assets("DELETE FROM x"), collect(assets)
    assert values(assets, "media_assets", "id") == set()


def test_a_use_by_a_common_name_makes_no_suspect_of_every_name(assets):
    assets("CREATE TABLE asset_log (name text PRIMARY KEY); CREATE TABLE users (name text, first_name text)")
    attach(assets, "media_assets", uses=["asset_log.name=name"])
    assert problems(assets) == []


def test_once_a_table_is_attached_only_a_dry_run_searches(assets):
    attach(assets, "media_assets")
    assets(f"CREATE TABLE posts (md5 text); {holding('text', MD5)}")
    attach(assets, "media_assets"), attach(assets, "media_assets", replace=True), assets.json("attach", "media_assets")
    assert problems(assets) == []
    (error,) = assets.json("attach", "media_assets", "--dry-run", status=1)["errors"]
    assert "posts.md5 is named like" in error and "x.c holds values" in error


def test_the_command_samples_once(assets):
    assets("CREATE TABLE x (c text); INSERT INTO x VALUES ('some text')")
    # The plan tries the keep rule after its search, so a second search would find the value. TRUNCATE shows that the
    # sampled table is not locked any longer.
    assets("""
        CREATE FUNCTION slow() RETURNS boolean LANGUAGE plpgsql AS 'BEGIN PERFORM t.gate(); RETURN false; END'
    """)
    open_gate = assets.close_gate()
    attaching = assets.start("attach", "media_assets", "--keep=public.slow()")
    until(assets.at_gate)
    assets("SET lock_timeout = '20 s'; TRUNCATE x")
    assets("INSERT INTO x VALUES (%s)", MD5)
    open_gate()
    assert attaching.popen.wait() == 0, attaching.log


def test_one_refusal_has_every_suspect_and_index_and_repeats_what_was_given(assets):
    assets("".join(f"CREATE TABLE use{n} (a integer REFERENCES media_assets);" for n in range(21)))
    assets(f"CREATE TABLE log (asset_id int); CREATE TABLE posts (md5 text); {holding('uuid', UUID)}")
    assets("CREATE TABLE later (old_c uuid)")
    rule = "name = 'two  spaces' -- why\nOR name = E'\\\\'"
    done = assets.cli("attach", "media_assets", "--ignore=log.asset_id", "--keep", rule, "--daily-limit=5")
    assert (done.returncode, done.stdout, done.stderr.count("CREATE INDEX CONCURRENTLY")) == (1, "", 24), done.stderr
    assert max(len(line) for line in done.stderr.splitlines() if "graphprune" not in line) <= 120
    assert follow(assets, done.stderr) == [
        *("attach", "public.media_assets", "--keep", rule, "--daily-limit", "5", "--ignore", "log.asset_id"),
        *("--uses", "posts.md5=md5", "--uses", "x.c=guid", "--uses", "later.old_c=guid"),
    ]


def test_tables_that_cannot_be_sampled_are_named_and_stop_nothing(assets):
    for table in ("busy", "guarded"):
        assets(f"CREATE TABLE {table} AS SELECT '{MD5}' AS a, 'more text' AS b")
    assets("ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    assets("CREATE TABLE odd (c json); INSERT INTO odd VALUES ('[1e999999]')")
    assets.superuser(f"CREATE SCHEMA private; CREATE TABLE private.x AS SELECT '{MD5}' AS a, 1 AS asset_id")
    assets.session()("BEGIN; LOCK busy")
    assert "private.x.asset_id looks like a use" in refusal(assets)
    warnings = assets.json("attach", "media_assets", "--ignore=private.x.asset_id")["warnings"]
    assert sorted(re.search(r"(\w+): (.*);", warning).groups() for warning in warnings) == [
        ("failed", "public.odd"),
        ("locked", "public.busy"),
        ("rows", "private.x, public.guarded"),
    ]


def test_huge_values_hide_no_suspect_beside_them(assets):
    assets(f"""
        CREATE TABLE x (body text, doc jsonb, list text[]);
        INSERT INTO x SELECT '{MD5} ' || huge, to_jsonb(huge), ARRAY[huge] FROM repeat('long word ', 2000000) huge;
        INSERT INTO x VALUES (NULL, '"{MD5}"', '{{{MD5}}}')
    """)
    assert re.findall(r"^  x\.(\w+) holds", refusal(assets), re.M) == ["body", "doc", "list"]


@pytest.mark.parametrize("way", ["dry run", "command", "python"])
def test_attach_outlasts_a_short_statement_timeout(bare, way):
    bare(
        """
        CREATE TABLE tag (id integer PRIMARY KEY, name text UNIQUE);
        CREATE TABLE post_tag (tag_id integer PRIMARY KEY REFERENCES tag);
        INSERT INTO tag SELECT generate_series(1, %s);
        CREATE FUNCTION slow(integer) RETURNS boolean LANGUAGE sql AS 'SELECT pg_sleep(0.2) IS NULL WHERE $1 = 1'
    """.replace("%s", "400000" if way == "command" else "400")
    )
    bare(f"ALTER DATABASE {bare.conn.info.dbname} SET statement_timeout = '150 ms'")
    rule = "CASE WHEN id = 1 THEN public.slow(id) ELSE false END"
    if way == "python":
        assert graphprune.attach(bare.dsn, "tag", keep=rule) == "public.tag"
    else:
        plan = bare.json("attach", "tag", "--keep", rule, *(["--dry-run"] if way == "dry run" else []))
        assert plan["unused"] == bare("SELECT count(*) FROM tag")


def test_the_plan_names_the_triggers_that_a_delete_fires(assets):
    assets("""
        CREATE TABLE sizes (asset_id integer PRIMARY KEY REFERENCES media_assets);
        CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER purge AFTER DELETE ON media_assets FOR EACH ROW EXECUTE FUNCTION nothing();
        CREATE TRIGGER recount AFTER INSERT OR DELETE ON sizes EXECUTE FUNCTION nothing();
        CREATE TRIGGER stamp AFTER INSERT ON media_assets EXECUTE FUNCTION nothing();
        CREATE TRIGGER unrelated AFTER DELETE ON uploads EXECUTE FUNCTION nothing()
    """)
    attach(assets, "media_assets", owns=["sizes.asset_id"])
    assert re.findall(r"fires the trigger (\w+)", assets.cli("attach", "media_assets").stdout) == ["purge", "recount"]
