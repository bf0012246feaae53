-- The kinds of suspect that the catalog shows, and that only a first attach and a dry run look for. They raise too many
-- false alarms to be allowed to stop a graph after a migration. health/suspects.sql explains suspects and guesses.

CREATE OR REPLACE FUNCTION graphprune._suspects_by_name(g graphprune._attached)
RETURNS TABLE (guess graphprune._ref, evidence text)
LANGUAGE sql STABLE
AS $$
    WITH columns AS MATERIALIZED (SELECT * FROM graphprune._searched_columns(g)),
    key_domain AS MATERIALIZED (
        SELECT t.oid, t.typarray
        FROM graphprune._column(g.table_oid, graphprune._telling_key_column(g)) a
        JOIN pg_type t ON t.oid = a.atttypid AND t.typtype = 'd'
    )
    SELECT
        graphprune._guess_use(g, c.host_table, c.column_name, ARRAY[u.column_name]),
        format('is named like the unique column %s.%I', g.table_oid::regclass, u.column_name)
    FROM graphprune._unique_names(g) u, columns c
    WHERE CASE WHEN graphprune._could_hold(c.class, u.class)
        THEN graphprune._is_named_after(g, u.column_name, c.host_table, c.column_name)
            AND NOT graphprune._is_unique(c.host_table, ARRAY[c.column_name]) END
    UNION ALL
    SELECT
        graphprune._guess_use(g, c.host_table, c.column_name, ARRAY[target]),
        format('looks like a use of %s, and has no foreign key', g.table_oid::regclass)
    FROM (SELECT * FROM columns WHERE graphprune._is_named_for_table(g, column_name) OFFSET 0) c, LATERAL (
        -- It would hold a unique column that it is named like too, or else the key, or else a unique column of its
        -- type.
        SELECT target
        FROM (
            SELECT *,
                CASE WHEN graphprune._is_named_after(g, u.column_name, c.host_table, c.column_name) THEN 1 ELSE 3 END
            FROM graphprune._unique_names(g) u
            UNION ALL
            SELECT key, graphprune._class_of(g.table_oid, key), 2 FROM graphprune._telling_key_column(g) key
        ) targets (target, target_class, rank)
        WHERE graphprune._could_hold(c.class, target_class)
        ORDER BY rank, target
        LIMIT 1
    ) likely
    UNION ALL
    SELECT
        graphprune._guess_use(g, c.host_table, c.column_name, (g.key).columns),
        format('has the type %s, as the key of %s does', d.oid::regtype, g.table_oid::regclass)
    FROM key_domain d
    JOIN columns c ON c.type IN (d.oid, d.typarray)
$$;

-- The schemas in which suspects are searched for. One that has a table of the entities' name is taken to be another
-- tenant's, whose columns name that table's rows.
CREATE OR REPLACE FUNCTION graphprune._searched_schemas(g graphprune._attached)
RETURNS TABLE (schema_oid oid, schema_name name)
LANGUAGE sql STABLE
AS $$
    SELECT n.oid, n.nspname
    FROM pg_namespace n
    WHERE n.nspname = g.schema_name
       OR n.nspname NOT IN ('graphprune', 'graphprune_private', 'information_schema')
        AND NOT starts_with(n.nspname, 'pg_')
        AND NOT EXISTS (
            SELECT FROM pg_class WHERE (relname, relnamespace) = (g.table_name, n.oid) AND relkind IN ('r', 'p'))
        AND NOT EXISTS (
            SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_namespace'::regclass, n.oid, 'e'))
$$;

-- The columns of those schemas that nothing explains, and whose type could hold a key. An extension's own tables are
-- left out, and a partitioned table stands for its partitions.
CREATE OR REPLACE FUNCTION graphprune._searched_columns(g graphprune._attached)
RETURNS TABLE (host_table oid, column_name name, type oid, class text)
LANGUAGE sql STABLE
AS $$
    WITH columns AS MATERIALIZED (
        SELECT a.attrelid, a.attname, a.atttypid
        FROM graphprune._searched_schemas(g) s
        JOIN pg_class c ON c.relnamespace = s.schema_oid,
            graphprune._columns_of(c.oid) a
        WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
          AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e'))
          AND graphprune._is_unexplained(g, a)
          AND NOT (c.oid = g.table_oid AND (
            a.attname IN (SELECT column_name FROM graphprune._unique_names(g))
            OR graphprune._is_unique(c.oid, ARRAY[a.attname])))
    ), classes AS MATERIALIZED (
        -- No plain use reads a numeric, but it may hold keys all the same.
        SELECT atttypid, CASE graphprune._base_type(atttypid) WHEN 'numeric'::regtype THEN 'integer'
            ELSE graphprune._type_class(atttypid) END AS class
        FROM columns
        GROUP BY atttypid
    )
    SELECT attrelid, attname, atttypid, class FROM columns JOIN classes USING (atttypid) WHERE class IS NOT NULL
$$;

-- The attached table's text and uuid columns that are unique by themselves, its key included. A partial index counts,
-- because applications also name rows by a column that is unique only among, say, the rows that are not archived.
CREATE OR REPLACE FUNCTION graphprune._unique_names(g graphprune._attached)
RETURNS TABLE (column_name name, class text)
LANGUAGE sql STABLE
AS $$
    SELECT DISTINCT i.columns[1], class
    FROM graphprune._unique_indexes(g.table_oid) i, graphprune._class_of(g.table_oid, i.columns[1]) class
    WHERE cardinality(i.columns) = 1 AND class IN ('text', 'uuid')
$$;

-- Whether the column p_column of p_table is named like the attached table's column p_unique. A common name counts only
-- beside the attached table's noun, which is the last word of its name: tag_name and tag_stats.name do for tags.name.
CREATE OR REPLACE FUNCTION graphprune._is_named_after(
    g graphprune._attached, p_unique name, p_table oid, p_column name
)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_ending text := graphprune._snake_case(p_unique);
    v_name text := graphprune._snake_case(p_column);
    v_noun text;
BEGIN
    IF strpos(v_name, v_ending) = 0 OR NOT graphprune._is_named_like(v_name::name, v_ending) THEN
        RETURN false;
    ELSIF NOT graphprune._is_common_name(p_unique) THEN
        RETURN true;
    END IF;

    v_noun := graphprune._root(split_part(graphprune._snake_case(g.table_name), '_', -1));
    IF v_ending = 'id' THEN
        -- Neither post_tags.id nor tag_group_id names a tag.
        RETURN graphprune._root(split_part(v_name, '_', -2)) = v_noun;
    ELSIF p_table <> g.table_oid THEN
        v_name := v_name || '_' || (SELECT graphprune._snake_case(table_name) FROM graphprune._names_of(p_table));
    END IF;
    RETURN v_noun IN (SELECT graphprune._root(word) FROM string_to_table(v_name, '_') word);
END
$$;
