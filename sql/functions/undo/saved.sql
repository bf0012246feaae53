-- What is saved, how it is found, and how it goes for good.
--
-- The table graphprune_private._saved_rows has one row for each host row that we deleted. An entity's row has the
-- part 'entity'. The rows that it owned have the part 'owned' and the same key, and last as long as it does. An entity
-- can come back until its graph's undo window ends.

-- Whether an entity that is deleted for this reason is saved.
CREATE OR REPLACE FUNCTION graphprune._is_saved(g graphprune._attached, p_reason text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_reason <> 'forgotten' AND g.undo_window > interval '0'
$$;

-- Whether a row that was deleted at this time can still come back. One that cannot may not have been erased yet.
CREATE OR REPLACE FUNCTION graphprune._is_in_window(g graphprune._attached, p_deleted_at timestamptz)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT p_deleted_at + g.undo_window > statement_timestamp() AND g.undo_window > interval '0'
$$;

-- The saved entity with this key, also while it is being put back. `x BETWEEN v AND v ORDER BY x` means `x = v`, but
-- with sorting disabled only an index that starts with x can serve it, whatever the statistics say.
CREATE OR REPLACE FUNCTION graphprune._saved_entity(p_graph_id uuid, p_key text)
RETURNS TABLE (tid tid, key text, part text, deleted_at timestamptz)
LANGUAGE sql STABLE
AS $$
    SELECT s.ctid, s.key, s.part, s.deleted_at
    FROM graphprune_private._saved_rows s
    WHERE s.key BETWEEN p_key AND p_key AND s.graph_id = p_graph_id AND s.part <> 'owned'
    ORDER BY s.key
$$;

-- The owned rows that will come back with the entity that has this key.
CREATE OR REPLACE FUNCTION graphprune._saved_with(p_graph_id uuid, p_key text)
RETURNS TABLE (tid tid, layout_id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT s.ctid, s.layout_id
    FROM graphprune_private._saved_rows s
    WHERE s.key BETWEEN p_key AND p_key AND s.graph_id = p_graph_id AND s.part = 'owned'
    ORDER BY s.key
$$;

-- A graph's saved entities that were deleted by this time, oldest first. Here too the order chooses the index.
CREATE OR REPLACE FUNCTION graphprune._saved_until(p_graph_id uuid, p_until timestamptz)
RETURNS TABLE (tid tid)
LANGUAGE sql STABLE
AS $$
    SELECT s.ctid
    FROM graphprune_private._saved_rows s
    WHERE s.graph_id = ANY (ARRAY[p_graph_id]) AND s.deleted_at <= p_until AND s.part = 'entity'
    ORDER BY s.graph_id, s.deleted_at
$$;

-- Erases saved entities, and says whether it got any. One that is locked is skipped, because its holder may be about
-- to wait for us. That holder is putting it back, erasing it, or leaving an owned row with it. If it is still saved
-- afterwards, it goes when its window ends, or when its key is next deleted.
CREATE OR REPLACE FUNCTION graphprune._erase(p_tids tid[])
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    IF p_tids = '{}' THEN
        RETURN false;
    END IF;
    DELETE FROM graphprune_private._saved_rows
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM graphprune_private._saved_rows WHERE ctid = ANY (p_tids) FOR UPDATE SKIP LOCKED
    ));
    RETURN FOUND;
END
$$;

-- The places of the entities that are saved under these keys.
CREATE OR REPLACE FUNCTION graphprune._saved_under_keys(p_graph_id uuid, p_keys text[])
RETURNS tid[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(
        SELECT s.tid FROM unnest(p_keys) wanted, graphprune._saved_entity(p_graph_id, wanted) s WHERE s.part = 'entity'
    );
END
$$;
CALL graphprune._set_planner('_saved_under_keys', 'by index');

-- However a saved entity is erased, whether by expiry, by an operator or by a new row under its key, its owned rows
-- go with it and its file is noted for the outbox.
CREATE OR REPLACE FUNCTION graphprune._on_saved_rows_erased()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached;
BEGIN
    IF NOT EXISTS (SELECT FROM erased WHERE part = 'entity') THEN
        RETURN NULL;
    END IF;
    DELETE FROM graphprune_private._saved_rows
    WHERE ctid = ANY (ARRAY(
        SELECT owned.tid
        FROM erased, graphprune._saved_with(erased.graph_id, erased.key) owned
        WHERE erased.part = 'entity'
    ));

    FOR g IN
        SELECT stored.*
        FROM (SELECT DISTINCT graph_id FROM erased) each_once, graphprune._stored_graph(each_once.graph_id) stored
        WHERE stored.outbox IS NOT NULL
    LOOP
        INSERT INTO graphprune_private._outbox (graph_id, key, file)
        SELECT g.id, erased.key, file
        FROM erased, graphprune._file_of_saved_row(g, erased.layout_id, erased.row) file
        WHERE erased.graph_id = g.id AND erased.part = 'entity' AND file IS NOT NULL;
        -- Beneath another trigger this is a writer's transaction, which must not take the locks that listing needs.
        PERFORM graphprune._list_files(g) WHERE pg_trigger_depth() = 1;
    END LOOP;
    RETURN NULL;
END
$$;
CALL graphprune._set_planner('_on_saved_rows_erased', 'by index');

-- Creating a trigger locks its table against writers who rescue, so this is done only once.
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'graphprune_private._saved_rows'::regclass) THEN
        CREATE TRIGGER erased AFTER DELETE ON graphprune_private._saved_rows REFERENCING OLD TABLE erased
        EXECUTE FUNCTION graphprune._on_saved_rows_erased();
    END IF;
END
$$;

-- Erases a slice of what has outlived the window and lists the files that wait for that. Says whether it did either.
-- It does not need a sound graph, so it also works while that is paused or broken.
CREATE OR REPLACE FUNCTION graphprune._expire(g graphprune._attached)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    -- So many take about 40 ms.
    c_slice CONSTANT integer := 10000;
    v_until timestamptz := clock_timestamp() - g.undo_window;
BEGIN
    IF graphprune._erase(ARRAY(SELECT tid FROM graphprune._saved_until(g.id, v_until) LIMIT c_slice)) THEN
        RETURN true;
    ELSIF g.outbox IS NOT NULL THEN
        RETURN graphprune._list_files(g);
    END IF;
    RETURN false;
END
$$;
CALL graphprune._set_planner('_expire', 'by index');

-- The graphs for which _expire has something to do, at one index probe for each graph that has saved rows.
CREATE OR REPLACE FUNCTION graphprune._graphs_to_expire()
RETURNS TABLE (graph_id uuid)
LANGUAGE sql STABLE
AS $$
    WITH RECURSIVE oldest AS (
        (SELECT graph_id, deleted_at FROM graphprune_private._saved_rows WHERE part = 'entity' ORDER BY 1, 2 LIMIT 1)
        UNION ALL
        SELECT next.*
        FROM oldest, LATERAL (
            SELECT graph_id, deleted_at
            FROM graphprune_private._saved_rows
            WHERE graph_id > oldest.graph_id AND part = 'entity'
            ORDER BY 1, 2
            LIMIT 1
        ) next
    )
    SELECT oldest.graph_id
    FROM oldest, LATERAL (SELECT undo_window FROM graphprune._attached WHERE id = oldest.graph_id OFFSET 0) g
    WHERE oldest.deleted_at <= statement_timestamp() - g.undo_window
    UNION
    SELECT graph_id FROM graphprune_private._outbox WHERE NOT is_listed
$$;

-- The same question for one graph.
CREATE OR REPLACE FUNCTION graphprune._has_rows_to_expire(g graphprune._attached)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_until timestamptz := clock_timestamp() - g.undo_window;
BEGIN
    RETURN EXISTS (SELECT FROM graphprune._saved_until(g.id, v_until) OFFSET 0)
        OR EXISTS (SELECT FROM graphprune_private._outbox WHERE graph_id = g.id AND NOT is_listed);
END
$$;

-- The rows of graphprune.deleted for one graph, newest first, at a cost that follows p_limit.
CREATE OR REPLACE FUNCTION graphprune._newest_saved(p_graph text, p_limit bigint)
RETURNS TABLE (graph text, key text, "row" jsonb, reason text, deleted_at timestamptz)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_named(p_graph);
BEGIN
    RETURN QUERY
    SELECT p_graph, s.key COLLATE "default", s.row, s.reason, s.deleted_at
    FROM graphprune_private._saved_rows s
    WHERE s.graph_id = ANY (ARRAY[g.id])
      AND s.part = 'entity'
      AND s.deleted_at > statement_timestamp() - g.undo_window
      AND g.undo_window > interval '0'
    ORDER BY s.graph_id DESC, s.deleted_at DESC
    LIMIT p_limit;
END
$$;
CALL graphprune._set_planner('_newest_saved', 'by index');

-- Each entity that comes back appends a row to _returns, so that writers share none. This adds such rows up.
CREATE OR REPLACE FUNCTION graphprune._add_up_returns(p_graph_id uuid)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF EXISTS (SELECT FROM graphprune._returns WHERE graph_id = p_graph_id OFFSET 100) THEN
        WITH gone AS (
            DELETE FROM graphprune._returns
            WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM graphprune._returns WHERE graph_id = p_graph_id LIMIT 10000 FOR UPDATE SKIP LOCKED
            ))
            RETURNING *
        )
        INSERT INTO graphprune._returns SELECT graph_id, sum(restored), sum(rescued) FROM gone GROUP BY graph_id;
    END IF;
END
$$;
