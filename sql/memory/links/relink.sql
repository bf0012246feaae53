-- The relink pass. A unit (a stored fact) has links to its nearest neighbours in time and in meaning, up to a cap
-- for each. When a neighbour is deleted, the unit is queued, and this pass tops its links up again.

-- Runs one batch. What a unit costs depends on the host's indexes, so the batch is bounded by time: it tops up a
-- few units, then twice as many, until 100 ms have passed. The units that it did not reach are queued again.
CREATE OR REPLACE FUNCTION graphprune._relink(g graphprune._attached, s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    v_outcome graphprune._outcome := graphprune._nothing_done();
    v_deadline timestamptz := clock_timestamp() + '100 ms';
    v_rows graphprune._thinned_units[] := graphprune._claim_units(s);
    v_units uuid[] := graphprune._units_in(v_rows);
    v_taken integer := 0;
    v_step integer := 4;
    v_leftovers graphprune._leftover[];
    v_done record;
BEGIN
    v_outcome.claimed := v_rows <> '{}';
    IF NOT v_outcome.claimed OR graphprune._table(g.schema_name, 'memory_links') IS NULL THEN
        RETURN v_outcome;
    ELSIF s.too_slow IS NOT NULL THEN
        PERFORM graphprune._requeue_units(
            v_rows,
            graphprune._left_over(v_units[:s.max_entities]::text[], graphprune._slow_setback(s), s.too_slow)
                || graphprune._left_over(v_units[s.max_entities + 1:]::text[], 'unfinished'));
        RETURN v_outcome;
    END IF;
    LOCK memory_units IN ROW SHARE MODE NOWAIT;
    LOCK memory_links IN ROW EXCLUSIVE MODE NOWAIT;

    LOOP
        v_step := least(v_step, s.max_entities - v_taken);
        v_done := graphprune._top_up(g, v_units[v_taken + 1 : v_taken + v_step]);
        v_outcome.relink_units_processed := v_outcome.relink_units_processed + v_done.processed;
        v_outcome.relink_links_added := v_outcome.relink_links_added + v_done.added;
        v_leftovers := v_leftovers || v_done.leftovers;
        v_taken := v_taken + v_step;
        v_step := least(2 * v_step, 64);
        EXIT WHEN v_taken >= least(cardinality(v_units), s.max_entities) OR clock_timestamp() > v_deadline;
    END LOOP;

    v_outcome.error := (SELECT min(error) FROM unnest(v_leftovers));
    PERFORM graphprune._requeue_units(
        v_rows, v_leftovers || graphprune._left_over(v_units[v_taken + 1:]::text[], 'unfinished'));
    RETURN v_outcome;
END
$$;

-- Takes due rows out of the queue, and returns them.
CREATE OR REPLACE FUNCTION graphprune._claim_units(s graphprune._scope)
RETURNS graphprune._thinned_units[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_tids tid[] := graphprune._lock_due(s, 'units', s.max_entities);
    v_rows graphprune._thinned_units[];
BEGIN
    WITH dequeued AS (DELETE FROM graphprune._thinned_units q WHERE ctid = ANY (v_tids) RETURNING q)
    SELECT ARRAY(TABLE dequeued) INTO v_rows;
    RETURN v_rows;
END
$$;

-- The units that rows of the queue name, each once.
CREATE OR REPLACE FUNCTION graphprune._units_in(p_rows graphprune._thinned_units[])
RETURNS uuid[]
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ARRAY(SELECT DISTINCT unnest(unit_ids) FROM unnest(p_rows) ORDER BY 1)
$$;

-- Queues leftovers again, with the bank, age and tries of the claimed rows that they came from.
CREATE OR REPLACE FUNCTION graphprune._requeue_units(
    p_rows graphprune._thinned_units[], p_leftovers graphprune._leftover[]
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO graphprune._thinned_units
        (graph_id, reason, bank, queued_at, setback, error, size, unit_ids, state, tries, tried_at, counted_from)
    SELECT (p_rows[1]).graph_id, 'forgotten', bank, queued_at, setback, error, cardinality(units), units, retry.*
    FROM (
        SELECT bank, min(queued_at) AS queued_at, setback, error, tries, array_agg(unit) AS units
        FROM (
            SELECT
                unit, min(bank) AS bank, min(queued_at) AS queued_at, max(tries) AS tries, min(setback) AS setback,
                min(error) AS error, row_number() OVER () / graphprune._pack_size() AS pack
            FROM (
                SELECT unnest(unit_ids) AS unit, bank, queued_at, tries, NULL AS setback, NULL AS error
                FROM unnest(p_rows)
                UNION ALL
                SELECT key::uuid, NULL, NULL, NULL, setback, error FROM unnest(p_leftovers)
            ) facts
            GROUP BY unit
            HAVING min(setback) IS NOT NULL
        ) leftover
        GROUP BY bank, setback, error, tries, pack
    ) packed, graphprune._retry(packed.setback, packed.tries) retry;
END
$$;

-- Adds the missing links of p_units. A unit that someone else holds, or for which a host's trigger raises, comes
-- back as a leftover.
CREATE OR REPLACE FUNCTION graphprune._top_up(
    g graphprune._attached, p_units uuid[],
    OUT processed bigint, OUT added bigint, OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    h graphprune._halving := graphprune._start_halving(cardinality(p_units));
    v_linkable uuid[];
    v_held uuid[];
    v_links record;
BEGIN
    processed := 0;
    added := 0;
    WHILE NOT h.done LOOP
        BEGIN
            v_linkable := ARRAY(
                SELECT u.id
                FROM unnest(p_units[h.low:h.high]) wanted (id),
                    LATERAL (SELECT m.id, m.fact_type FROM memory_units m WHERE m.id = wanted.id OFFSET 0) u
                WHERE u.fact_type IN ('world', 'experience')
            );
            -- Without this lock, two collectors could both count a unit's links, and both fill it, past its cap.
            v_held := ARRAY(
                SELECT u.id FROM memory_units u WHERE u.id = ANY (v_linkable) FOR NO KEY UPDATE SKIP LOCKED
            );
            v_links := graphprune._add_links(g, g.schema_name, v_held);
            PERFORM graphprune._try_deferred_checks() WHERE graphprune._has_deferred_triggers('memory_links'::regclass);

            processed := processed + cardinality(v_held);
            added := added + v_links.added;
            leftovers := leftovers || graphprune._left_over(
                v_links.short::text[] || graphprune._minus(v_linkable::text[], v_held::text[]), 'busy');
            h := graphprune._after_slice(h);
        EXCEPTION WHEN OTHERS THEN
            h := graphprune._after_slice(h, SQLSTATE, SQLERRM);
        END;
    END LOOP;
    leftovers := leftovers || graphprune._left_by_halving(h, p_units::text[]);
END
$$;

-- Queues one page of all units, after the table of links was truncated. Returns the key at which the next page
-- begins, or NULL after the last.
CREATE OR REPLACE FUNCTION graphprune._rescan_units(
    g graphprune._attached, s graphprune._scope, p_rescan graphprune._rescans
)
RETURNS text[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    v_first uuid := coalesce(p_rescan.next_key[1], '00000000-0000-0000-0000-000000000000')::uuid;
    v_size integer := 10 * s.max_entities;
    v_units uuid[];
    v_banks text[];
BEGIN
    IF graphprune._table(g.schema_name, 'memory_links') IS NULL THEN
        RETURN NULL;
    END IF;
    SELECT array_agg(page.id), array_agg(page.bank_id) INTO v_units, v_banks
    FROM (SELECT u.id, u.bank_id FROM memory_units u WHERE u.id >= v_first ORDER BY u.id LIMIT v_size + 1) page;

    PERFORM graphprune._queue_thinned(g.id, bank, array_agg(unit))
    FROM unnest(v_units[:v_size], v_banks[:v_size]) page (unit, bank)
    GROUP BY bank;
    RETURN CASE WHEN cardinality(v_units) > v_size THEN ARRAY[v_units[v_size + 1]::text] END;
END
$$;
