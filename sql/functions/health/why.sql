-- The answers of graphprune.why, for a described graph. Each gives a state and a sentence.

-- For a key that no row has.
CREATE OR REPLACE FUNCTION graphprune._why_missing(
    g graphprune._attached, p_key text, OUT state text, OUT detail text
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_deleted_at timestamptz := (
        SELECT s.deleted_at FROM graphprune._saved_entity(g.id, graphprune._saved_key(g, g.key, p_key)) s);
BEGIN
    IF v_deleted_at IS NULL THEN
        state := 'unknown';
        detail := 'No row has this key, and none is saved under it.';
    ELSE
        state := 'deleted';
        detail := format('It was deleted at %s, and can be restored until %s.',
            date_trunc('second', v_deleted_at), date_trunc('second', v_deleted_at + g.undo_window));
    END IF;
END
$$;

-- For an entity that exists. The state is NULL if nothing keeps it. As in `audit`, only a unit uses an entity of a
-- graph with pairs, and its other references keep it.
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
        bool_or(r.role = 'posting' OR NOT g.has_pairs)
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
        CASE
            WHEN g.paused THEN ', but the graph is paused.'
            WHEN graphprune._deletes_left(g) = 0 THEN ', but the graph has reached its daily_limit.'
            WHEN EXISTS (
                SELECT FROM graphprune._faults_of(g, false) WHERE severity = ANY (graphprune._stopping_severities())
            ) THEN ', but the graph is stopped: see graphprune status.'
            WHEN state = 'due' THEN ', and goes with the next run.'
            ELSE '.'
        END);
END
$$;
