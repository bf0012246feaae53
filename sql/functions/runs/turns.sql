-- A worker's turn is a short run on one graph, or on one of its banks. Its record in _run is its lease.

-- Whether no live worker has a turn on this bank. A lost worker's turn is ended here. This only spares workers from
-- competing: two batches on one bank are safe.
CREATE OR REPLACE FUNCTION graphprune._turn_is_free(p_graph_id uuid, p_bank text)
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    -- Another worker may be starting this very turn, and its record would not be visible yet.
    IF NOT pg_try_advisory_xact_lock(hashtextextended(quote_nullable(p_bank), graphprune._batch_lock(p_graph_id))) THEN
        RETURN false;
    END IF;

    UPDATE graphprune._run
    SET state = 'failed', finished_at = heard_at, error = graphprune._lost_error()
    WHERE ctid = ANY (ARRAY(
        SELECT ctid
        FROM graphprune._run
        WHERE graph_id = p_graph_id AND state = 'running' AND kind = 'worker' AND heard_at < graphprune._lost_before()
        FOR UPDATE SKIP LOCKED
    ));

    RETURN NOT EXISTS (
        SELECT FROM graphprune._run
        WHERE graph_id = p_graph_id AND state = 'running' AND kind = 'worker' AND bank IS NOT DISTINCT FROM p_bank
    );
END
$$;
