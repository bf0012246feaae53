-- One batch of a pass: prune, relink, or with NULL only a look at what is due. Every way of collecting
-- comes through here, so these checks always run. With p_too_slow, the error of a batch that timed out,
-- it only sets aside what that batch took.
--
-- The planner settings pin plans to indexes. With row_security off, a policy that would hide a row is
-- an error instead. Nothing here waits for a row, but a host's trigger might.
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
    -- Settings are read after this lock, so a change that has waited for it holds at once.
    v_free boolean := pg_try_advisory_xact_lock_shared(graphprune._batch_lock(p_graph_id));
    g graphprune._graph := (SELECT stored FROM graphprune._graph stored WHERE stored.id = p_graph_id);
    s graphprune._scope;
    v_outcome graphprune._outcome := graphprune._nothing_done();
BEGIN
    IF (p_size BETWEEN 1 AND 1000000) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'batch_size must be from 1 to 1000000';
    END IF;
    PERFORM graphprune._refuse_old_snapshot();

    IF v_free AND NOT g.paused THEN
        g := graphprune._lock_and_verify(g);
        IF p_no_grace_since IS NOT NULL AND g.reloaded_at IS NOT NULL THEN
            UPDATE graphprune._graph SET reloaded_at = NULL
            WHERE id = (SELECT id FROM graphprune._graph WHERE id = g.id FOR NO KEY UPDATE SKIP LOCKED);
        END IF;
        IF g.kind = 'schema' THEN
            PERFORM graphprune._enter(g.schema_name);
        END IF;

        s := graphprune._scope_of(g, p_bank, p_size, p_no_grace_since, p_turn, p_skip_slow);
        IF p_too_slow IS NOT NULL THEN
            PERFORM graphprune._set_aside(g, s, p_pass, p_too_slow);
        ELSIF p_pass = 'prune' THEN
            v_outcome := graphprune._prune(g, s);
        ELSIF p_pass = 'relink' THEN
            v_outcome := graphprune._relink(g, s);
        END IF;
    END IF;

    -- If nothing was due a moment ago, the batch has changed nothing, and there is no need to ask again.
    IF cardinality(s.due) IS DISTINCT FROM 0 THEN
        s := graphprune._scope_of(g, p_bank, p_size, p_no_grace_since, p_turn, p_skip_slow);
        v_outcome.due_passes := ARRAY(
            SELECT DISTINCT CASE kind WHEN 'units' THEN 'relink' ELSE 'prune' END FROM unnest(s.due) ORDER BY 1
        );
    END IF;
    RETURN v_outcome;
END
$$;
CALL graphprune._set_planner('_run_batch', 'by index');

CREATE OR REPLACE FUNCTION graphprune._nothing_done()
RETURNS graphprune._outcome
LANGUAGE sql IMMUTABLE
AS $$
    SELECT ROW(0, 0, 0, 0, 0, 0, 0, false, NULL, '{}')::graphprune._outcome
$$;

-- What prune_batch and relink_batch return.
CREATE OR REPLACE FUNCTION graphprune._one_batch(p_graph text, p_pass text, p_bank text, p_size integer)
RETURNS graphprune.counters
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._graph := graphprune._graph_named(p_graph);
    o graphprune._outcome := graphprune._run_batch(g.id, p_pass, p_bank, p_size);
BEGIN
    PERFORM graphprune._expire(g);
    IF o.error IS NOT NULL THEN
        RAISE WARNING 'a candidate failed and will be tried again: %', o.error;
    END IF;
    RETURN ROW(o.entities_examined, o.orphan_entities_pruned, o.stale_cooccurrences_pruned,
        o.relink_units_processed, o.relink_links_added, p_pass <> ALL (o.due_passes))::graphprune.counters;
END
$$;
