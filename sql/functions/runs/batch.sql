-- A batch: one transaction's worth of collecting in one graph. A pass is a kind of batch. The core's one pass is
-- 'prune', which deletes unused entities.

-- Runs one batch of p_pass. Every way of collecting comes through here, so its checks always run. With no pass, it
-- only verifies the graph and says what is due. With p_too_slow, the error of a batch that timed out, it only sets
-- aside the rows that such a batch takes. _scope_of explains the other arguments.
--
-- With row_security off, a policy that would hide a use raises an error instead. The lock_timeout is for a host's
-- triggers: nothing of ours waits for a row.
CREATE OR REPLACE FUNCTION graphprune._run_batch(
    p_graph_id uuid, p_pass text, p_bank text, p_size integer,
    p_no_grace_since timestamptz DEFAULT NULL, p_turn boolean DEFAULT false, p_too_slow text DEFAULT NULL,
    p_skip_slow boolean DEFAULT false
)
RETURNS graphprune._outcome
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET lock_timeout = '100 ms'
AS $$
DECLARE
    -- Whatever changes a graph takes this lock alone. The graph is read after it, so such a change holds at once.
    v_free boolean := pg_try_advisory_xact_lock_shared(graphprune._graph_lock(p_graph_id, 'batch'));
    g graphprune._attached := graphprune._stored_graph(p_graph_id);
    s graphprune._scope;
    v_outcome graphprune._outcome := graphprune._nothing_done();
    v_looked boolean := false;
BEGIN
    IF (p_size BETWEEN 1 AND 1000000) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'batch_size must be from 1 to 1000000';
    END IF;
    PERFORM graphprune._refuse_old_snapshot();

    -- Only one batch at a time works on a graph that has a limit, since two could each use up all that is left.
    IF v_free AND g.daily_limit IS NOT NULL THEN
        v_free := pg_try_advisory_xact_lock(graphprune._graph_lock(g.id, 'daily limit'));
    END IF;
    IF v_free AND NOT g.paused THEN
        g := graphprune._lock_and_verify(g);
        -- An operator who waives the grace also ends the wait after a reload.
        IF p_no_grace_since IS NOT NULL AND g.reloaded_at IS NOT NULL THEN
            UPDATE graphprune._attached SET reloaded_at = NULL
            WHERE id = (SELECT id FROM graphprune._attached WHERE id = g.id FOR NO KEY UPDATE SKIP LOCKED);
        END IF;

        s := graphprune._scope_of(g, p_bank, p_size, p_no_grace_since, p_turn, p_skip_slow);
        -- A graph has no fingerprint while another batch is still noting a gap, which the last look must heed.
        IF p_pass = 'prune' AND p_too_slow IS NULL AND g.fingerprint IS NOT NULL THEN
            v_looked := graphprune._last_look(g, p_size, s.is_reloading, p_no_grace_since);
        END IF;

        -- A graph that has reached its daily limit keeps its queue as it is.
        IF p_pass IS NOT NULL AND s.due <> '{}' AND graphprune._deletes_left(g) IS DISTINCT FROM 0 THEN
            s.too_slow := p_too_slow;
            v_outcome := graphprune._hook_batch(g, s, p_pass);
        END IF;
    END IF;

    -- If nothing was due a moment ago, the batch has changed nothing, and there is no need to ask again.
    IF cardinality(s.due) IS DISTINCT FROM 0 THEN
        s := graphprune._scope_of(g, p_bank, p_size, p_no_grace_since, p_turn, p_skip_slow);
    END IF;
    IF s.due <> '{}' OR v_looked THEN
        v_outcome.due_passes := ARRAY(
            SELECT coalesce((graphprune._hook_preset(g)).passes ->> kind, 'prune') FROM unnest(s.due)
            UNION
            SELECT 'prune' WHERE v_looked
            ORDER BY 1
        );
    END IF;
    v_outcome.claimed := v_outcome.claimed OR v_looked;
    RETURN v_outcome;
END
$$;
CALL graphprune._give_settings('_run_batch', 'by index');

-- One batch as a user calls for it, with no record of a run.
CREATE OR REPLACE FUNCTION graphprune._one_batch(p_graph text, p_pass text, p_bank text, p_size integer)
RETURNS graphprune.counters
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_named(p_graph);
    o graphprune._outcome := graphprune._run_batch(g.id, p_pass, p_bank, p_size);
BEGIN
    IF o.error IS NOT NULL THEN
        RAISE WARNING 'a candidate failed and will be tried again: %', o.error;
    END IF;
    RETURN ROW(o.entities_examined, o.orphan_entities_pruned, o.stale_cooccurrences_pruned,
        o.relink_units_processed, o.relink_links_added, p_pass <> ALL (o.due_passes))::graphprune.counters;
END
$$;
