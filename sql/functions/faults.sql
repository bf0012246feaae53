-- What a graph's tables must be like for collection to be safe. Every batch checks all of it again.

-- Foreign keys into a table. pg_constraint has no index for this question, and pg_depend has.
CREATE OR REPLACE FUNCTION graphprune._keys_into(p_table oid)
RETURNS SETOF pg_catalog.pg_constraint
LANGUAGE sql STABLE
AS $$
    SELECT k.*
    FROM pg_depend d,
        LATERAL (SELECT * FROM pg_constraint WHERE oid = d.objid OFFSET 0) k
    WHERE d.refclassid = 'pg_class'::regclass
      AND d.refobjid = p_table
      AND d.classid = 'pg_constraint'::regclass
      AND d.deptype = 'n'
      AND k.confrelid = p_table
      AND k.confkey[1] = d.refobjsubid
      AND k.conparentid = 0
$$;

CREATE OR REPLACE FUNCTION graphprune._table_faults(p_schema text, p_as_collector boolean)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT format('%I.%I %s', p_schema, t.name, f.fault[1]), f.fault[2]
    FROM unnest('{entities, unit_entities, entity_cooccurrences}'::name[]
            || CASE WHEN graphprune._table(p_schema, 'memory_links') IS NOT NULL
                THEN '{memory_units, memory_links}'::name[] END) t (name)
    LEFT JOIN LATERAL (
        SELECT oid, relkind, relhassubclass, relnamespace
        FROM pg_class
        WHERE relname = t.name
          AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = p_schema COLLATE "C")
        OFFSET 0
    ) c ON true
    CROSS JOIN LATERAL (
        SELECT CASE
            WHEN c.oid IS NULL THEN ARRAY[
                'does not exist',
                'restore it, or make the built-in tables with graphprune install --create']
            WHEN c.relkind = 'p' THEN ARRAY['is partitioned', 'use a plain table']
            WHEN c.relkind <> 'r' THEN ARRAY['is not a table', 'use a plain table']
            WHEN EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid OFFSET 0)
                OR c.relhassubclass AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid OFFSET 0)
            THEN ARRAY['takes part in inheritance or partitioning', 'use a plain table']
            WHEN EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = c.oid OFFSET 0) THEN ARRAY[
                'is written by a logical replication subscription, which bypasses triggers and foreign keys',
                'collect on the publisher']
            WHEN NOT p_as_collector THEN NULL
            WHEN NOT (has_schema_privilege(c.relnamespace, 'USAGE')
                AND has_table_privilege(c.oid, 'SELECT')
                AND has_table_privilege(c.oid, 'UPDATE')
                AND has_table_privilege(c.oid, 'DELETE'))
            THEN ARRAY[
                format('cannot be read and changed by role %I: permission denied', current_user),
                'connect as the table''s owner']
            WHEN row_security_active(c.oid) THEN ARRAY[
                format('has row-level security that could hide rows from role %I', current_user),
                'connect as a role that bypasses it']
        END
        OFFSET 0
    ) f (fault)
    WHERE f.fault IS NOT NULL
$$;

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
          AND atttypid IN (needed.type, CASE needed.type WHEN 'float8'::regtype THEN 'real'::regtype END)
        OFFSET 0
    )
$$;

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

-- A writer's key check locks the entity at once. That lock is how the collector sees the writer.
CREATE OR REPLACE FUNCTION graphprune._key_faults(p_entities oid, p_postings oid, p_pairs oid)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        format('%s.%s has no enforced, non-deferrable foreign key to %s',
            needed.tab::regclass, needed.name, p_entities::regclass),
        format('enable it, or ALTER TABLE %s ADD FOREIGN KEY (%s) REFERENCES %s (id) ON DELETE CASCADE;',
            needed.tab::regclass, needed.name, p_entities::regclass)
    FROM (VALUES (p_postings, 'entity_id'::name), (p_pairs, 'entity_id_1'), (p_pairs, 'entity_id_2'))
        needed (tab, name)
    WHERE NOT EXISTS (
        SELECT FROM pg_constraint k
        WHERE k.conrelid = needed.tab
          AND k.confrelid = p_entities
          AND NOT k.condeferrable
          AND k.conkey = ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = needed.tab AND attname = name)
          AND k.confkey = ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = p_entities AND attname = 'id')
          AND (SELECT bool_and(tgenabled IN ('O', 'A')) FROM pg_trigger WHERE tgconstraint = k.oid)
        OFFSET 0
    )
    UNION ALL
    SELECT
        format('foreign key %I of %s points at %s', conname, conrelid::regclass, p_pairs::regclass),
        'drop that key: deleting a stale pair must not affect other rows'
    FROM graphprune._keys_into(p_pairs)
$$;

-- Batches leave out the columns: a missing one fails their queries anyway.
CREATE OR REPLACE FUNCTION graphprune._faults(p_schema text, p_as_collector boolean, p_with_columns boolean)
RETURNS TABLE (problem text, hint text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    v_entities oid := graphprune._table(p_schema, 'entities');
    v_postings oid := graphprune._table(p_schema, 'unit_entities');
    v_pairs oid := graphprune._table(p_schema, 'entity_cooccurrences');
BEGIN
    IF v_entities IS NULL AND NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = p_schema) THEN
        RETURN QUERY SELECT
            format('schema %s does not exist', quote_nullable(p_schema)),
            'check the name; install --create makes a new graph, and uninstall --schema forgets an old one';
        RETURN;
    END IF;

    RETURN QUERY SELECT * FROM graphprune._table_faults(p_schema, p_as_collector);
    IF NOT FOUND AND p_with_columns THEN
        RETURN QUERY SELECT * FROM graphprune._column_faults(p_schema);
    END IF;
    IF NOT FOUND THEN
        RETURN QUERY
        SELECT * FROM graphprune._key_faults(v_entities, v_postings, v_pairs)
        UNION ALL
        SELECT * FROM graphprune._index_faults(v_postings, v_pairs);
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._refuse_faults(p_schema text, p_with_columns boolean DEFAULT true)
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_fault record;
BEGIN
    SELECT * INTO v_fault FROM graphprune._faults(p_schema, true, p_with_columns);
    IF FOUND THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = v_fault.problem, HINT = v_fault.hint;
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._refuse_old_snapshot()
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF current_setting('transaction_isolation') NOT LIKE 'read %' THEN
        RAISE invalid_transaction_state USING
            MESSAGE = format('isolation level %s gives graphprune no fresh snapshot after it takes a lock',
                upper(current_setting('transaction_isolation'))),
            HINT = 'call it in a READ COMMITTED transaction';
    END IF;
END
$$;
