-- Putting entities back for an operator. Each has a subtransaction, so that one which cannot come back stays saved and
-- stops no other.

-- Puts the entity with this stored key back, and returns NULL, or else why it did not come. With p_on_trial, it is
-- taken out again at once, and nothing has changed.
CREATE OR REPLACE FUNCTION graphprune._restore(
    g graphprune._attached, p_stored_key text, p_on_trial boolean DEFAULT false
)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
    v_key text := graphprune._shown_key(p_stored_key);
BEGIN
    -- A sequence would stay where it was moved to, so _advance_sequences reads this setting.
    PERFORM set_config('graphprune.on_trial', 'on', true) WHERE p_on_trial;

    -- An entity that has moved aside (see replaced.sql) gets its key again. What pointed at it then means it again.
    IF v_key <> p_stored_key THEN
        IF EXISTS (SELECT FROM graphprune._saved_entity(g.id, v_key)) THEN
            RAISE unique_violation USING MESSAGE = 'a newer row is saved under its key';
        END IF;
        DELETE FROM graphprune_private._reused_keys
        WHERE key = v_key AND graph_id = g.id
          AND deleted_at = (SELECT s.deleted_at FROM graphprune._saved_entity(g.id, p_stored_key) s);
        PERFORM graphprune._move_saved(g.id, p_stored_key, v_key);
    END IF;
    IF v_key IS NOT NULL AND graphprune._put_back(g, v_key, p_is_rescue => false) THEN
        PERFORM graphprune._check_returns(g);
    -- It may be back already, as the parent of another. Otherwise it was erased meanwhile.
    ELSIF v_key IS NULL OR NOT graphprune._hold_parent(g.table_oid, (g.key).columns, v_key) THEN
        RAISE SQLSTATE 'GP002';
    END IF;
    -- Only an error can undo the trial.
    IF p_on_trial THEN
        RAISE SQLSTATE 'GP003';
    END IF;
    RETURN NULL;
EXCEPTION
    WHEN SQLSTATE 'GP002' THEN
        RETURN 'nothing is saved under this key';
    WHEN SQLSTATE 'GP003' THEN
        RETURN NULL;
    WHEN OTHERS OR assert_failure THEN
        RETURN graphprune._error_text(SQLSTATE, SQLERRM);
END
$$;

-- Runs the deferred checks of rows that have just come back, if their tables have any that could fail the commit.
CREATE OR REPLACE FUNCTION graphprune._check_returns(g graphprune._attached)
RETURNS void
LANGUAGE sql
AS $$
    SELECT graphprune._try_deferred_checks()
    WHERE graphprune._has_deferred_triggers(g.table_oid)
       OR EXISTS (SELECT FROM graphprune._owned(g) r WHERE graphprune._has_deferred_triggers(r.host_table))
$$;
