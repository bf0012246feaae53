-- The grace. This is why no entity goes before its time, and why none that a delete asked to forget is saved.
--
-- Whatever happens to an entity leaves an event in the queue: a reason and a time. _verdicts alone says what an
-- entity's events add up to. A batch asks it of the rows that it has claimed. Once the entity is locked, so that it can
-- lose no further use, the batch asks again with every event that is still in the queue. `why` asks the same.
--
-- No event is missed, because _events_about reads packs and screened rows under one snapshot, and screening turns the
-- one into the other in one transaction. It drops only what cannot matter: the events of an entity that is in use,
-- whose next loss will be a later one.

-- For each entity, the one event that speaks for it. If its reason has a grace, that runs from its time.
CREATE OR REPLACE FUNCTION graphprune._verdicts(g graphprune._attached, p_events graphprune._candidate[])
RETURNS SETOF graphprune._candidate
LANGUAGE sql STABLE
AS $$
    SELECT DISTINCT ON (key COLLATE "C") key, reason, greatest(queued_at, met_at), most_tries, any_bank
    FROM (
        SELECT *,
            -- A loss or a birth overrules an earlier event that has a grace. A rescan does not, or frequent
            -- rescans would never let a grace end.
            (queued_at < max(queued_at) FILTER (WHERE reason IN ('lost_use', 'never_used')) OVER same_key) IS TRUE
                AS is_overruled,
            max(queued_at) FILTER (WHERE reason = 'met') OVER same_key AS met_at,
            max(tries) OVER same_key AS most_tries,
            max(bank) OVER same_key AS any_bank
        FROM unnest(p_events)
        WINDOW same_key AS (PARTITION BY key COLLATE "C")
    ) event
    -- A transaction that sets graphprune.forget queues every entity that it takes a use from, also one that has others.
    -- If an ordinary delete later takes the last of those, it is that delete which left the entity unused.
    WHERE NOT (reason = 'forgotten' AND is_overruled AND NOT g.deletes_forget)
    -- Each test below is false for the event that is preferred.
    ORDER BY key COLLATE "C",
        -- Being met only moves a grace. It is no reason to delete.
        reason = 'met',
        -- What was forgotten must not be saved, and what has no grace does not wait.
        reason <> 'forgotten',
        graphprune._has_grace(reason),
        is_overruled,
        NOT graphprune._is_collected(g.collect_never_used, reason),
        event.queued_at
$$;

-- Every event in the queue that names one of p_keys. No index can search packs for a key, so it reads all the graph's.
-- A batch keeps them few, by screening them first. p_bank is the bank of all these entities, or NULL.
CREATE OR REPLACE FUNCTION graphprune._events_about(g graphprune._attached, p_bank text, p_keys text[])
RETURNS graphprune._candidate[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- Here and elsewhere, `(x IN (SELECT ...)) IS TRUE` keeps the subquery hashed instead of joined.
    v_packs graphprune._changed_entities[] := ARRAY(
        SELECT q FROM graphprune._changed_entities q
        WHERE q.graph_id = g.id AND (q.targets IS NOT NULL OR (g.key).compared_by <> 'text'
            OR EXISTS (SELECT FROM unnest(q.keys) key WHERE (key IN (SELECT unnest(p_keys))) IS TRUE))
    );
    v_events graphprune._candidate[] := ARRAY(
        SELECT ROW(key, q.reason, q.queued_at, 0, NULL)::graphprune._candidate
        FROM unnest(p_keys) key, graphprune._rows_about(g.id, key) q);
    v_bare graphprune._attached := g;
    v_lost graphprune._lost_sources;
    r graphprune._ref;
BEGIN
    IF cardinality(v_packs) > 0 THEN
        -- In a graph with no references every entity is unused, so _unused only finds the entities that values name.
        v_bare.refs := '{}'::graphprune._ref[];
        v_events := v_events || ARRAY(
            SELECT ROW(e.key, packed.reason, packed.times[e.place], 0, NULL)::graphprune._candidate
            FROM (
                -- The columns that no use points at any longer may be gone.
                SELECT * FROM graphprune._values_in(v_packs)
                WHERE targets IS NULL OR targets IN (SELECT targets FROM graphprune._uses(g))
                OFFSET 0
            ) packed, graphprune._unused(v_bare, packed.values, packed.targets) e
            WHERE (e.key IN (SELECT unnest(p_keys))) IS TRUE);
    END IF;
    FOREACH r IN ARRAY g.refs LOOP
        CONTINUE WHEN r.role <> 'source' OR NOT graphprune._is_readable(r);
        FOR v_lost IN SELECT * FROM graphprune._lost_sources WHERE graph_id = g.id AND mark = r.mark LOOP
            -- IS TRUE keeps the source's index out of it, since one source can have very many entities.
            EXECUTE format(
                'SELECT $3 || ARRAY(SELECT ROW(%s, $4, $5, 0, NULL)::graphprune._candidate FROM %s WHERE %s '
                'AND (%s OR NULL) IS TRUE)',
                (g.key).text_sql, graphprune._entities_sql(g), g.among_sql,
                graphprune._names_these_sources_sql(g, r, '$2'))
            INTO v_events
            USING p_keys, v_lost.keys, v_events, v_lost.reason, v_lost.queued_at;
        END LOOP;
    END LOOP;
    RETURN graphprune._hook_events(g, p_bank, p_keys) || v_events;
END
$$;

-- The entities that these events let go now, or NULL. One that must wait goes back into the queue, as a single row.
CREATE OR REPLACE FUNCTION graphprune._due_among(
    g graphprune._attached, s graphprune._scope, p_events graphprune._candidate[]
)
RETURNS graphprune._candidate[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_due graphprune._candidate[];
BEGIN
    WITH verdicts AS MATERIALIZED (
        SELECT v, graphprune._has_grace(v.reason) AND v.queued_at > s.graced_by AS waits
        FROM graphprune._verdicts(g, p_events) v
    ), waiting AS (
        INSERT INTO graphprune._unused_entities (graph_id, state, reason, bank, queued_at, counted_from, key)
        SELECT g.id, 'grace', (v).reason, (v).bank, (v).queued_at, (v).queued_at, (v).key FROM verdicts WHERE waits
    )
    SELECT array_agg(v) INTO v_due
    FROM verdicts
    WHERE NOT waits AND graphprune._is_collected(g.collect_never_used, (v).reason);
    RETURN v_due;
END
$$;

-- Those of the locked entities p_keys that may still go, given all that has been queued since they were claimed.
CREATE OR REPLACE FUNCTION graphprune._still_due(
    g graphprune._attached, s graphprune._scope, p_keys text[], p_candidates graphprune._candidate[]
)
RETURNS graphprune._candidate[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_news graphprune._candidate[] := graphprune._events_about(g, s.bank, p_keys);
    v_locked graphprune._candidate[] := graphprune._candidates_among(p_candidates, p_keys);
BEGIN
    RETURN CASE WHEN v_news = '{}' THEN v_locked ELSE graphprune._due_among(g, s, v_locked || v_news) END;
END
$$;
