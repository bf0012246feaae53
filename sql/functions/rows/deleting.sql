-- The statements that read and delete locked entities and their owned rows. $1 is the text array of their keys.

-- A query for the rows of an owned or nested reference that belong to the entities. Each has the entity's key in the
-- column "graphprune key", beside its own tableoid, ctid and p_columns.
--
-- The rows are locked without waiting, because a writer may be changing one of them and hold no entity.
CREATE OR REPLACE FUNCTION graphprune._owned_rows_sql(
    g graphprune._attached, r graphprune._ref, p_columns name[] DEFAULT '{}'
)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_rows text := format('LATERAL (SELECT u.tableoid, u.ctid%s FROM %s WHERE %s FOR UPDATE NOWAIT) u',
        (SELECT string_agg(format(', u.%I', c), '') FROM unnest(p_columns) c), graphprune._users_sql(g, r), r.probe);
BEGIN
    IF r.role = 'owned' THEN
        RETURN format('SELECT %s AS "graphprune key", u.* FROM %s, %s WHERE %s',
            (g.key).text_sql, graphprune._entities_sql(g), v_rows, g.among_sql);
    END IF;
    RETURN format('SELECT e."graphprune key", u.* FROM (%s) e, %s',
        (SELECT string_agg(format('(%s)', graphprune._owned_rows_sql(g, parent, r.targets)), ' UNION ALL ')
         FROM graphprune._owned(g) parent
         WHERE parent.host_table = r.parent_table AND parent.depth < r.depth),
        v_rows);
END
$$;

-- Locks the entities' owned rows from the top down, and returns how many it found.
--
-- This must come before the statements that read and delete them. A statement that began before its rows were locked
-- would miss one that a writer has updated or added since, and a cascade would then delete that row unsaved.
CREATE OR REPLACE FUNCTION graphprune._lock_owned_rows(g graphprune._attached, p_keys text[])
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    r graphprune._ref;
    v_found bigint;
    v_all bigint := 0;
BEGIN
    FOR r IN SELECT * FROM graphprune._owned(g) ORDER BY depth LOOP
        EXECUTE format('SELECT count(*) FROM (%s) locked', graphprune._owned_rows_sql(g, r)) INTO v_found USING p_keys;
        v_all := v_all + v_found;
    END LOOP;
    RETURN v_all;
END
$$;

-- Deletes the entities' owned rows under the host's search path, and returns how many went. p_only is a further
-- condition on each row u. p_spared are rows to leave, each as its tableoid followed by its ctid.
CREATE OR REPLACE FUNCTION graphprune._delete_owned_rows(
    g graphprune._attached, p_keys text[], p_only text DEFAULT 'true', p_spared text[] DEFAULT '{}'
)
RETURNS bigint
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The deepest rows go first, while those that lead to them are still there.
    v_statements text[] := ARRAY(
        SELECT format(
            'DELETE FROM %s USING (%s OFFSET 0) locked '
            'WHERE u.ctid = locked.ctid AND u.tableoid = locked.tableoid '
            'AND %s AND %s AND u.tableoid::text || u.ctid::text NOT IN (SELECT unnest($2))',
            graphprune._users_sql(g, r), graphprune._owned_rows_sql(g, r), graphprune._in_tenant_sql(g, r, p_keys),
            p_only)
        FROM graphprune._owned(g) r
        ORDER BY r.depth DESC
    );
    v_statement text;
    v_gone bigint;
    v_all bigint := 0;
BEGIN
    PERFORM set_config('search_path', graphprune._host_path(g), true);
    FOREACH v_statement IN ARRAY v_statements LOOP
        EXECUTE v_statement USING p_keys, p_spared;
        GET DIAGNOSTICS v_gone = ROW_COUNT;
        v_all := v_all + v_gone;
    END LOOP;
    RETURN v_all;
END
$$;
