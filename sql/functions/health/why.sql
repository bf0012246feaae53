-- The answers of graphprune.why, for a described graph. Each gives a state and a sentence.

-- For a key that no row has. Only putting a row back can tell whether it can come back, so that is tried and undone.
CREATE OR REPLACE FUNCTION graphprune._why_missing(
    g graphprune._attached, p_key text, OUT state text, OUT detail text
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_key text := graphprune._key_to_restore(g, p_key);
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

-- For an entity that exists. The state is NULL if nothing keeps it.
CREATE OR REPLACE FUNCTION graphprune._why_kept(
    g graphprune._attached, p_key text, OUT state text, OUT kept_by text[], OUT detail text
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_is_used boolean;
    v_rule graphprune._leftover := ((graphprune._without_the_ruled(g, ARRAY[p_key])).leftovers)[1];
BEGIN
    SELECT coalesce(array_agg(DISTINCT graphprune._spell(r) COLLATE "default"), '{}'),
        bool_or(graphprune._is_reported_as_use(g, r))
    INTO kept_by, v_is_used
    FROM graphprune._keeping(g) r, graphprune._used_by(g, r, ARRAY[p_key]);
    IF v_rule.setback = 'ruled' THEN
        kept_by := kept_by || 'the keep rule'::text;
    END IF;

    IF kept_by <> '{}' THEN
        state := CASE WHEN v_is_used THEN 'used' ELSE 'kept' END;
        detail := format('It is kept by %s.', array_to_string(kept_by, ' and '));
    ELSIF NOT EXISTS (SELECT FROM graphprune._unused(g, ARRAY[p_key])) THEN
        state := 'kept';
        detail := 'It names no source, so it stays.';
    ELSIF v_rule.setback = 'failed' THEN
        state := 'kept';
        kept_by := ARRAY['the keep rule'];
        detail := format('Nothing uses it, but %s.', v_rule.error);
    END IF;
END
$$;

-- For an entity that nothing keeps.
CREATE OR REPLACE FUNCTION graphprune._why_not_deleted_yet(
    g graphprune._attached, p_key text, OUT state text, OUT due_at timestamptz, OUT detail text
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_next record;
BEGIN
    SELECT * INTO v_next FROM graphprune._next_look(g, p_key);
    IF v_next.due_at IS NULL THEN
        state := 'unwatched';
        detail := format('Nothing uses it, but it was not seen to lose a use, so it stays until %s.',
            'graphprune rescan --graph ' || graphprune._shell_word(g.name));
        RETURN;
    END IF;

    due_at := greatest(v_next.due_at, (graphprune._with_reloads(g)).reloaded_at + g.grace);
    state := CASE WHEN due_at <= clock_timestamp() THEN 'due' ELSE 'waiting' END;
    detail := concat(
        'Nothing uses it',
        CASE v_next.setback
            WHEN 'busy' THEN ', but a transaction held it at the last try'
            WHEN 'vetoed' THEN ', but a trigger skipped its delete'
            ELSE ', but its delete failed: ' || v_next.error
        END,
        CASE state WHEN 'due' THEN '. It is due'
            ELSE format('. It is due at %s', date_trunc('second', due_at)) END,
        CASE graphprune._state_of(graphprune._stored_graph(g.id))
            WHEN 'paused' THEN ', but the graph is paused.'
            WHEN 'limited' THEN ', but the graph has reached its daily_limit.'
            WHEN 'stopped' THEN ', but the graph is stopped: see graphprune status.'
            ELSE CASE state WHEN 'due' THEN ', and goes with the next run.' ELSE '.' END
        END);
END
$$;
