-- Which saved entities something wants. An entity is wanted if a use names it and no live row, or if one of its sources
-- exists. A wanted entity needs the saved entities that its rows use, since it could not come back without them.
--
-- The table graphprune_private._wanted has an entry for both kinds. Its root is the wanted entity, and wanted_by is
-- 'use' or 'source' for that one and 'root' for those that it needs. An entity that has an entry is spared.
--
-- So nothing that is wanted is erased: an entity expires only if _spare_the_wanted has just looked at it, and at all
-- that could need it, and it is not spared. runs/last_look.sql keeps to that order.

-- Those of the saved entities at p_tids that are wanted, each with what wants it: a use, or else a source.
CREATE OR REPLACE FUNCTION graphprune._find_wanted(g graphprune._attached, p_tids tid[])
RETURNS TABLE (tid tid, wanted_by text)
LANGUAGE plpgsql
AS $$
DECLARE
    v_layouts graphprune_private._layouts[] := ARRAY(
        SELECT l FROM graphprune._layouts_of(g, p_tids) l WHERE l.table_oid = g.table_oid);
    v_columns name[] := (g.key).columns || ARRAY(
        SELECT unnest(graphprune._columns_read(r, p_of_entities => true))
        FROM unnest(g.refs) r
        WHERE r.role NOT IN ('nested', 'ignored') AND graphprune._is_readable(r));
    v_saved_sql text := graphprune._saved_table_sql(g, v_layouts, v_columns, p_with_moved => false);
BEGIN
    IF v_saved_sql IS NULL THEN
        RETURN;
    END IF;
    -- After this, no live row has the key or a name of an entity that is not replaced.
    p_tids := graphprune._replace_the_taken(g, p_tids, v_saved_sql);

    RETURN QUERY
    SELECT joined.tid, CASE WHEN bool_and(r.role = 'source') THEN 'source' ELSE 'use' END
    FROM graphprune._keeping(g) r,
        graphprune._saved_table_sql(g, v_layouts, v_columns, p_with_moved => r.role = 'source') saved_sql,
        unnest(graphprune._saved_joined_by(g, r, p_tids, saved_sql || ' e', graphprune._users_sql(g, r))) joined (tid)
    -- A replaced entity's names are now the new row's. So are its sources, unless that row has only reused its number.
    WHERE r.role <> 'source' AND r.targets = (g.key).columns OR (
        SELECT s.reason <> 'replaced' OR r.role = 'source' AND EXISTS (
            SELECT FROM graphprune_private._reused_keys noted
            WHERE (noted.key, noted.graph_id, noted.deleted_at) = (graphprune._shown_key(s.key), g.id, s.deleted_at)
            OFFSET 0)
        FROM graphprune_private._saved_rows s
        WHERE s.ctid = joined.tid)
    GROUP BY joined.tid;
END
$$;
CALL graphprune._give_settings('_find_wanted', 'by index');
CALL graphprune._give_settings('_find_wanted', 'exact text');

-- Spares those of the saved entities at p_tids that are wanted, with all that they need. Says whether any is.
CREATE OR REPLACE FUNCTION graphprune._spare_the_wanted(g graphprune._attached, p_tids tid[])
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
    v_tids tid[];
    v_wanted_by text[];
    v_found graphprune_private._wanted[];
BEGIN
    -- The search may move a row, and only a later statement sees it at its new place.
    SELECT array_agg(tid), array_agg(wanted_by) INTO v_tids, v_wanted_by FROM graphprune._find_wanted(g, p_tids);
    IF v_tids IS NULL THEN
        RETURN false;
    END IF;
    v_found := ARRAY(
        SELECT ROW(g.id, g.id, s.deleted_at, v_now, w.wanted_by = 'use', w.wanted_by, s.key, s.key)
            ::graphprune_private._wanted
        FROM unnest(v_tids, v_wanted_by) w (tid, wanted_by),
            LATERAL (SELECT * FROM graphprune_private._saved_rows WHERE ctid = w.tid OFFSET 0) s);
    PERFORM graphprune._drop_from_wanted(g.id, ARRAY(SELECT key FROM unnest(v_found)));

    -- Each turn of this loop spares the saved entities that those of the one before use, unless they are under the same
    -- root already.
    WHILE v_found <> '{}' LOOP
        INSERT INTO graphprune_private._wanted SELECT * FROM unnest(v_found);
        v_tids := ARRAY(
            SELECT DISTINCT saved.tid FROM unnest(v_found) w, graphprune._saved_parts(w.graph_id, w.key) saved);
        v_found := ARRAY(
            WITH needs (tid, graph_id, key) AS MATERIALIZED (
                SELECT each.tid, (named.graph).id, graphprune._saved_key(named.graph, h, each.value) COLLATE "C"
                FROM graphprune._named_by_saved(g, v_tids) named,
                    graphprune._handle_of(named.graph, (named.ref).targets) h,
                    unnest(named.tids, named.named_values) each (tid, value)
                WHERE (named.ref).role <> 'owned'
            )
            SELECT DISTINCT
                ROW(needs.graph_id, w.root_graph_id, w.root_deleted_at, v_now, false, 'root', needs.key, w.root_key)
                    ::graphprune_private._wanted
            FROM needs,
                LATERAL (SELECT * FROM graphprune_private._saved_rows WHERE ctid = needs.tid OFFSET 0) s,
                graphprune._wanted_entries(s.graph_id, s.key) w
            WHERE needs.key IS NOT NULL AND w.looked_at = v_now AND NOT EXISTS (
                SELECT FROM graphprune._wanted_under(w.root_graph_id, w.root_key) known
                WHERE (known.graph_id, known.key, known.looked_at) = (needs.graph_id, needs.key, v_now)
                OFFSET 0)
        );
    END LOOP;
    RETURN true;
END
$$;
CALL graphprune._give_settings('_spare_the_wanted', 'exact text');

-- The entries that keep one entity from expiring. The order chooses the index, as in _saved_entity.
CREATE OR REPLACE FUNCTION graphprune._wanted_entries(p_graph_id uuid, p_key text)
RETURNS SETOF graphprune_private._wanted
LANGUAGE sql STABLE
AS $$
    SELECT * FROM graphprune_private._wanted w
    WHERE w.key BETWEEN p_key AND p_key AND w.graph_id = p_graph_id
    ORDER BY w.key
$$;

-- The entries under one root.
CREATE OR REPLACE FUNCTION graphprune._wanted_under(p_graph_id uuid, p_key text)
RETURNS TABLE (tid tid, graph_id uuid, key text, looked_at timestamptz)
LANGUAGE sql STABLE
AS $$
    SELECT w.ctid, w.graph_id, w.key, w.looked_at
    FROM graphprune_private._wanted w
    WHERE w.root_key BETWEEN p_key AND p_key AND w.root_graph_id = p_graph_id
    ORDER BY w.root_key
$$;

-- Spares these roots no longer, nor what is under them. An entry that is locked is left to its holder.
CREATE OR REPLACE FUNCTION graphprune._drop_from_wanted(p_graph_id uuid, p_keys text[])
RETURNS void
LANGUAGE sql
AS $$
    DELETE FROM graphprune_private._wanted
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM graphprune_private._wanted
        WHERE ctid = ANY (ARRAY(SELECT w.tid FROM unnest(p_keys) root, graphprune._wanted_under(p_graph_id, root) w))
        FOR UPDATE SKIP LOCKED
    ))
$$;

-- The oldest p_limit of a graph's saved entities that were deleted by p_until, leaving out those that were found to be
-- wanted or needed since p_spared_since.
CREATE OR REPLACE FUNCTION graphprune._unspared(
    p_graph_id uuid, p_until timestamptz, p_spared_since timestamptz, p_limit integer,
    OUT tids tid[], OUT last_deleted_at timestamptz
)
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    SELECT array_agg(oldest.tid), max(oldest.deleted_at) INTO tids, last_deleted_at
    FROM (
        SELECT s.tid, s.deleted_at
        FROM graphprune._saved_between(p_graph_id, '-infinity', p_until) s
        WHERE NOT EXISTS (
            SELECT FROM graphprune._wanted_entries(p_graph_id, s.key) w WHERE w.looked_at >= p_spared_since OFFSET 0)
        LIMIT p_limit
    ) oldest;
END
$$;
