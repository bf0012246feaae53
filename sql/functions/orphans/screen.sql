-- Screening: the first look at the entities that packs and rescans name. One that is in use leaves the queue, since
-- losing that use will fire a trigger. One that is not gets a row of its own, and waits there for its grace. Nothing of
-- the host's is deleted or locked here.

-- Screens a slice of each kind of row that is due. Each of the three calls gives how many entities it found in use or
-- gone, or NULL if it could take nothing.
CREATE OR REPLACE FUNCTION graphprune._screen(g graphprune._attached, s graphprune._scope)
RETURNS graphprune._outcome
LANGUAGE plpgsql
AS $$
DECLARE
    o graphprune._outcome := graphprune._nothing_done();
    v_rescanned bigint := CASE WHEN graphprune._is_due(s, 'rescan') THEN graphprune._rescan_page(g, s) END;
    v_of_sources bigint;
    v_changed bigint;
BEGIN
    -- A delete must read every pack that is left. So once entities are due, packs are screened during their grace too.
    IF graphprune._is_due(s, 'entity') AND s.young_by < s.due_by THEN
        s.young_by := s.due_by;
        s.due := graphprune._due(s);
    END IF;
    v_of_sources := CASE WHEN graphprune._is_due(s, 'sources') THEN graphprune._screen_lost_sources(g, s) END;
    v_changed := CASE WHEN graphprune._is_due(s, 'changes') THEN graphprune._screen_changes(g, s) END;

    o.claimed := num_nonnulls(v_rescanned, v_of_sources, v_changed) > 0;
    o.entities_examined := coalesce(v_rescanned, 0) + coalesce(v_of_sources, 0) + coalesce(v_changed, 0);
    RETURN o;
END
$$;

-- Whether a graph's packs hold too many values to read while entities are locked. Its batches then only screen.
CREATE OR REPLACE FUNCTION graphprune._has_many_packs(p_graph_id uuid)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- So many values take a few milliseconds to look up.
    c_most_values CONSTANT integer := 2000;
BEGIN
    RETURN c_most_values <= (
        SELECT coalesce(sum(size), 0)
        FROM (
            SELECT size FROM graphprune._changed_entities WHERE graph_id = p_graph_id
            UNION ALL
            SELECT size FROM graphprune._lost_sources WHERE graph_id = p_graph_id
            LIMIT c_most_values
        ) packs
    );
END
$$;

-- Queues those that are unused among the entities that p_values name, each counted from its time in p_times.
-- Returns how many were in use or gone. The others are counted by the batch that judges them.
CREATE OR REPLACE FUNCTION graphprune._queue_the_unused(
    g graphprune._attached, p_reason text, p_values text[], p_times timestamptz[], p_targets name[] DEFAULT NULL
)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    v_queued bigint;
BEGIN
    INSERT INTO graphprune._unused_entities (graph_id, state, reason, bank, queued_at, counted_from, key)
    SELECT g.id, graphprune._first_state(p_reason, u.bank), p_reason, u.bank, p_times[u.place], p_times[u.place], u.key
    FROM graphprune._unused(g, p_values, p_targets) u;
    GET DIAGNOSTICS v_queued = ROW_COUNT;
    RETURN cardinality(p_values) - v_queued;
END
$$;

-- The values that these packs hold for each reason and list of columns, each once and with its latest time.
CREATE OR REPLACE FUNCTION graphprune._values_in(p_packs graphprune._changed_entities[])
RETURNS TABLE (reason text, targets name[], "values" text[], times timestamptz[], last_time timestamptz)
LANGUAGE sql IMMUTABLE
AS $$
    SELECT reason, targets, array_agg(value), array_agg(latest), max(latest)
    FROM (
        SELECT q.reason, q.targets, value, max(q.queued_at) AS latest
        FROM unnest(p_packs) q, unnest(q.keys) value
        GROUP BY q.reason, q.targets, value
    ) each_once
    GROUP BY reason, targets
$$;

-- Screens a slice of the packs of changed entities.
CREATE OR REPLACE FUNCTION graphprune._screen_changes(g graphprune._attached, s graphprune._scope)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    -- A first look costs a tenth of a delete.
    v_tids tid[] := graphprune._lock_due(s, 'changes', 10 * s.max_entities);
    v_in_use bigint := CASE WHEN v_tids <> '{}' THEN 0 END;
    v_packed record;
BEGIN
    FOR v_packed IN
        WITH dequeued AS (DELETE FROM graphprune._changed_entities q WHERE ctid = ANY (v_tids) RETURNING q)
        SELECT packed.*, graphprune._is_collected(g.collect_never_used, reason) AS is_collected
        FROM (SELECT array_agg(q) FROM dequeued) taken (packs), graphprune._values_in(packs) packed
        ORDER BY is_collected DESC
    LOOP
        IF v_packed.is_collected THEN
            BEGIN
                v_in_use := v_in_use + graphprune._queue_the_unused(
                    g, v_packed.reason, v_packed.values, v_packed.times, v_packed.targets);
            EXCEPTION WHEN undefined_column OR data_exception THEN
                PERFORM graphprune._note_gap(g.id, 'a column that uses point at was changed');
            END;
        ELSE
            -- An event that leads to no delete matters only beside an earlier one. Unless that could still be
            -- unscreened, it has its row by now. So a large import costs one probe of the queue for each key.
            PERFORM graphprune._queue_the_unused(g, v_packed.reason, array_agg(key), array_agg(time))
            FROM unnest(v_packed.values, v_packed.times) named (key, time)
            WHERE EXISTS (
                SELECT FROM graphprune._oldest_rows(g.id) WHERE kind <> 'entity' AND counted_from < v_packed.last_time
            ) OR EXISTS (SELECT FROM graphprune._rows_about(g.id, key) OFFSET 0);
        END IF;
    END LOOP;
    RETURN v_in_use;
END
$$;

-- Screens the entities that name a slice of the deleted sources. A source that has too many entities for one batch
-- keeps its row, with the key to go on from.
CREATE OR REPLACE FUNCTION graphprune._screen_lost_sources(g graphprune._attached, s graphprune._scope)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    v_page integer := 10 * s.max_entities;
    v_room integer := v_page;
    v_tids tid[] := graphprune._lock_due(s, 'sources', s.max_entities);
    v_in_use bigint := 0;
    v_lost record;
    v_keys text[];
    r graphprune._ref;
BEGIN
    IF v_tids = '{}' THEN
        RETURN NULL;
    END IF;
    FOR v_lost IN SELECT q.ctid AS tid, q.* FROM graphprune._lost_sources q WHERE q.ctid = ANY (v_tids) LOOP
        EXIT WHEN v_room <= 0;
        SELECT * INTO r FROM graphprune._keeping(g) known WHERE known.mark = v_lost.mark;
        -- A source that the graph no longer has names nothing.
        v_keys := CASE WHEN FOUND THEN graphprune._next_keys_naming(g, r, v_lost.keys, v_lost.next_key, v_page + 1) END;

        IF cardinality(v_keys) > v_page THEN
            UPDATE graphprune._lost_sources SET next_key = v_keys[v_page + 1] WHERE ctid = v_lost.tid;
            v_keys := v_keys[:v_page];
        ELSE
            DELETE FROM graphprune._lost_sources WHERE ctid = v_lost.tid;
        END IF;
        CONTINUE WHEN coalesce(v_keys, '{}') = '{}';
        v_room := v_room - cardinality(v_keys);
        v_in_use := v_in_use + graphprune._queue_the_unused(
            g, v_lost.reason, v_keys, array_fill(v_lost.queued_at, ARRAY[cardinality(v_keys)]));
    END LOOP;
    RETURN v_in_use;
END
$$;

-- Moves a rescan on by one page.
CREATE OR REPLACE FUNCTION graphprune._rescan_page(g graphprune._attached, s graphprune._scope)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    v_tid tid := (graphprune._lock_due(s, 'rescan', 1))[1];
    v_rescan graphprune._rescans := (SELECT q FROM graphprune._rescans q WHERE q.ctid = v_tid);
    v_size integer := 10 * s.max_entities;
    v_in_use bigint := 0;
    v_keys text[];
    v_next text[];
BEGIN
    IF v_tid IS NULL THEN
        RETURN NULL;
    ELSIF NOT graphprune._is_collected(g.collect_never_used, v_rescan.reason) THEN
        v_next := NULL;
    ELSIF v_rescan.rows_of <> 'entities' THEN
        v_next := graphprune._hook_rescan(g, s, v_rescan);
    ELSE
        -- Each shard of a distributed table offers a whole page, so keys become text only once they have made the page.
        EXECUTE format(
            'SELECT ARRAY(SELECT %s AS "key as text" FROM (SELECT %4$s FROM %2$s WHERE %3$s ORDER BY %4$s LIMIT $2) e '
            'ORDER BY %4$s)',
            (g.key).text_sql, graphprune._entities_sql(g), graphprune._from_key_sql(g), graphprune._key_order_sql(g))
        INTO v_keys
        USING graphprune._parts_of_key(g, v_rescan.next_key[1]), v_size + 1;
        v_next := nullif(v_keys[v_size + 1:], '{}');
        IF v_rescan.reason = 'swept' THEN
            RETURN graphprune._sweep_page(g, v_keys[:v_size], v_tid, v_next);
        END IF;
        v_in_use := graphprune._queue_the_unused(
            g, v_rescan.reason, v_keys[:v_size], array_fill(v_rescan.queued_at, ARRAY[cardinality(v_keys)]));
    END IF;

    IF v_next IS NULL THEN
        DELETE FROM graphprune._rescans WHERE ctid = v_tid;
    ELSE
        UPDATE graphprune._rescans SET next_key = v_next WHERE ctid = v_tid;
    END IF;
    RETURN v_in_use;
END
$$;
