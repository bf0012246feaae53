-- The statements that delete locked entities and their owned rows. $1 is the text array of the entities' keys.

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

-- A DELETE of those rows, which calls them u and their entity's key locked."graphprune key".
CREATE OR REPLACE FUNCTION graphprune._delete_owned_sql(g graphprune._attached, r graphprune._ref)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('DELETE FROM %s USING (%s OFFSET 0) locked WHERE u.ctid = locked.ctid AND u.tableoid = locked.tableoid',
        graphprune._users_sql(g, r), graphprune._owned_rows_sql(g, r))
$$;

CREATE OR REPLACE FUNCTION graphprune._delete_entities_sql(g graphprune._attached)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT format('DELETE FROM %s WHERE %s', graphprune._entities_sql(g), g.among_sql)
$$;

-- Locks the owned rows that have rows of their own, from the top down and each level in a statement of its own.
-- A statement that began before its parents were locked could miss a row, which a cascade would then delete unsaved.
CREATE OR REPLACE FUNCTION graphprune._lock_owned_parents(g graphprune._attached, p_keys text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    r graphprune._ref;
BEGIN
    FOR r IN
        SELECT * FROM graphprune._owned(g) parent
        WHERE parent.host_table IN (SELECT parent_table FROM graphprune._owned(g) WHERE role = 'nested')
        ORDER BY parent.depth
    LOOP
        EXECUTE format('SELECT count(*) FROM (%s) locked', graphprune._owned_rows_sql(g, r)) USING p_keys;
    END LOOP;
END
$$;
