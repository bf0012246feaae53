-- The keep rule: an operator's SQL condition on an entity's row. An entity for which it is true is never deleted.

-- Whoever runs the rule, it sees the graph's schema, the operators of its columns' types, and public.
CREATE OR REPLACE FUNCTION graphprune._rule_path(g graphprune._attached)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN concat_ws(', ', 'pg_catalog', quote_ident(g.schema_name), (
        SELECT string_agg(DISTINCT (
            SELECT typnamespace::regnamespace::text FROM pg_type WHERE oid = graphprune._base_type(atttypid)
        ), ', ')
        FROM graphprune._columns_of(g.table_oid)
    ), 'public', 'pg_temp');
END
$$;

-- Those of p_keys that the rule keeps.
CREATE OR REPLACE FUNCTION graphprune._ruled(g graphprune._attached, p_keys text[])
RETURNS SETOF text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- The rule knows the table by its own name, and is run on no other rows, for which it might fail. The names
    -- around it are such that it cannot mean them. The line break ends a comment in it.
    v_query text := format(
        E'SELECT "the key" FROM (SELECT %s, e.ctid FROM %s WHERE %s OFFSET 0) "the entities" ("the key", "the place") '
        'WHERE (SELECT (%s\n) FROM ONLY %I.%I WHERE ctid = "the place")',
        (g.key).text_sql, graphprune._entities_sql(g), g.among_sql, g.keep, g.schema_name, g.table_name);
BEGIN
    IF g.keep IS NOT NULL AND p_keys <> '{}' THEN
        IF graphprune._is_on_shards(g) THEN
            -- A place in a shard means nothing here, so it is a CASE that keeps the rule from other rows.
            v_query := format(
                E'SELECT %1$s FROM ONLY %2$I.%3$I WHERE %4$s AND CASE WHEN %1$s = ANY ($1) THEN (%5$s\n) END',
                graphprune._text_sql(g.table_oid, quote_ident(g.table_name), (g.key).columns), g.schema_name,
                g.table_name, graphprune._among_on_shards_sql(g, quote_ident(g.table_name), p_keys), g.keep);
        END IF;
        PERFORM set_config('search_path', graphprune._rule_path(g), true);
        RETURN QUERY EXECUTE v_query USING p_keys;
    END IF;
END
$$;

-- Refuses a rule that is not one condition, or that fails on one of the table's first p_rows rows.
-- The error's DETAIL is the SQLSTATE of the cause.
CREATE OR REPLACE FUNCTION graphprune._try_rule(g graphprune._attached, p_rows integer)
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET row_security = off
AS $$
DECLARE
    -- The rule is tried bare and in brackets, because only a whole condition can be parsed both ways.
    v_queries text[] := ARRAY[
        format(E'SELECT FROM ONLY %I.%I WHERE %s\n LIMIT 0', g.schema_name, g.table_name, g.keep),
        format(E'SELECT (%s\n) IS TRUE FROM ONLY %I.%I LIMIT %s', g.keep, g.schema_name, g.table_name, p_rows)];
    v_query text;
    v_cursor refcursor;
BEGIN
    PERFORM set_config('search_path', graphprune._rule_path(g), true);
    FOREACH v_query IN ARRAY v_queries LOOP
        -- Unlike a plain EXECUTE, a cursor refuses a text that holds a second statement.
        OPEN v_cursor FOR EXECUTE v_query;
        MOVE FORWARD ALL FROM v_cursor;
        CLOSE v_cursor;
    END LOOP;
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the keep rule of %s cannot be run: %s', g.name, SQLERRM),
            DETAIL = 'SQLSTATE ' || SQLSTATE,
            HINT = CASE SQLSTATE WHEN '42501' THEN 'the current role must be able to read all that the rule reads'
                ELSE 'write it as in a WHERE clause on that table, or leave it empty for none' END;
END
$$;
