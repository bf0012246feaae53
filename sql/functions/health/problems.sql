-- The rows of the view graphprune.problems. It changes nothing and waits for no lock, so a monitor may read it.

-- What is wrong with one stored graph. There are no rows while a migration has its tables locked.
CREATE OR REPLACE FUNCTION graphprune._problems_of(p_stored graphprune._attached)
RETURNS TABLE (graph text, problem text, hint text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '100 ms'
ROWS 1
AS $$
DECLARE
    g graphprune._attached := p_stored;
    v_missed text := g.missed;
    v_kept record;
BEGIN
    IF graphprune._is_still_verified(g) THEN
        RETURN QUERY SELECT g.name, f.problem, f.hint FROM graphprune._hindrances(g) f;
    ELSE
        g := graphprune._describe(g);
        RETURN QUERY SELECT g.name, f.problem, f.hint FROM graphprune._faults_of(g, graphprune._has_owners_rights()) f;
        -- No batch has looked for a gap yet. An operator should hear of one before a repeated `attach` accepts it.
        -- But in the middle of a restore there is no telling.
        IF NOT FOUND OR NOT graphprune._has_fault(g, false, '{unfit, unknown, stale}') THEN
            v_missed := coalesce(v_missed, graphprune._gap(g));
        END IF;
    END IF;

    IF v_missed IS NOT NULL AND NOT g.collect_never_used THEN
        RETURN QUERY SELECT g.name, format('rows may have lost their last use unseen, and would stay: %s', v_missed),
            format('graphprune rescan --graph %s collects every unused row, those never used too',
                graphprune._shell_word(g.name))
            || CASE WHEN g.asks_for_roles
                THEN format('; or %s accepts that they stay', graphprune._attach_command(g)) ELSE '' END;
    END IF;
    IF g.held_for > 3 * g.grace AND g.reloaded_at + g.grace > statement_timestamp() THEN
        RETURN QUERY SELECT g.name,
            'its tables are truncated or rewritten more often than once a grace, so deletes are always held back',
            format('shorten the grace, or now and then graphprune run --no-grace --graph %s',
                graphprune._shell_word(g.name));
    END IF;
    IF graphprune._deletes_left(g) = 0 THEN
        RETURN QUERY SELECT g.name,
            format('it has reached its daily_limit of %s, so nothing more is deleted', g.daily_limit),
            format('graphprune deleted --graph %s shows what went. It goes on as those deletes become 24 hours old; '
                'to go on now, UPDATE graphprune.graphs SET daily_limit = %s WHERE name = %L;',
                graphprune._shell_word(g.name), least(2 * greatest(g.daily_limit::bigint, 50), 2147483647), g.name);
    END IF;
    RETURN QUERY SELECT g.name, * FROM graphprune._rule_faults(g);

    -- Saved rows stay while something wants them, and while a graph is not collecting.
    SELECT * INTO v_kept FROM graphprune._kept_counts WHERE graph_id = g.id;
    RETURN QUERY
    SELECT g.name, format('%s saved %s %s', count, CASE count WHEN 1 THEN 'row is' ELSE 'rows are' END, what),
        'graphprune restore --wanted --graph ' || graphprune._shell_word(g.name) || mend
    FROM (VALUES
        (v_kept.for_uses, 'named by a use, and not back yet',
            ' puts back those that can come, and says why the others cannot'),
        (v_kept.for_sources, 'wanted by a source that exists again',
            ' puts them back; if a source is a stranger under an old key, '
            'first erase its rows through the view graphprune.deleted')
    ) wanted (count, what, mend)
    WHERE count > 0;
    IF v_kept.is_overdue THEN
        RETURN QUERY
        SELECT
            g.name, format('saved rows stay past their undo window while %s is %s', which, state),
            CASE state WHEN 'paused' THEN 'graphprune resume lets them expire'
                WHEN 'held' THEN 'they expire once a grace has passed since its tables were reloaded'
                ELSE 'they expire once its faults are mended' END
        FROM (
            SELECT 'the graph', graphprune._state_of(p_stored)
            UNION ALL
            SELECT format('the graph %s, which may need them,', other.name), graphprune._state_of(other)
            FROM graphprune._rounds, graphprune._stored_graph(waits_for) other
            WHERE graph_id = g.id AND other.id IS NOT NULL
        ) states (which, state)
        WHERE state NOT IN ('on', 'limited')
        LIMIT 1;
    END IF;
EXCEPTION WHEN lock_not_available THEN
    RETURN;
END
$$;
CALL graphprune._give_settings('_problems_of', 'by index');

-- The problems that are cheaper to find for all graphs at once.
CREATE OR REPLACE FUNCTION graphprune._shared_problems()
RETURNS TABLE (graph text, problem text, hint text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    -- Tables may have come with our triggers on them, in a dump or in a copy of a schema, and be no graph's.
    RETURN QUERY
    SELECT
        (graphprune._locate(draft)).name,
        format('%s has the triggers of a graph that is not its own, so nothing collects it', t.tgrelid::regclass),
        CASE WHEN draft.asks_for_roles THEN graphprune._attach_command(draft) || ' adopts it, given its roles again'
            ELSE graphprune._install_command(draft) || ' adopts it' END
    FROM pg_trigger t, graphprune._names_of(t.tgrelid) n, graphprune._draft(n.schema_name, n.table_name) draft
    WHERE t.tgfoid = 'graphprune._on_attached_table_truncated'::regproc
      AND t.tgrelid NOT IN (
        SELECT l.table_oid FROM graphprune._attached g, graphprune._locate(g) l WHERE l.table_oid IS NOT NULL
      );

    -- Candidates may fail, be held by writers at every try, or be skipped by the host, and a backlog may not be
    -- drained. It counts as drained if a run for its bank, or for all banks, did some work within max_lag.
    RETURN QUERY
    WITH lately AS MATERIALIZED (
        SELECT DISTINCT r.graph_id, r.bank, r.kind = 'worker' AS is_turn
        FROM graphprune._run r
        JOIN graphprune._attached g ON g.id = r.graph_id
        WHERE r.kind <> 'retain' AND r.heard_at > statement_timestamp() - g.max_lag AND r.counters @? '$.* ? (@ > 0)'
    ), found AS MATERIALIZED (
        SELECT b.graph_id, p.problem, p.hint
        FROM graphprune._measure_backlog() b
        JOIN graphprune._attached g ON g.id = b.graph_id,
            LATERAL (
                SELECT
                    format('%s failing candidates%s: %s', b.failing, ' in bank ' || quote_literal(b.bank), b.error),
                    'remove the cause; they are tried again with backoff'
                WHERE b.failing > 0
                UNION ALL
                SELECT
                    format('writers have held %s candidates%s at every try for over %s',
                        b.held_up, ' in bank ' || quote_literal(b.bank), g.max_lag),
                    'they go once no open transaction names them; see pg_stat_activity for long ones'
                WHERE b.held_up > 0
                UNION ALL
                SELECT
                    format('a trigger skips the delete of %s unused rows%s, so they stay',
                        b.vetoed, ' in bank ' || quote_literal(b.bank)),
                    'let the trigger pass them, or give the graph a keep rule that is true for them'
                WHERE b.vetoed > 0
                UNION ALL
                SELECT
                    format('nobody is draining the backlog%s: %s due, the oldest for %s s',
                        ' of bank ' || quote_literal(b.bank), b.due, round(b.oldest_due_seconds)),
                    CASE WHEN g.paused THEN 'it is paused: graphprune resume'
                        ELSE 'start graphprune worker, or see why its runs fail' END
                WHERE b.oldest_due_seconds > extract(epoch FROM g.max_lag)
                  AND graphprune._deletes_left(g) IS DISTINCT FROM 0
                  AND b.graph_id NOT IN (SELECT l.graph_id FROM lately l WHERE l.bank IS NULL AND NOT l.is_turn)
                  AND (b.graph_id, coalesce(b.bank, '')) NOT IN (SELECT l.graph_id, coalesce(l.bank, '') FROM lately l)
            ) p (problem, hint)
    )
    SELECT (graphprune._locate(graphprune._stored_graph(found.graph_id))).name, found.problem, found.hint FROM found;

    -- A graph whose runs fail because it is stopped has a problem that says more.
    RETURN QUERY
    SELECT (graphprune._locate(g)).name, 'its last two runs failed: ' || ended.errors[1],
        'remove the cause; this goes with the next run that succeeds'
    FROM (
        SELECT graph_id, array_agg(error ORDER BY finished_at DESC) AS errors
        FROM graphprune._run
        WHERE kind <> 'retain' AND state IN ('done', 'failed')
        GROUP BY graph_id
        HAVING (array_agg(state ORDER BY finished_at DESC))[1:2] = '{failed, failed}'
    ) ended, graphprune._stored_graph(ended.graph_id) g
    WHERE CASE WHEN g.id IS NOT NULL THEN graphprune._state_of(g) <> 'stopped' END;
END
$$;
CALL graphprune._give_settings('_shared_problems', 'cached');
