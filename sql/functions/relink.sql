-- One batch of the relink pass. What a unit costs depends on the host's indexes, so the batch is
-- bounded by time: it claims a few units, then twice as many, until 100 ms have passed.
CREATE OR REPLACE FUNCTION graphprune._relink(g graphprune._graphs, s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    v_outcome graphprune._outcome := graphprune._no_outcome();
    v_deadline timestamptz := clock_timestamp() + '100 ms';
    v_room integer := s.max_entities;
    v_step integer := 4;
    v_bank text;
    v_units uuid[];
    v_tries jsonb;
    v_done record;
BEGIN
    IF graphprune._table(s.schema_name, 'memory_links') IS NULL THEN
        DELETE FROM graphprune._queue WHERE graph_id = s.graph_id AND lane = 'relink';
        RETURN v_outcome;
    END IF;
    LOCK memory_units IN ROW SHARE MODE NOWAIT;

    <<batch>>
    FOREACH v_bank IN ARRAY graphprune._due_banks(s, 'relink') LOOP
        v_outcome.claimed := graphprune._unpack_units(s, v_bank) OR v_outcome.claimed;
        LOOP
            WITH claimed AS (
                DELETE FROM graphprune._queue
                WHERE ctid = ANY (ARRAY(
                    SELECT ctid
                    FROM graphprune._queue
                    WHERE (graph_id, lane, bank) = (s.graph_id, 'relink', v_bank)
                      AND due_at > '-infinity' AND due_at <= s.due_by
                      AND (tried_at IS NULL OR tried_at < s.tried_before)
                    ORDER BY due_at
                    LIMIT least(v_step, v_room)
                    FOR UPDATE SKIP LOCKED
                ))
                RETURNING subject_id, tries
            )
            SELECT array_agg(DISTINCT subject_id), jsonb_object_agg(subject_id, tries) INTO v_units, v_tries FROM claimed;
            EXIT WHEN v_units IS NULL;
            PERFORM graphprune._dequeue_duplicates(s.graph_id, 'relink', 'unit', v_units);

            SELECT * INTO v_done FROM graphprune._top_up(g, s.schema_name, v_units);
            INSERT INTO graphprune._queue (graph_id, lane, kind, bank, subject_id, ids, error, tries, tried_at, due_at)
            SELECT s.graph_id, 'relink', 'unit', v_bank, l.a, ARRAY[l.a], l.error, retry.*
            FROM unnest(v_done.leftovers) l, graphprune._retry(l.reason, (v_tries ->> l.a::text)::integer) retry;

            v_outcome.claimed := true;
            v_outcome.relink_units_processed := v_outcome.relink_units_processed + v_done.processed;
            v_outcome.relink_links_added := v_outcome.relink_links_added + v_done.added;
            v_outcome.error := coalesce(v_outcome.error, (SELECT min(error) FROM unnest(v_done.leftovers)));
            v_room := v_room - cardinality(v_units);
            v_step := least(2 * v_step, 64);
            EXIT batch WHEN v_room <= 0 OR clock_timestamp() > v_deadline;
        END LOOP;
        EXIT WHEN v_outcome.claimed AND clock_timestamp() > v_deadline;
    END LOOP;
    RETURN v_outcome;
END
$$;

-- Gives each surviving unit of the triggers' packed rows a row of its own, where duplicates can find it.
CREATE OR REPLACE FUNCTION graphprune._unpack_units(s graphprune._scope, p_bank text)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_any boolean;
BEGIN
    WITH packed AS (
        DELETE FROM graphprune._queue
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM graphprune._queue
            WHERE (graph_id, lane, bank, due_at) = (s.graph_id, 'relink', p_bank, '-infinity')
            LIMIT 1 + s.max_entities / 10
            FOR UPDATE SKIP LOCKED
        ))
        RETURNING ids, queued_at
    ), unpacked AS (
        INSERT INTO graphprune._queue (graph_id, lane, kind, bank, subject_id, ids, queued_at, due_at)
        SELECT s.graph_id, 'relink', 'unit', p_bank, unit, ARRAY[unit], queued_at, least(queued_at, s.due_by)
        FROM (SELECT unit, min(queued_at) AS queued_at FROM packed, unnest(ids) unit GROUP BY unit) u
        WHERE EXISTS (SELECT FROM memory_units WHERE id = unit AND fact_type IN ('world', 'experience') OFFSET 0)
    )
    SELECT EXISTS (TABLE packed) INTO v_any;
    RETURN v_any;
END
$$;

-- A host's trigger may raise for one unit, so a failing set is halved until that unit is alone.
CREATE OR REPLACE FUNCTION graphprune._top_up(
    g graphprune._graphs, p_schema text, p_units uuid[],
    OUT processed bigint, OUT added bigint, OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_half integer := cardinality(p_units) / 2;
    v_held uuid[];
    v_short uuid[];
BEGIN
    -- Two collectors that both counted a unit's links would both fill it, past its cap.
    v_held := ARRAY(SELECT id FROM memory_units WHERE id = ANY (p_units) FOR NO KEY UPDATE SKIP LOCKED);
    SELECT * INTO added, v_short FROM graphprune._add_links(g, p_schema, v_held);

    processed := cardinality(v_held);
    leftovers := ARRAY(
        SELECT ROW(unit, NULL, 'busy', NULL)::graphprune._leftover
        FROM unnest(p_units) unit
        WHERE unit = ANY (v_short) OR unit <> ALL (v_held) AND EXISTS (SELECT FROM memory_units WHERE id = unit OFFSET 0)
    );
EXCEPTION WHEN OTHERS THEN
    IF v_half = 0 THEN
        processed := 0;
        added := 0;
        leftovers := ARRAY[ROW(p_units[1], NULL, 'failed', graphprune._error_text(SQLSTATE, SQLERRM))::graphprune._leftover];
    ELSE
        SELECT l.processed + r.processed, l.added + r.added, l.leftovers || r.leftovers
        INTO processed, added, leftovers
        FROM graphprune._top_up(g, p_schema, p_units[:v_half]) l, graphprune._top_up(g, p_schema, p_units[v_half + 1:]) r;
    END IF;
END
$$;
