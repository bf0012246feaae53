-- What the passes over pairs and links need of the tables of an agent's memory. Each row is an unfit fault.

-- The tables must exist before their columns can be judged, and the columns before their keys and indexes.
CREATE OR REPLACE FUNCTION graphprune._hook_faults(g graphprune._attached, p_to_read boolean)
RETURNS TABLE (problem text, hint text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_postings oid;
    v_pairs oid;
BEGIN
    IF NOT g.has_pairs THEN
        RETURN;
    ELSIF g.number IS NULL AND g.table_oid IS NULL AND EXISTS (SELECT FROM pg_namespace WHERE nspname = g.schema_name)
    THEN
        RETURN QUERY SELECT f.problem, 'collect a table of your own with graphprune attach TABLE, '
            'or make the built-in tables with graphprune install --create'
        FROM graphprune._entity_faults(g) f;
        RETURN;
    ELSIF g.table_oid IS NULL OR graphprune._plainness_fault(g.table_oid) IS NOT NULL THEN
        -- The core says what is wrong with the entities' own table.
        RETURN;
    ELSIF p_to_read AND 'posting' IN (SELECT role FROM unnest(g.refs))
        AND NOT EXISTS (SELECT FROM graphprune._column_faults(g.schema_name))
    THEN
        RETURN;
    END IF;

    v_postings := graphprune._table(g.schema_name, 'unit_entities');
    v_pairs := graphprune._table(g.schema_name, 'entity_cooccurrences');
    RETURN QUERY
    SELECT
        format('%I.%I %s', g.schema_name, t.name, coalesce(graphprune._plainness_fault(host_table), 'does not exist')),
        CASE WHEN host_table IS NOT NULL THEN 'use a plain table'
            ELSE 'restore it, or collect a table of your own with graphprune attach TABLE' END
    FROM unnest('{unit_entities, entity_cooccurrences, memory_units, memory_links}'::name[]) t (name),
        graphprune._table(g.schema_name, t.name) host_table
    WHERE (t.name NOT LIKE 'memory%' OR graphprune._table(g.schema_name, 'memory_links') IS NOT NULL)
      AND (host_table IS NULL OR graphprune._plainness_fault(host_table) IS NOT NULL);
    IF NOT FOUND THEN
        RETURN QUERY SELECT * FROM graphprune._column_faults(g.schema_name);
    END IF;
    IF NOT FOUND THEN
        RETURN QUERY
        SELECT * FROM graphprune._key_faults(g, v_postings, v_pairs)
        UNION ALL
        SELECT * FROM graphprune._index_faults(v_postings, v_pairs);
    END IF;
END
$$;

-- A column may be of a domain over its type, and a text column may be a varchar.
CREATE OR REPLACE FUNCTION graphprune._column_faults(p_schema text)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        format('%I.%I has no column %I of type %s', p_schema, needed.table_name, needed.name, needed.type),
        'graphprune needs the column under that name and with that type'
    FROM (VALUES
        ('entities', 'id', 'uuid'::regtype), ('entities', 'bank_id', 'text'),
        ('unit_entities', 'unit_id', 'uuid'), ('unit_entities', 'entity_id', 'uuid'),
        ('entity_cooccurrences', 'entity_id_1', 'uuid'), ('entity_cooccurrences', 'entity_id_2', 'uuid'),
        ('memory_units', 'id', 'uuid'), ('memory_units', 'bank_id', 'text'),
        ('memory_units', 'fact_type', 'text'), ('memory_units', 'event_date', 'timestamptz'),
        ('memory_links', 'from_unit_id', 'uuid'), ('memory_links', 'to_unit_id', 'uuid'),
        ('memory_links', 'link_type', 'text'), ('memory_links', 'bank_id', 'text'),
        ('memory_links', 'weight', 'float8')
    ) needed (table_name, name, type)
    WHERE (needed.table_name NOT LIKE 'memory%' OR graphprune._table(p_schema, 'memory_links') IS NOT NULL)
      AND NOT EXISTS (
        SELECT FROM pg_attribute
        WHERE attrelid = graphprune._table(p_schema, needed.table_name)
          AND attname = needed.name
          AND graphprune._base_type(atttypid)
            IN (needed.type, CASE needed.type WHEN 'float8'::regtype THEN 'real'::regtype END)
        OFFSET 0
    )
$$;

-- Each of the passes' queries is written so that only one of these indexes can serve it.
CREATE OR REPLACE FUNCTION graphprune._index_faults(p_postings oid, p_pairs oid)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        format('%s has no %s on (%s)', needed.tab::regclass, needed.what, concat_ws(', ', first, second)),
        format(needed.fix, needed.tab::regclass, concat_ws(', ', first, second))
    FROM (VALUES
        (p_postings, 'unit_id'::name, 'entity_id'::name, 'index', 'CREATE INDEX CONCURRENTLY ON %s (%s);'),
        (p_postings, 'entity_id', 'unit_id', 'index', 'CREATE INDEX CONCURRENTLY ON %s (%s);'),
        (p_pairs, 'entity_id_1', 'entity_id_2', 'primary key', 'ALTER TABLE %s ADD PRIMARY KEY (%s);'),
        (p_pairs, 'entity_id_2', NULL, 'index', 'CREATE INDEX CONCURRENTLY ON %s (%s);')
    ) needed (tab, first, second, what, fix)
    WHERE NOT EXISTS (
        SELECT FROM pg_index i
        WHERE i.indrelid = needed.tab
          AND i.indisvalid
          AND i.indpred IS NULL
          AND (needed.what = 'index' OR i.indisunique AND i.indnkeyatts = 2)
          AND i.indkey[0] = (SELECT attnum FROM pg_attribute WHERE attrelid = needed.tab AND attname = first)
          AND (second IS NULL
            OR i.indkey[1] = (SELECT attnum FROM pg_attribute WHERE attrelid = needed.tab AND attname = second))
          AND pg_index_column_has_property(i.indexrelid, 1 + (second IS NOT NULL)::integer, 'orderable')
        OFFSET 0
    )
$$;

-- An immediate foreign key locks the entity as a posting is written, and that lock is how the pass over pairs sees the
-- writer. A key into the pairs would make the delete of a stale one affect other rows.
CREATE OR REPLACE FUNCTION graphprune._key_faults(g graphprune._attached, p_postings oid, p_pairs oid)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        format('%s.%s has no enforced, non-deferrable foreign key to %s',
            needed.tab::regclass, needed.name, g.table_oid::regclass),
        format('enable it, or ALTER TABLE %s ADD FOREIGN KEY (%s) REFERENCES %s (id) ON DELETE CASCADE;',
            needed.tab::regclass, needed.name, g.table_oid::regclass)
    FROM (VALUES (p_postings, 'entity_id'::name), (p_pairs, 'entity_id_1'), (p_pairs, 'entity_id_2'))
        needed (tab, name)
    WHERE NOT EXISTS (
        SELECT FROM unnest(g.refs) r
        WHERE (r.host_table, r.columns, r.targets) = (needed.tab, ARRAY[needed.name], '{id}'::name[])
          AND r.enforced AND NOT r.is_deferrable
    )
    UNION ALL
    SELECT
        format('foreign key %I of %s points at %s', conname, conrelid::regclass, p_pairs::regclass),
        'drop that key: deleting a stale pair must not affect other rows'
    FROM graphprune._keys_into(p_pairs)
$$;
