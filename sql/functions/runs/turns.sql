-- Choosing a worker's next turn. A turn is a short run on one bank of a graph, or one that only screens new rows. A
-- worker goes round the banks that have due work, and finding the next costs the same however many there are.

-- Up to p_count banks with due work, in order of name, starting after p_after and wrapping round. Banks with ready
-- rows are found at one index probe each. Rows in other states may not be due, so only the oldest 100 are read.
CREATE OR REPLACE FUNCTION graphprune._next_banks(s graphprune._scope, p_after text, p_count integer)
RETURNS text[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(
        SELECT bank COLLATE "default"
        FROM (
            SELECT ready.bank
            FROM unnest('{postings, entity, pairs, units}'::text[]) kind,
                (VALUES (p_after), (NULL)) start (after),
                LATERAL (SELECT * FROM graphprune._ready_banks(s.graph_id, kind, start.after) LIMIT p_count) ready
            UNION
            SELECT oldest.bank
            FROM (VALUES
                ('postings', 'retry'), ('entity', 'grace'), ('entity', 'retry'),
                ('pairs', 'grace'), ('pairs', 'retry'), ('units', 'retry')
            ) part (kind, state),
                LATERAL (SELECT * FROM graphprune._due_rows(s, part.kind, part.state) LIMIT 100) oldest
        ) due
        ORDER BY (bank <= p_after COLLATE "C") IS TRUE, bank COLLATE "C"
        LIMIT p_count
    );
END
$$;

-- The banks after p_after that have ready rows of one kind, by skipping through the index.
CREATE OR REPLACE FUNCTION graphprune._ready_banks(p_graph_id uuid, p_kind text, p_after text)
RETURNS TABLE (bank text)
LANGUAGE sql STABLE
AS $$
    -- No text lies between a bank and that bank followed by the lowest character.
    WITH RECURSIVE step (bank, next_from) AS (
        SELECT NULL COLLATE "C", coalesce(p_after || chr(1), '') COLLATE "C"
        UNION ALL
        SELECT next.bank, next.bank || chr(1)
        FROM step, LATERAL (
            SELECT q.bank
            FROM graphprune._queued q
            WHERE (q.graph_id, q.kind, q.state) = (p_graph_id, p_kind COLLATE "C", 'ready') AND q.bank >= step.next_from
            ORDER BY q.bank
            LIMIT 1
        ) next
    )
    SELECT bank FROM step WHERE bank IS NOT NULL
$$;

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
