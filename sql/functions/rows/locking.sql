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
-- lock of its own or as holds.sql says, so nothing can come to use these before the batch ends.
CREATE OR REPLACE FUNCTION graphprune._lock(g graphprune._attached, p_keys text[])
RETURNS text[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_locked text[];
    v_digests bigint[];
BEGIN
    -- Holds are taken by triggers, and a swept graph has none.
    IF g.sweep IS NOT NULL THEN
        EXECUTE format('SELECT ARRAY(SELECT %s FROM %s WHERE %s FOR UPDATE SKIP LOCKED)',
            (g.key).text_sql, graphprune._entities_sql(g), g.among_sql)
        INTO v_locked
        USING p_keys;
        RETURN v_locked;
    END IF;

    PERFORM graphprune._trim_holds(g.id, 100 + 4 * cardinality(p_keys));
    IF NOT graphprune._announce_deletes_unless_busy(g.id) THEN
        RETURN '{}'::text[];
    END IF;
    EXECUTE format(
        'SELECT array_agg(key), array_agg(digest) '
        'FROM (SELECT key, unnest(digests) FROM (SELECT %s, %s FROM %s WHERE %s FOR UPDATE SKIP LOCKED) '
        'locked (key, digests)) named (key, digest) WHERE digest IS NOT NULL',
        (g.key).text_sql, graphprune._digests_of_row_sql(g, '$2', g.key || g.handles, 'e'),
        graphprune._entities_sql(g), g.among_sql)
    INTO v_locked, v_digests
    USING p_keys, g.id;
    RETURN graphprune._unheld(g.id, v_locked, v_digests);
END
$$;
