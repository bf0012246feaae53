-- The triggers on TRUNCATE. They read no column, so every graph shares them.

-- A truncated table may give its keys out again, to other rows, so what is saved under them is erased.
CREATE OR REPLACE FUNCTION graphprune._on_attached_table_truncated()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_graph_id uuid := TG_ARGV[0]::uuid;
    v_started timestamptz := clock_timestamp();
BEGIN
    IF graphprune._is_graphs_table(v_graph_id, TG_RELID) THEN
        DELETE FROM graphprune_private._saved_rows WHERE graph_id = v_graph_id AND part = 'entity';
        -- A TRUNCATE is often the start of a reload, which needs the files.
        DELETE FROM graphprune_private._outbox WHERE graph_id = v_graph_id AND NOT is_listed AND noted_at >= v_started;
    END IF;
    RETURN NULL;
EXCEPTION WHEN serialization_failure THEN
    -- An old snapshot saw rows that have expired since. The others then stay until their window ends.
    RETURN NULL;
END
$$;

-- TRUNCATE names no rows, so all that can be queued is a gap. Its file says when the table was reloaded.
CREATE OR REPLACE FUNCTION graphprune._on_uses_truncated()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM graphprune._note_gap(
        TG_ARGV[0]::uuid, format('%s was truncated', TG_RELID::regclass), graphprune._file(TG_RELID))
    WHERE graphprune._is_graphs_table(TG_ARGV[0]::uuid, TG_RELID) IS NOT FALSE;
    RETURN NULL;
END
$$;
