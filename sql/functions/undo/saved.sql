-- What is saved, how it is found, and how it goes for good.
--
-- The table graphprune_private._saved_rows has one row for each host row that we deleted. An entity's row has the part
-- 'entity'. The rows that it owned have the part 'owned' and the same key, and last as long as it does. While a
-- transaction is putting an entity back, its part is 'returning'. An entity can come back for as long as it is saved.
-- runs/last_look.sql erases it once its graph's undo window has ended.

-- Whether an entity that is deleted for this reason is saved.
CREATE OR REPLACE FUNCTION graphprune._is_saved(g graphprune._attached, p_reason text)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_reason <> 'forgotten' AND g.undo_window > interval '0'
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

-- The saved entity with this key, and the owned rows that will come back with it. Only those have a layout here.
CREATE OR REPLACE FUNCTION graphprune._saved_parts(p_graph_id uuid, p_key text)
RETURNS TABLE (tid tid, layout_id uuid, is_owned boolean)
LANGUAGE sql STABLE
AS $$
    SELECT tid, NULL, false FROM graphprune._saved_entity(p_graph_id, p_key)
    UNION ALL
    (SELECT s.ctid, s.layout_id, true
     FROM graphprune_private._saved_rows s
     WHERE s.key BETWEEN p_key AND p_key AND s.graph_id = p_graph_id AND s.part = 'owned'
     ORDER BY s.key)
$$;

-- A graph's saved entities that were deleted in this time, oldest first. Here too the order chooses the index.
CREATE OR REPLACE FUNCTION graphprune._saved_between(p_graph_id uuid, p_after timestamptz, p_until timestamptz)
RETURNS TABLE (tid tid, key text, deleted_at timestamptz)
LANGUAGE sql STABLE
AS $$
    SELECT s.ctid, s.key, s.deleted_at
    FROM graphprune_private._saved_rows s
    WHERE s.graph_id = ANY (ARRAY[p_graph_id]) AND s.deleted_at > p_after AND s.deleted_at <= p_until
      AND s.part = 'entity'
    ORDER BY s.graph_id, s.deleted_at
$$;

-- The places of the entities that are saved under these keys.
CREATE OR REPLACE FUNCTION graphprune._saved_under_keys(p_graph_id uuid, p_keys text[])
RETURNS tid[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(
        SELECT s.tid FROM unnest(p_keys) given, graphprune._saved_entity(p_graph_id, given) s WHERE s.part = 'entity'
    );
END
$$;
CALL graphprune._give_settings('_saved_under_keys', 'by index');

-- However a saved entity is erased, whether by the last look or by the host, its owned rows go with it, it no longer
-- keeps what it needed, and its file is noted for the outbox.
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
        FROM erased, graphprune._saved_parts(erased.graph_id, erased.key) owned
        WHERE erased.part = 'entity' AND owned.is_owned
    ));
    IF EXISTS (SELECT FROM graphprune_private._wanted) THEN
        PERFORM graphprune._drop_from_wanted(graph_id, array_agg(key))
        FROM erased
        WHERE part = 'entity'
        GROUP BY graph_id;
    END IF;

    FOR g IN
        SELECT stored.*
        FROM (SELECT DISTINCT graph_id FROM erased) each_once, graphprune._stored_graph(each_once.graph_id) stored
        WHERE stored.outbox IS NOT NULL
    LOOP
        INSERT INTO graphprune_private._outbox (graph_id, key, file)
        -- A char(n) is saved with its padding, which a live row's cast to text drops.
        SELECT g.id, graphprune._shown_key(erased.key),
            CASE WHEN (SELECT atttypid = 'bpchar'::regtype FROM graphprune._column(g.table_oid, g.outbox))
                THEN rtrim(file) ELSE file END
        FROM erased,
            LATERAL (SELECT l FROM graphprune_private._layouts l WHERE id = erased.layout_id OFFSET 0) layout,
            jsonb_extract_path_text(graphprune._under_new_names(l, erased.row), g.outbox) file
        WHERE erased.graph_id = g.id AND erased.part = 'entity' AND file IS NOT NULL;
        -- Beneath another trigger this is a writer's transaction, which must not take the locks that listing needs.
        PERFORM graphprune._list_files(g) WHERE pg_trigger_depth() = 1;
    END LOOP;
    RETURN NULL;
END
$$;
CALL graphprune._give_settings('_on_saved_rows_erased', 'by index');

-- Creating a trigger locks its table against writers who rescue, so this is done only once.
DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = 'graphprune_private._saved_rows'::regclass) THEN
        CREATE TRIGGER erased AFTER DELETE ON graphprune_private._saved_rows REFERENCING OLD TABLE erased
        EXECUTE FUNCTION graphprune._on_saved_rows_erased();
    END IF;
END
$$;
