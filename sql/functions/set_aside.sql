-- After a batch of one timed out: backs off the candidate that it took, so the rest can go on.
CREATE OR REPLACE FUNCTION graphprune._set_aside(
    p_graph text, p_pass text, p_bank text, p_no_grace_since timestamptz, p_turn boolean, p_error text
)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    s graphprune._scope := graphprune._scope_of(graphprune._graph(p_graph), p_graph, p_bank, 1, p_no_grace_since, p_turn);
    v_bank text := CASE p_pass WHEN 'triage' THEN '' ELSE (graphprune._due_banks(s, p_pass))[1] END;
    q graphprune._queue;
    v_taken integer;
BEGIN
    DELETE FROM graphprune._queue
    WHERE ctid = (
        SELECT ctid
        FROM graphprune._queue
        WHERE (graph_id, lane, bank) = (s.graph_id, p_pass, v_bank)
          AND due_at <= coalesce(s.due_by, s.born_by)
          AND (tried_at IS NULL OR tried_at < s.tried_before)
        ORDER BY due_at
        LIMIT 1
        FOR UPDATE SKIP LOCKED
    )
    RETURNING * INTO q;
    IF NOT FOUND THEN
        RETURN;
    END IF;

    v_taken := CASE WHEN q.partner_ids IS NULL THEN s.max_entities ELSE s.max_pairs END;
    INSERT INTO graphprune._queue
        (graph_id, lane, kind, bank, subject_id, queued_at, ids, partner_ids, error, tries, tried_at, due_at)
    SELECT
        q.graph_id, q.lane, CASE q.kind WHEN 'units' THEN 'unit' ELSE q.kind END, q.bank,
        CASE q.kind WHEN 'units' THEN q.ids[1] ELSE q.subject_id END,
        q.queued_at, q.ids[:v_taken], q.partner_ids[:v_taken], p_error, retry.*
    FROM graphprune._retry('slow', q.tries) retry
    UNION ALL
    SELECT
        q.graph_id, q.lane, q.kind, q.bank, q.subject_id,
        q.queued_at, q.ids[v_taken + 1:], q.partner_ids[v_taken + 1:], q.error, q.tries, q.tried_at, q.due_at
    WHERE cardinality(q.ids) > v_taken;
END
$$;
