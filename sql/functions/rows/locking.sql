-- Locking a described graph's tables and entities.

-- From here to the end of the batch, no key, index or trigger can come or go. It fails at once if a migration has one
-- of the tables, because writers would queue up behind a lock request that waited.
CREATE OR REPLACE FUNCTION graphprune._lock_host_tables(g graphprune._attached)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_written text := g.table_oid::regclass;
    v_read text := v_written;
    r graphprune._ref;
BEGIN
    FOREACH r IN ARRAY g.refs LOOP
        CONTINUE WHEN r.state = 'gone' OR r.role = 'ignored';
        IF r.role IN ('use', graphprune._use_role(g), 'source') THEN
            v_read := v_read || ', ' || r.host_table::regclass;
        ELSE
            v_written := v_written || ', ' || r.host_table::regclass;
        END IF;
    END LOOP;
    EXECUTE format('LOCK %s IN ROW EXCLUSIVE MODE NOWAIT; LOCK %s IN ACCESS SHARE MODE NOWAIT', v_written, v_read);
END
$$;

-- Locks those of p_keys that no writer holds, and returns them. A writer holds an entity until it commits, by a row
-- lock or by a pin (see pins.sql), so nothing can come to use these before the batch ends.
CREATE OR REPLACE FUNCTION graphprune._lock(g graphprune._attached, p_keys text[])
RETURNS text[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_locked text[];
BEGIN
    -- Pins are set by triggers, and a swept graph has none.
    IF g.sweep IS NOT NULL THEN
        EXECUTE format('SELECT ARRAY(SELECT %s FROM %s WHERE %s FOR UPDATE SKIP LOCKED)',
            (g.key).text_sql, graphprune._entities_sql(g), g.among_sql)
        INTO v_locked
        USING p_keys;
        RETURN v_locked;
    END IF;

    PERFORM graphprune._announce_deletes(g.id);
    -- OFFSET 0 keeps the condition out of the subquery. Otherwise the pins would be tested before the row is locked,
    -- and a writer that came between the two would lose its entity.
    EXECUTE format(
        'SELECT ARRAY(SELECT locked.key FROM (SELECT %s, %s FROM %s WHERE %s OFFSET 0 FOR UPDATE SKIP LOCKED) '
        'locked (key, pins) WHERE NOT graphprune._is_any_pinned(locked.pins))',
        (g.key).text_sql,
        (SELECT format('ARRAY[%s]::bigint[]', string_agg(graphprune._pin_sql('$2', h.columns, h.parts_sql), ', '))
         FROM unnest(g.key || g.handles) h
         WHERE h.compared_by <> 'type'),
        graphprune._entities_sql(g), g.among_sql)
    INTO v_locked
    USING p_keys, g.id;
    RETURN v_locked;
END
$$;

-- Holds the rows of a table that p_values name, as a foreign key would, and returns the values that name none.
-- p_named_sql says when the row e is named by v.value.
CREATE OR REPLACE FUNCTION graphprune._hold(p_table oid, p_named_sql text, p_values text[])
RETURNS text[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_missing text[];
BEGIN
    EXECUTE format(
        'SELECT ARRAY(SELECT v.value FROM unnest($1) v (value) WHERE NOT EXISTS (SELECT FROM %s e WHERE %s %s))',
        p_table::regclass, p_named_sql, CASE WHEN has_any_column_privilege(p_table, 'UPDATE') THEN 'FOR KEY SHARE' END)
    INTO v_missing
    USING p_values;
    RETURN v_missing;
END
$$;
