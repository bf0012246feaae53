-- Finding a saved row by other columns than its key: by the name that a use gives, or by its file.
--
-- A saved row carries a digest of each such value, and those are indexed. A digest only narrows the search, and the
-- saved values are then compared as their columns compare them.

-- The SQL for the digests of the saved row p_row_sql of a table. It is NULL where nothing looks such rows up.
CREATE OR REPLACE FUNCTION graphprune._digests_sql(g graphprune._attached, p_table oid, p_row_sql text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    -- The usual graph has none, and need not pay for a query to find that.
    IF graphprune._digested(g, g.handles) = '{}' AND g.outbox IS NULL AND p_table = g.table_oid THEN
        RETURN 'NULL::bigint[]';
    END IF;
    RETURN coalesce((
        SELECT 'array_remove(ARRAY[' || string_agg(DISTINCT graphprune._digest_of_value_sql(
            g, quote_literal(g.id), h, graphprune._one_text_sql(ARRAY(
                SELECT format('(%s ->> %L)', p_row_sql, c) FROM unnest((h).columns) c), NULL)), ', ') || '], NULL)'
        FROM (
            SELECT h FROM unnest(graphprune._digested(g, g.handles)) h WHERE p_table = g.table_oid
            UNION ALL
            -- These are looked up only by _saved_by_digest, which goes by their text.
            SELECT ROW(columns, NULL, 'text', NULL, NULL, NULL)::graphprune._handle
            FROM (
                SELECT ARRAY[g.outbox] WHERE p_table = g.table_oid AND g.outbox IS NOT NULL
                UNION ALL
                SELECT r.targets FROM graphprune._owned(g) r WHERE r.role = 'nested' AND r.parent_table = p_table
            ) others (columns)
        ) looked_up (h)
    ), 'NULL::bigint[]');
END
$$;

-- These handles, and the key too unless saved rows can be found by its text.
CREATE OR REPLACE FUNCTION graphprune._digested(g graphprune._attached, p_handles graphprune._handle[])
RETURNS graphprune._handle[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT CASE (g.key).compared_by WHEN 'text' THEN p_handles ELSE p_handles || g.key END
$$;

-- Gives the entities that are saved already the digests that a described graph now looks them up by.
CREATE OR REPLACE FUNCTION graphprune._digest_saved_entities(g graphprune._attached)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    l graphprune_private._layouts;
BEGIN
    IF graphprune._digested(g, g.handles) = '{}' AND g.outbox IS NULL THEN
        RETURN;
    END IF;
    FOR l IN SELECT * FROM graphprune_private._layouts WHERE graph_id = g.id AND depth = 0 LOOP
        EXECUTE format(
            'UPDATE graphprune_private._saved_rows s SET digests = %1$s '
            'WHERE s.graph_id = ($1).graph_id AND s.part = ''entity'' AND s.layout_id = ($1).id '
            'AND (s.digests @> %1$s) IS NOT TRUE',
            graphprune._digests_sql(g, g.table_oid, 'graphprune._under_new_names($1, s.row)'))
        USING graphprune._follow_layout(g, l);
    END LOOP;
END
$$;

-- The places of the saved rows that have the digest of this value. A GIN index can be read only as a bitmap.
CREATE OR REPLACE FUNCTION graphprune._saved_by_digest(p_graph_id uuid, h graphprune._handle, p_value text)
RETURNS tid[]
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
SET enable_bitmapscan = on
AS $$
DECLARE
    v_digest bigint := graphprune._digest(
        p_graph_id || array_to_string(graphprune._split_value(p_value, cardinality(h.columns)), ''));
BEGIN
    RETURN ARRAY(SELECT s.ctid FROM graphprune_private._saved_rows s WHERE s.digests @> ARRAY[v_digest]);
END
$$;

-- Those of the saved rows at p_tids that came from this table and have this value in these columns, newest first.
CREATE OR REPLACE FUNCTION graphprune._saved_with_value(
    g graphprune._attached, p_table oid, p_columns name[], p_value text, p_tids tid[]
)
RETURNS TABLE (tid tid, graph_id uuid, key text, part text, deleted_at timestamptz)
LANGUAGE plpgsql STABLE
SET enable_sort = on
AS $$
DECLARE
    l graphprune_private._layouts;
    v_matches tid[];
    v_all_matches tid[];
BEGIN
    FOR l IN SELECT * FROM graphprune._layouts_of(g, p_tids) now WHERE now.table_oid = p_table LOOP
        -- The CASE keeps the values of other tables from being read as these columns' types.
        EXECUTE format(
            'SELECT ARRAY(SELECT s.ctid FROM graphprune_private._saved_rows s '
            'WHERE s.ctid = ANY ($1) AND CASE WHEN s.layout_id = ($2).id THEN %s END)',
            graphprune._same_value_sql(p_table, p_columns, 'graphprune._under_new_names($2, s.row) ->> %1$L', '$3'))
        INTO v_matches
        USING p_tids, l, p_value;
        v_all_matches := v_all_matches || v_matches;
    END LOOP;

    RETURN QUERY
    SELECT s.ctid, s.graph_id, s.key COLLATE "default", s.part COLLATE "default", s.deleted_at
    FROM graphprune_private._saved_rows s
    WHERE s.ctid = ANY (v_all_matches)
    ORDER BY s.deleted_at DESC;
END
$$;

-- The saved entities that have this value in a handle's columns, newest first, under their stored keys. The part of one
-- that a new row has replaced is given as 'replaced' (see replaced.sql).
CREATE OR REPLACE FUNCTION graphprune._saved_named(g graphprune._attached, h graphprune._handle, p_value text)
RETURNS TABLE (tid tid, key text, part text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_value text := graphprune._normal_value(h, p_value);
    v_is_key boolean := h.columns = (g.key).columns;
    v_tids tid[];
BEGIN
    IF v_is_key AND (h.compared_by = 'text' OR EXISTS (SELECT FROM graphprune._saved_entity(g.id, v_value))) THEN
        -- A suffix begins with the lowest character, so the rows that have moved aside follow their key in its index.
        v_tids := ARRAY(
            SELECT s.ctid FROM graphprune_private._saved_rows s
            WHERE s.key >= v_value AND s.key < v_value || chr(2) AND s.graph_id = g.id AND s.part <> 'owned'
              AND v_value IN (s.key, graphprune._shown_key(s.key))
            ORDER BY s.key);
    ELSE
        -- `attach` gives saved rows their digests, so a foreign key that it has not seen yet has none to go by.
        IF h.compared_by <> 'type' AND (v_is_key OR h.columns = ARRAY[g.outbox]
            OR h.columns IN (SELECT r.targets FROM unnest(g.refs) r WHERE r.watched AND r.role IN ('use', 'owned')))
        THEN
            v_tids := graphprune._saved_by_digest(g.id, h, v_value);
        ELSE
            v_tids := ARRAY(SELECT s.tid FROM graphprune._saved_between(g.id, '-infinity', 'infinity') s);
        END IF;
        IF v_tids <> '{}' THEN
            v_tids := ARRAY(
                SELECT s.tid FROM graphprune._saved_with_value(g, g.table_oid, h.columns, v_value, v_tids) s
                WHERE s.graph_id = g.id);
        END IF;
    END IF;

    RETURN QUERY
    SELECT s.ctid, s.key COLLATE "default",
        CASE WHEN (s.part, s.reason) = ('entity', 'replaced') THEN 'replaced' ELSE s.part END COLLATE "default"
    FROM (SELECT ctid, * FROM graphprune_private._saved_rows WHERE ctid = ANY (v_tids) OFFSET 0) s
    ORDER BY s.deleted_at DESC;
END
$$;
CALL graphprune._give_settings('_saved_named', 'by index');

-- The key of the one of those that the value still means, or NULL. A replaced entity has lost its names, and its key
-- too if it has moved aside. One whose table is gone is meant by nothing.
CREATE OR REPLACE FUNCTION graphprune._saved_key(g graphprune._attached, h graphprune._handle, p_value text)
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN (
        SELECT s.key
        FROM graphprune._saved_named(g, h, p_value) s
        WHERE (s.part = 'entity'
            OR s.part = 'replaced' AND h.columns = (g.key).columns AND s.key = graphprune._shown_key(s.key))
          AND (SELECT l.table_oid FROM graphprune._layouts_of(g, ARRAY[s.tid]) l) = g.table_oid
        LIMIT 1
    );
END
$$;
