"""A host's database with two graphs, `app` and `blog.tag`, that each have more uses than their main one."""

from tests.graphs import BOTH_KINDS, Graph, attach

_APP = {"schema": "app", "drafts": "invalidated_memory_units", "array": "entity_ids"}
_BLOG = {
    "schema": "blog", "type": "integer", "other_columns": "bank_id text DEFAULT 'b', name text",
    "uses": "post_tag", "item": "post_id", "item_type": "integer", "drafts": "drafts", "array": "tag_ids",
}  # fmt: skip

DEFERRED = """
    ALTER TABLE {schema}.pins ALTER CONSTRAINT pin DEFERRABLE INITIALLY DEFERRED; SELECT graphprune.attach({graph})
"""


def build(db, kinds=BOTH_KINDS):
    """Makes these graphs. A schema graph takes the place of the one that its database has in `public`."""
    if "schema" in kinds:
        db("SELECT graphprune.detach('public')")
        db("DROP TABLE " + db("SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = 'public'"))
    for kind in kinds:
        SiteGraph(db, kind).build()
    db("SELECT t.forget()")


class SiteGraph(Graph):
    """Its entities are also used by `pins`, through a foreign key, and by {drafts}, through the array {array}."""

    TABLES = (*Graph.TABLES, "drafts")

    def __init__(self, db, kind, **names):
        super().__init__(db, kind, **(_APP if kind == "schema" else _BLOG) | names)

    def build(self):
        super().build()
        if self.use_kind.has_tenant:
            self("ALTER TABLE {entities} ADD UNIQUE (id)")
        self("""
            CREATE TABLE {schema}.pins (
                pinned {type} CONSTRAINT pin REFERENCES {entities} (id) ON DELETE CASCADE, note text
            );
            CREATE INDEX ON {schema}.pins (pinned);
            CREATE TABLE {drafts} ({array} {type}[])
        """)
        if self.kind == "schema":
            self("INSERT INTO {schema}.memory_units (id, bank_id, text) VALUES ({U}, 'b', ''), ({V}, 'b', '')")
            self("SELECT graphprune.attach({graph})")
        else:
            attach(self.db, self.table, uses=[self.sql("{drafts}.{array}=id")])

    def write(self, names, session=None):
        """Every kind of write to every table. The first name is left in use, and the second has lost its use."""
        kept, lost = (f"{{{name}}}" for name in names.split())
        self.add(names, session)
        self(
            f"""
            UPDATE {{entities}} SET {{label}} = {{label}} WHERE {{id}} = {kept};
            UPDATE {{uses}} SET {{item}} = {{V}} WHERE {{column}} = {lost};
            UPDATE {{uses}} SET {{column}} = {kept} WHERE {{column}} = {lost};
            DELETE FROM {{uses}} WHERE {{item}} = {{V}};
            INSERT INTO {{schema}}.pins VALUES ({lost}); UPDATE {{schema}}.pins SET note = '';
            DELETE FROM {{schema}}.pins;
            INSERT INTO {{drafts}} VALUES (ARRAY[{lost}::{{type}}]); DELETE FROM {{drafts}}
        """,
            session,
        )
        if self.kind == "schema":
            self(
                f"""
                INSERT INTO {{schema}}.entity_cooccurrences VALUES ({kept}, {lost}) ON CONFLICT DO NOTHING;
                UPDATE {{schema}}.entity_cooccurrences SET entity_id_1 = entity_id_1
            """,
                session,
            )
