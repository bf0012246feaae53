-- Screening entities: the first look at what triggers and rescans have named. One that is in use leaves the queue,
-- since losing that use will fire a trigger. One that is not gets a row of its own, and waits there for its grace.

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

-- Whether entities can still be looked up by the columns p_targets. NULL stands for the key, by which they always can.
CREATE OR REPLACE FUNCTION graphprune._can_read(g graphprune._attached, p_targets name[])
RETURNS boolean
LANGUAGE plpgsql IMMUTABLE
AS $$
BEGIN
    IF p_targets IS NULL THEN
        RETURN true;
    END IF;
    RETURN EXISTS (SELECT FROM graphprune._uses(g) r WHERE r.targets = p_targets);
END
$$;

-- Screens a slice of the changes that triggers queued. Returns how many entities were in use or gone, or NULL if there
-- was nothing to take.
CREATE OR REPLACE FUNCTION graphprune._screen_changes(g graphprune._attached, s graphprune._scope)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    -- A first look costs a tenth of a delete.
    v_tids tid[] := graphprune._lock_due(s, 'changes', 10 * s.max_entities);
    v_has_renames boolean;
    v_in_use bigint := 0;
    v_named record;
BEGIN
    IF v_tids = '{}' THEN
        RETURN NULL;
    END IF;
    v_has_renames := graphprune._trim_renames(g.id);

    FOR v_named IN
        WITH dequeued AS (DELETE FROM graphprune._changed_entities WHERE ctid = ANY (v_tids) RETURNING *)
        SELECT reason, targets, array_agg(value) AS values, array_agg(latest) AS times, max(latest) AS last_time
        FROM (
            SELECT q.reason, q.targets, value, max(q.queued_at) AS latest
            FROM dequeued q, unnest(q.keys) value
            GROUP BY q.reason, q.targets, value
        ) each_once
        GROUP BY reason, targets
        -- What cannot lead to a delete comes last, so that it finds the rows that it may overrule.
        ORDER BY graphprune._is_wanted(g.collect_never_used, reason) DESC
    LOOP
        IF NOT graphprune._is_wanted(g.collect_never_used, v_named.reason) THEN
            PERFORM graphprune._queue_overrulers(g, v_named.reason, v_named.values, v_named.times, v_named.last_time);
        ELSIF v_named.targets IS NULL AND NOT v_has_renames THEN
            v_in_use := v_in_use + graphprune._queue_the_unused(g, v_named.reason, v_named.values, v_named.times);
            PERFORM graphprune._follow_renames(g, v_named.reason, NULL, v_named.values, v_named.times);
        ELSE
            v_in_use := v_in_use
                + graphprune._screen_names(g, v_named.reason, v_named.targets, v_named.values, v_named.times);
        END IF;
    END LOOP;
    RETURN v_in_use;
END
$$;

-- Screens values that may have been renamed since, or whose columns a migration may have changed.
CREATE OR REPLACE FUNCTION graphprune._screen_names(
    g graphprune._attached, p_reason text, p_targets name[], p_values text[], p_times timestamptz[]
)
RETURNS bigint
LANGUAGE plpgsql
AS $$
DECLARE
    v_in_use bigint;
BEGIN
    IF p_reason = 'renamed' THEN
        PERFORM graphprune._queue_the_abandoned(g, p_targets, p_values, p_times);
        RETURN 0;
    END IF;
    -- Renames are followed first, because another entity may have the old name by now. They are followed again
    -- afterwards, because one that was committed meanwhile has hidden its entity from the look.
    p_values := graphprune._follow_renames(g, p_reason, p_targets, p_values, p_times);
    v_in_use := graphprune._queue_the_unused(g, p_reason, p_values, p_times, p_targets);
    PERFORM graphprune._follow_renames(g, p_reason, p_targets, p_values, p_times);
    RETURN v_in_use;
EXCEPTION WHEN undefined_column OR data_exception THEN
    PERFORM graphprune._report_gap(g.id, 'a column that uses point at was changed');
    RETURN 0;
END
$$;

-- Screens rows that lead to no delete: entities that were met, and new ones in a graph that leaves those alone. Such a
-- row matters only by overruling an earlier one about the same entity. So unless earlier rows are still unscreened,
-- only the entities that the queue already has are looked at, and a large import costs next to nothing.
CREATE OR REPLACE FUNCTION graphprune._queue_overrulers(
    g graphprune._attached, p_reason text, p_keys text[], p_times timestamptz[], p_last_time timestamptz
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF NOT EXISTS (
        SELECT FROM unnest('{changes, sources, rescan}'::text[]) kind, unnest('{fresh, young}'::text[]) state,
            LATERAL (
                SELECT FROM graphprune._queued q
                WHERE (q.graph_id, q.kind, q.state) = (g.id, kind.kind COLLATE "C", state.state COLLATE "C")
                  AND q.counted_from < p_last_time AND graphprune._is_wanted(g.collect_never_used, q.reason)
                ORDER BY q.counted_from
                LIMIT 1
            ) earlier
    ) THEN
        SELECT array_agg(named.key), array_agg(named.time) INTO p_keys, p_times
        FROM unnest(p_keys, p_times) named (key, time)
        WHERE EXISTS (SELECT FROM graphprune._rows_about(g.id, named.key) OFFSET 0);
    END IF;
    PERFORM graphprune._queue_the_unused(g, p_reason, p_keys, p_times);
END
$$;

-- The keys of up to p_size entities that name these sources, from p_first or, with NULL, from the start. If there may
-- be more, they are in order. Most sources have few, so a first look asks for no order, which could cost a long walk.
CREATE OR REPLACE FUNCTION graphprune._next_keys_naming(
    g graphprune._attached, r graphprune._ref, p_sources text[], p_first text, p_size integer
)
RETURNS text[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_keys text[];
BEGIN
    IF p_first IS NULL THEN
        v_keys := graphprune._keys_naming(g, r, p_sources, p_size);
        IF cardinality(v_keys) < p_size THEN
            RETURN v_keys;
        END IF;
    END IF;
    RETURN graphprune._keys_naming(g, r, p_sources, p_size, p_in_order => true, p_first => p_first);
END
$$;

-- Screens the entities that name a slice of the deleted sources. Returns how many were in use, or NULL if there was
-- nothing to take. A source that has too many entities for one batch keeps its row, with the key to go on from.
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
        SELECT * INTO r FROM graphprune._sources(g) known WHERE known.mark = v_lost.mark;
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
