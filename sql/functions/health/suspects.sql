-- Suspects: columns that may hold keys of a graph, and that have neither a foreign key nor a role. PostgreSQL cannot
-- see such a use, so a delete beside it would leave it dangling. Every batch looks for the kinds in this file.

-- Each suspect with its evidence, and with the option that would declare it.
CREATE OR REPLACE FUNCTION graphprune._suspects(g graphprune._attached)
RETURNS TABLE (reference text, evidence text, declaration text)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF NOT g.asks_for_roles THEN
        RETURN;
    END IF;
    RETURN QUERY
    SELECT DISTINCT ON (spelled) spelled, s.evidence, graphprune._declaration_of(g, s.model, spelled)
    FROM (
        SELECT t.host_table, t.column_name, t.model, t.evidence FROM graphprune._name_takers(g) t
        UNION ALL
        SELECT
            n.host_table, n.column_name,
            jsonb_populate_record(NULL::graphprune._ref, jsonb_build_object('role', 'use', 'path', n.path)),
            format('looks like a use of %s, and has no foreign key', g.table_oid::regclass)
        FROM graphprune._named_like_a_use(g) n
    ) s, LATERAL (
        SELECT concat(quote_ident(nullif(n.schema_name, g.schema_name)) || '.', format('%I.%I', n.table_name, s.column_name))
            COLLATE "default"
        FROM graphprune._names_of(s.host_table) n
    ) names (spelled)
    WHERE NOT EXISTS (SELECT FROM unnest(g.refs) r WHERE r.host_table = s.host_table AND s.column_name = ANY (r.columns))
    ORDER BY spelled, (s.model).mark;
END
$$;

-- The option of `attach` that would declare the column p_spelled just as the reference r is declared.
CREATE OR REPLACE FUNCTION graphprune._declaration_of(g graphprune._attached, r graphprune._ref, p_spelled text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT CASE r.role WHEN 'source' THEN '--source ' WHEN 'use' THEN '--uses ' ELSE '--owns ' END
        || graphprune._shell_word(concat(
            CASE WHEN r.role = 'source' THEN quote_ident(r.targets[1]) || '=' END,
            p_spelled,
            CASE WHEN r.role IN ('use', 'owned') AND r.targets <> (g.key).columns THEN '=' || quote_ident(r.targets[1]) END,
            ':' || r.path,
            ' WHERE ' || quote_ident(r.condition_column) || ' = ' || quote_literal(r.condition_value)))
$$;

-- A reference follows its table and column through renames. If another then takes the name that it was declared
-- under, as when a migration swaps a filled copy in, the application now writes that one, and we do not watch it.
CREATE OR REPLACE FUNCTION graphprune._name_takers(g graphprune._attached)
RETURNS TABLE (host_table oid, column_name name, model graphprune._ref, evidence text)
LANGUAGE sql STABLE
AS $$
    SELECT a.attrelid, a.attname, r, format('has the name that %s had when it was attached', graphprune._spell(r))
    FROM unnest(g.refs) r,
        LATERAL (
            SELECT graphprune._table(coalesce(r.declared_schema, g.schema_name), r.declared_table)
            WHERE (coalesce(r.declared_schema, g.schema_name), r.declared_table, r.declared_column)
                <> (r.schema_name, r.table_name, r.columns[1])
            OFFSET 0
        ) taker (host_table),
        graphprune._column(taker.host_table, r.declared_column) a
    WHERE r.role <> 'ignored' AND graphprune._is_readable(r)
      AND (SELECT relkind IN ('r', 'p', 'f') FROM pg_class WHERE oid = taker.host_table)
      AND NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = a.attrelid AND contype = 'f' AND a.attnum = ANY (conkey))
$$;

-- The columns in the graph's schema that could hold a key, have no foreign key, and are named like a use's column.
-- A stem is such a name without its final s.
CREATE OR REPLACE FUNCTION graphprune._named_like_a_use(g graphprune._attached)
RETURNS TABLE (host_table oid, column_name name, path text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_stems text[] := ARRAY(
        SELECT DISTINCT regexp_replace(c, '(?<=.)s$', '')
        FROM graphprune._uses(g) r, unnest(r.columns) c
        WHERE r.form NOT IN ('json', 'text') AND c <> 'id' AND r.condition_column IS NULL
          AND (cardinality(r.columns) = 1 OR r.targets[array_position(r.columns, c)] = ANY ((g.key).columns[cardinality((g.key).columns):]))
    );
    -- These patterns are a cheap first test, which the catalog's index answers alone. They leave out each stem's first
    -- letter, which may change its case.
    v_sieve text[] := ARRAY(SELECT '%' || replace(substr(stem, 2), E'\\', '_') || '%' FROM unnest(v_stems) stem);
    -- A Wagtail draft holds its tags in JSON.
    v_drafts oid :=
        CASE g.table_name WHEN 'taggit_tag' THEN graphprune._table(g.schema_name, 'wagtailcore_revision') END;
    v_class text := (g.key).classes[cardinality((g.key).classes)];
BEGIN
    RETURN QUERY
    WITH named AS MATERIALIZED (
        SELECT d.objid AS host_table, a.attname, NULL AS path
        FROM pg_depend d,
            LATERAL (
                SELECT attname FROM pg_attribute WHERE attrelid = d.objid AND attname LIKE ANY (v_sieve) OFFSET 0
            ) a
        WHERE d.refclassid = 'pg_namespace'::regclass
          AND d.refobjid = (SELECT oid FROM pg_namespace WHERE nspname = g.schema_name)
          AND d.classid = 'pg_class'::regclass
          AND EXISTS (SELECT FROM unnest(v_stems) stem WHERE graphprune._is_named_like(a.attname, stem))
        UNION ALL
        SELECT v_drafts, 'content', '$.*[*].tag' WHERE v_drafts IS NOT NULL
    )
    SELECT c.oid, a.attname, named.path
    FROM named,
        LATERAL (SELECT * FROM pg_class WHERE oid = named.host_table OFFSET 0) c,
        graphprune._column(c.oid, named.attname) a
    WHERE c.relkind IN ('r', 'p')
      AND NOT c.relispartition
      AND NOT (c.oid = g.table_oid AND a.attname = ANY ((g.key).columns))
      AND NOT (c.oid = g.table_oid AND EXISTS (SELECT FROM unnest(g.refs) r WHERE a.attname = ANY (r.targets)))
      AND CASE
        WHEN EXISTS (SELECT FROM pg_constraint WHERE conrelid = c.oid AND contype = 'f' AND a.attnum = ANY (conkey))
            THEN false
        ELSE graphprune._type_class(a.atttypid) IN (v_class, v_class || '[]', 'text', 'text[]', 'json')
      END;
END
$$;

-- For example, tag_ids and parent_tag_id are named like tag_id, and parentTagId is named like tagId.
CREATE OR REPLACE FUNCTION graphprune._is_named_like(p_column name, p_stem text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_column::text IN (p_stem, p_stem || 's')
        OR p_column ~ ('(_' || regexp_replace(p_stem, E'\\W', E'\\\\\\&', 'g') || ')s?$')
        OR p_column ~ ('[a-z0-9]'
            || regexp_replace(upper(left(p_stem, 1)) || substr(p_stem, 2), E'\\W', E'\\\\\\&', 'g') || 's?$')
$$;
