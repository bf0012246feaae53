-- Putting candidates into the queue.

CREATE OR REPLACE FUNCTION graphprune.enqueue(graph text, entity_ids uuid[])
RETURNS bigint
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_id integer := (graphprune._graph(graph)).id;
    v_bank text;
    v_ids uuid[];
    v_queued bigint := 0;
BEGIN
    PERFORM graphprune._enter(graph);
    FOR v_bank, v_ids IN
        SELECT b.bank, array_agg(DISTINCT e) FROM unnest(entity_ids) e, graphprune._bank_of(e) b GROUP BY b.bank
    LOOP
        PERFORM graphprune._queue_entities(v_id, v_bank, v_ids);
        v_queued := v_queued + cardinality(v_ids);
    END LOOP;
    RETURN v_queued;
END
$$;

COMMENT ON FUNCTION graphprune.enqueue IS
    'Makes these entities and all their pairs due at once, with no grace. Returns how many of them exist.';

CREATE OR REPLACE FUNCTION graphprune.rescan(graph text)
RETURNS void
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT graphprune._queue_rescan((graphprune._graph(graph)).id)
$$;

COMMENT ON FUNCTION graphprune.rescan IS
    'Queues every entity and pair again. What it turns up is deleted after the grace.';

-- Two cursors stand for the whole graph, so this is instant, also under attach's table locks.
CREATE OR REPLACE FUNCTION graphprune._queue_rescan(p_graph_id integer)
RETURNS void
LANGUAGE sql
AS $$
    INSERT INTO graphprune._queue (graph_id, lane, kind)
    VALUES (p_graph_id, 'triage', 'scan_entities'), (p_graph_id, 'triage', 'scan_pairs')
$$;

CREATE OR REPLACE FUNCTION graphprune._queue_entities(p_graph_id integer, p_bank text, p_ids uuid[])
RETURNS void
LANGUAGE sql
AS $$
    INSERT INTO graphprune._queue (graph_id, lane, kind, bank, ids)
    SELECT p_graph_id, 'prune', 'entity', p_bank, p_ids[i : i + 99]
    FROM generate_series(1, cardinality(p_ids), 100) i
$$;

CREATE OR REPLACE FUNCTION graphprune._queue_pairs(p_graph_id integer, p_bank text, p_pairs graphprune._pair[])
RETURNS void
LANGUAGE sql
AS $$
    INSERT INTO graphprune._queue (graph_id, lane, kind, bank, ids, partner_ids)
    SELECT p_graph_id, 'prune', 'suspects', p_bank, array_agg(a), array_agg(b)
    FROM unnest(p_pairs) WITH ORDINALITY
    GROUP BY ordinality / 100
$$;

-- Due before all others, so that units are unpacked, and meet their duplicates, before any is relinked.
CREATE OR REPLACE FUNCTION graphprune._queue_units(p_graph_id integer, p_bank text, p_ids uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO graphprune._queue (graph_id, lane, kind, bank, due_at, ids)
    SELECT p_graph_id, 'relink', 'units', coalesce(p_bank, ''), '-infinity', p_ids[i : i + 99]
    FROM generate_series(1, cardinality(p_ids), 100) i;
END
$$;

-- p_tries maps concat(a, b) to how often that candidate was tried before.
CREATE OR REPLACE FUNCTION graphprune._requeue(p_graph_id integer, p_leftovers graphprune._leftover[], p_tries jsonb)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO graphprune._queue
        (graph_id, lane, kind, bank, subject_id, ids, partner_ids, error, tries, tried_at, due_at)
    SELECT
        p_graph_id, 'prune', CASE WHEN entity IS NULL THEN 'suspects' ELSE 'entity' END,
        bank, entity, ids, partner_ids, error, retry.*
    FROM (
        -- An entity gets a row of its own, so that a later look can find and replace it.
        SELECT
            bank, entity, reason, error, tries,
            array_agg(a) AS ids,
            array_agg(b) FILTER (WHERE b IS NOT NULL) AS partner_ids
        FROM (
            SELECT
                l.*, label.bank,
                CASE WHEN l.b IS NULL THEN l.a END AS entity,
                coalesce((p_tries ->> concat(l.a, l.b))::integer, 0) AS tries,
                row_number() OVER () / 100 AS pack
            FROM unnest(p_leftovers) l, graphprune._bank_of(l.a) label
        ) leftover
        GROUP BY bank, entity, reason, error, tries, pack
    ) packed, graphprune._retry(reason, tries) retry;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._retry(p_reason text, p_tries integer)
RETURNS TABLE (tries integer, tried_at timestamptz, due_at timestamptz)
LANGUAGE plpgsql
AS $$
BEGIN
    IF p_reason = 'unfinished' THEN
        RETURN QUERY VALUES (p_tries, NULL::timestamptz, clock_timestamp());
    ELSE
        RETURN QUERY VALUES (p_tries + 1, clock_timestamp(), clock_timestamp() + graphprune._backoff(
            p_tries,
            -- A slow candidate costs a whole timeout each time; a kept one may stay for years.
            CASE p_reason WHEN 'slow' THEN interval '5 seconds' ELSE interval '1 second' END,
            CASE WHEN p_reason IN ('slow', 'kept') THEN interval '1 hour' ELSE interval '5 minutes' END));
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._backoff(p_tries integer, p_first interval, p_longest interval)
RETURNS interval
LANGUAGE sql
AS $$
    SELECT least(p_first * 2 ^ least(p_tries, 20), p_longest) * (0.75 + 0.25 * random())
$$;
