-- Finding what is due.

-- With p_no_grace_since, waiting candidates are taken too, but none that was tried after that time.
-- A worker's turn (p_turn) takes either one bank or, with no bank, the triage lane. It looks at
-- newborns during their grace, which delays only the delete, and so keeps the queue short.
CREATE OR REPLACE FUNCTION graphprune._scope_of(
    p_graph graphprune._graphs, p_schema text, p_bank text, p_size integer,
    p_no_grace_since timestamptz DEFAULT NULL, p_turn boolean DEFAULT false
)
RETURNS graphprune._scope
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_due_by timestamptz := CASE WHEN p_no_grace_since IS NULL THEN clock_timestamp() ELSE 'infinity' END;
BEGIN
    RETURN ROW(
        p_graph.id, p_schema, p_graph.grace, p_bank, p_size,
        -- Three pairs an entity: the default batch then takes about 250 ms on the densest benchmark graph.
        3 * p_size,
        CASE WHEN NOT p_turn OR p_bank IS NOT NULL THEN v_due_by END,
        CASE WHEN NOT p_turn THEN v_due_by - p_graph.grace WHEN p_bank IS NULL THEN 'infinity' END,
        coalesce(p_no_grace_since, 'infinity')
    )::graphprune._scope;
END
$$;

-- The first row of each graph, lane and bank, at one index probe each however long the backlog is.
CREATE OR REPLACE FUNCTION graphprune._heads(p_first_graph integer, p_last_graph integer)
RETURNS TABLE (graph_id integer, lane text, bank text, due_at timestamptz)
LANGUAGE sql STABLE
AS $$
    WITH RECURSIVE head AS (
        (SELECT q.graph_id, q.lane, q.bank, q.due_at
         FROM graphprune._queue q
         WHERE q.graph_id BETWEEN p_first_graph AND p_last_graph
         ORDER BY 1, 2, 3, 4
         LIMIT 1)
        UNION ALL
        SELECT next.*
        FROM head, LATERAL (
            SELECT q.graph_id, q.lane, q.bank, q.due_at
            FROM graphprune._queue q
            WHERE (q.graph_id, q.lane, q.bank) > (head.graph_id, head.lane, head.bank) AND q.graph_id <= p_last_graph
            ORDER BY 1, 2, 3, 4
            LIMIT 1
        ) next
    )
    SELECT * FROM head
$$;

CREATE OR REPLACE FUNCTION graphprune._due_lanes(s graphprune._scope)
RETURNS TABLE (lane text, bank text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_bitmapscan = off
SET enable_sort = off
SET jit = off
AS $$
BEGIN
    RETURN QUERY
    SELECT l.lane COLLATE "default", l.bank COLLATE "default"
    FROM (
        SELECT h.lane, h.bank FROM graphprune._heads(s.graph_id, s.graph_id) h WHERE s.bank IS NULL
        UNION ALL
        SELECT *
        FROM (VALUES ('triage', ''), ('prune', s.bank), ('relink', s.bank)) named
        WHERE s.bank IS NOT NULL
    ) l
    WHERE EXISTS (
        SELECT FROM graphprune._queue q
        WHERE (q.graph_id, q.lane, q.bank) = (s.graph_id, l.lane COLLATE "C", l.bank COLLATE "C")
          AND q.due_at <= CASE l.lane WHEN 'triage' THEN s.born_by ELSE s.due_by END
          AND (q.tried_at IS NULL OR q.tried_at < s.tried_before)
        OFFSET 0
    );
END
$$;

-- In a random order, so that a small bank does not wait for the whole of a large one's backlog.
-- A batch of one keeps to one order, so that _set_aside can tell which candidate it took.
CREATE OR REPLACE FUNCTION graphprune._due_banks(s graphprune._scope, p_lane text)
RETURNS text[]
LANGUAGE plpgsql
AS $$
BEGIN
    IF s.bank IS NOT NULL THEN
        RETURN ARRAY[s.bank];
    END IF;
    RETURN ARRAY(
        SELECT bank FROM graphprune._due_lanes(s) WHERE lane = p_lane ORDER BY random() * (s.max_entities - 1), bank
    );
END
$$;

CREATE OR REPLACE FUNCTION graphprune._rows_about(p_graph_id integer, p_lane text, p_kind text, p_subject uuid)
RETURNS TABLE (tid tid, ids uuid[])
LANGUAGE sql STABLE
AS $$
    SELECT ctid, ids
    FROM graphprune._queue
    WHERE subject_id BETWEEN p_subject AND p_subject AND (graph_id, lane, kind) = (p_graph_id, p_lane, p_kind)
    ORDER BY subject_id
$$;

-- Dequeues the other rows about these subjects. The caller must look at them afterwards, or queue them again.
CREATE OR REPLACE FUNCTION graphprune._dequeue_duplicates(p_graph_id integer, p_lane text, p_kind text, p_subjects uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    DELETE FROM graphprune._queue
    WHERE ctid = ANY (ARRAY(
        SELECT ctid
        FROM graphprune._queue
        WHERE ctid = ANY (ARRAY(
            SELECT r.tid FROM unnest(p_subjects) subject, graphprune._rows_about(p_graph_id, p_lane, p_kind, subject) r
        ))
        FOR UPDATE SKIP LOCKED
    ));
END
$$;

-- Rows from SERIALIZABLE writers have no bank yet, so a run of one bank would not find them.
CREATE OR REPLACE FUNCTION graphprune._label_banks(s graphprune._scope)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    UPDATE graphprune._queue q
    SET bank = graphprune._first_bank(q.ids)
    WHERE q.ctid = ANY (ARRAY(
        SELECT ctid
        FROM graphprune._queue
        WHERE (graph_id, lane, bank) = (s.graph_id, 'prune', '') AND graphprune._first_bank(ids) <> ''
        LIMIT s.max_pairs
        FOR UPDATE SKIP LOCKED
    ));
END
$$;

CREATE OR REPLACE FUNCTION graphprune._first_bank(p_entities uuid[])
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT coalesce((SELECT b.bank FROM unnest(p_entities) e, graphprune._bank_of(e) b LIMIT 1), '')
$$;
