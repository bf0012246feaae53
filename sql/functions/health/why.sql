-- The answers of graphprune.why, for a described graph. Each gives a sentence, and one of the states that docs/sql.md
-- lists.

-- For a key that no row has. Only putting a row back can tell whether it can come back, so that is tried and undone.
CREATE OR REPLACE FUNCTION graphprune._why_missing(
    g graphprune._attached, p_key text, OUT state text, OUT detail text
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_key text := (SELECT key FROM graphprune._saved_named(g, g.key, p_key) LIMIT 1);
    v_deleted_at timestamptz := (SELECT s.deleted_at FROM graphprune._saved_entity(g.id, v_key) s);
    v_wanted_by text := (SELECT max(w.wanted_by) FROM graphprune._wanted_entries(g.id, v_key) w);
    v_error text;
BEGIN
    IF v_key IS NULL THEN
        state := 'unknown';
        detail := 'No row has this key, and none is saved under it.';
        RETURN;
    END IF;

    v_error := graphprune._restore(g, v_key, p_on_trial => true);
    state := 'deleted';
    detail := concat(
        format('It was deleted at %s, and ', date_trunc('second', v_deleted_at)),
        CASE
            WHEN v_error IS NOT NULL THEN format('cannot come back now: %s.', v_error)
            WHEN v_wanted_by IS NOT NULL OR v_deleted_at + g.undo_window <= clock_timestamp() THEN 'can be restored.'
            ELSE format('can be restored until %s.', date_trunc('second', v_deleted_at + g.undo_window))
        END,
        CASE v_wanted_by
            WHEN 'use' THEN ' It stays saved because a use names it.'
            WHEN 'source' THEN ' It stays saved because one of its sources exists.'
            WHEN 'root' THEN ' It stays saved because a wanted row needs it.'
        END);
END
$$;

-- For an entity that exists.
CREATE OR REPLACE FUNCTION graphprune._why_present(
    g graphprune._attached, p_key text, OUT state text, OUT kept_by text[], OUT due_at timestamptz, OUT detail text
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_rule graphprune._leftover := ((graphprune._without_those_the_rule_keeps(g, ARRAY[p_key])).leftovers)[1];
    v_events graphprune._candidate[];
    v_rescan graphprune._rescans;
    v_is_ahead boolean;
    v_verdict graphprune._candidate;
    v_retry graphprune._unused_entities;
BEGIN
    SELECT coalesce(array_agg(DISTINCT graphprune._spell(r) COLLATE "default"), '{}'),
        CASE WHEN bool_or(graphprune._use_role(g) IN ('use', r.role)) THEN 'used' ELSE 'kept' END
    INTO kept_by, state
    FROM graphprune._keeping(g) r, graphprune._used_by(g, r, ARRAY[p_key]);
    IF v_rule.setback = 'ruled' THEN
        kept_by := kept_by || 'the keep rule'::text;
    END IF;

    IF kept_by <> '{}' THEN
        detail := format('It is kept by %s.', array_to_string(kept_by, ' and '));
        RETURN;
    ELSIF NOT EXISTS (SELECT FROM graphprune._unused(g, ARRAY[p_key])) THEN
        detail := 'It names no source, so it stays.';
        RETURN;
    ELSIF v_rule.setback = 'failed' THEN
        kept_by := ARRAY['the keep rule'];
        detail := format('Nothing uses it, but %s.', v_rule.error);
        RETURN;
    END IF;

    -- Nothing keeps it, so its events decide, as they do for a batch. Some are yet to come: a gap becomes a rescan, a
    -- rescan comes to the keys that are ahead of it, and a sweep counts the grace from when it comes round.
    v_events := graphprune._events_about(g, NULL, ARRAY[p_key]) || ARRAY(
        SELECT ROW(p_key, 'recheck', queued_at, 0, NULL)::graphprune._candidate
        FROM graphprune._gaps q
        WHERE graph_id = g.id AND graphprune._is_a_gap(g, q));
    FOR v_rescan IN SELECT * FROM graphprune._rescans WHERE graph_id = g.id AND rows_of = 'entities' LOOP
        IF v_rescan.reason = 'swept' THEN
            v_rescan.queued_at := greatest(v_rescan.counted_from, statement_timestamp());
        ELSE
            EXECUTE format('SELECT %s FROM (SELECT $2) v (value), %s WHERE %s',
                graphprune._from_key_sql(g), graphprune._entities_sql(g), (g.key).named_sql)
            INTO v_is_ahead
            USING graphprune._parts_of_key(g, v_rescan.next_key[1]), p_key;
            CONTINUE WHEN NOT v_is_ahead;
        END IF;
        v_events := v_events || ROW(p_key, v_rescan.reason, v_rescan.queued_at, 0, NULL)::graphprune._candidate;
    END LOOP;

    SELECT * INTO v_verdict FROM graphprune._verdicts(g, v_events)
    WHERE graphprune._is_collected(g.collect_never_used, reason);
    IF NOT FOUND THEN
        state := 'unwatched';
        detail := 'Nothing uses it, but it was not seen to lose a use, so it stays until graphprune rescan --graph '
            || graphprune._shell_word(g.name) || '.';
        RETURN;
    END IF;

    -- A retry puts the entity off only if no later event speaks for it.
    SELECT * INTO v_retry
    FROM graphprune._unused_entities q
    WHERE ctid = ANY (ARRAY(SELECT tid FROM graphprune._rows_about(g.id, p_key))) AND q.tried_at >= v_verdict.queued_at;
    due_at := greatest(v_retry.counted_from, graphprune._due_at(
        graphprune._first_state(v_verdict.reason, ''), v_verdict.queued_at, g.grace,
        (graphprune._with_reloads(g)).reloaded_at));
    state := CASE WHEN due_at <= clock_timestamp() THEN 'due' ELSE 'waiting' END;
    detail := concat(
        'Nothing uses it',
        CASE v_retry.setback
            WHEN 'busy' THEN ', but a transaction held it at the last try'
            WHEN 'vetoed' THEN ', but a trigger skipped its delete'
            ELSE ', but its delete failed: ' || v_retry.error
        END,
        CASE state WHEN 'due' THEN '. It is due' ELSE format('. It is due at %s', date_trunc('second', due_at)) END,
        CASE graphprune._state_of(graphprune._stored_graph(g.id))
            WHEN 'paused' THEN ', but the graph is paused.'
            WHEN 'limited' THEN ', but the graph has reached its daily_limit.'
            WHEN 'stopped' THEN ', but the graph is stopped: see graphprune status.'
            ELSE CASE state WHEN 'due' THEN ', and goes with the next run.' ELSE '.' END
        END);
END
$$;
