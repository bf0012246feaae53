-- After a bulk delete, an entity's pairs are spread over many units' rows, and every batch would read
-- its postings again. So while a backlog is deep, batches only sort those pairs by their first end and
-- put them at the back of the queue, where _claim takes each end's rows together.

-- Deep is 5,000 units in a row (3,000 drained 1.5 times slower regrouped), or the last units before
-- rows that are regrouped already. Small batches would gain nothing.
CREATE OR REPLACE FUNCTION graphprune._is_deep(s graphprune._scope, p_bank text)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN s.max_entities >= 1000 AND (
        SELECT (array_agg(kind))[1] = 'unit'
            AND (count(*) FILTER (WHERE kind = 'unit') = 5000 OR bool_or(kind = 'suspects' AND subject_id IS NOT NULL))
        FROM (
            SELECT kind, subject_id
            FROM graphprune._queue
            WHERE (graph_id, lane, bank) = (s.graph_id, 'prune', p_bank)
              AND due_at <= s.due_by
              AND (tried_at IS NULL OR tried_at < s.tried_before)
            ORDER BY due_at
            LIMIT 5000
        ) head
    ) IS TRUE;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._regroup(p_graph_id integer, p_bank text, p_pairs graphprune._pair[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO graphprune._queue (graph_id, lane, kind, bank, subject_id, ids, partner_ids)
    SELECT p_graph_id, 'prune', 'suspects', p_bank, a, array_agg(a), array_agg(b)
    FROM unnest(p_pairs)
    GROUP BY a;
END
$$;

-- Dequeues more regrouped rows of the same first end, until they hold p_room pairs.
CREATE OR REPLACE FUNCTION graphprune._claim_same_end(p_graph_id integer, p_end uuid, p_taken tid, p_room bigint)
RETURNS SETOF graphprune._pair
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN QUERY
    WITH claimed AS (
        DELETE FROM graphprune._queue
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM graphprune._queue
            WHERE ctid = ANY (ARRAY(
                SELECT tid
                FROM (
                    SELECT tid, sum(cardinality(ids)) OVER (ROWS UNBOUNDED PRECEDING) - cardinality(ids) AS before
                    FROM graphprune._rows_about(p_graph_id, 'prune', 'suspects', p_end)
                    WHERE tid <> p_taken
                ) running
                WHERE before < p_room
            )) AND tried_at IS NULL
            FOR UPDATE SKIP LOCKED
        ))
        RETURNING ids, partner_ids
    )
    SELECT a, b FROM claimed, unnest(ids, partner_ids) t (a, b);
END
$$;
