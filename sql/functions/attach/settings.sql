-- Changing a graph's settings, which users do by an UPDATE of the view graphprune.graphs.

-- It runs as graphprune's owner, as an UPDATE of a plain view would.
CREATE OR REPLACE FUNCTION graphprune._change_settings()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_before graphprune._attached := graphprune._graph_named(OLD.name);
    g graphprune._attached;
BEGIN
    IF (NEW.id, NEW.schema_name) IS DISTINCT FROM (OLD.id, OLD.schema_name)
        OR NEW.name <> OLD.name AND (graphprune._hook_preset(v_before)).name IS NOT NULL
    THEN
        RAISE feature_not_supported USING
            MESSAGE = 'id and schema_name are not settings, and nor is the name of a graph that is a whole schema',
            HINT = 'rename the schema, and its graph follows';
    END IF;
    IF NEW.name IS DISTINCT FROM OLD.name THEN
        PERFORM graphprune._refuse_taken_name(v_before.id, NEW.name);
    END IF;
    PERFORM graphprune._refuse_bad_sweep(v_before, NEW.sweep);
    IF NEW.outbox IS DISTINCT FROM OLD.outbox THEN
        PERFORM graphprune._change_outbox(v_before.id, nullif(NEW.outbox, '')::name);
    END IF;
    PERFORM graphprune._wait_for_batches(v_before);

    -- Only what this statement changed is written, so that it undoes nobody else's change.
    g := graphprune._write_settings(v_before.id, (
        SELECT coalesce(jsonb_object_agg(key, value), '{}')
        FROM jsonb_each(to_jsonb(NEW))
        WHERE value <> to_jsonb(OLD) -> key
    ));
    PERFORM graphprune._apply_settings(v_before, g);
    NEW.collect_never_used := g.collect_never_used;
    NEW.keep := g.keep;
    RETURN NEW;
END
$$;

-- The two kinds of graph promise writers different things, so a stored graph stays of the kind that it is.
CREATE OR REPLACE FUNCTION graphprune._refuse_bad_sweep(g graphprune._attached, p_sweep interval)
RETURNS void
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF p_sweep NOT BETWEEN interval '0' AND interval '100 years' THEN
        RAISE invalid_parameter_value USING MESSAGE = 'sweep must be 0 to 100 years';
    ELSIF g.number IS NOT NULL AND (g.sweep IS NULL) <> (p_sweep IS NULL) THEN
        RAISE feature_not_supported USING
            MESSAGE = format('%s was attached %s, and a graph is swept or not from its first attach',
                g.name, CASE WHEN g.sweep IS NULL THEN 'with triggers' ELSE 'as a swept graph' END),
            HINT = format('graphprune uninstall --graph %s detaches it and erases its saved rows; then attach it again',
                graphprune._shell_word(g.name));
    END IF;
END
$$;

-- Stores the settings in p_changed, and returns the graph.
CREATE OR REPLACE FUNCTION graphprune._write_settings(p_graph_id uuid, p_changed jsonb)
RETURNS graphprune._attached
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached;
    v_constraint text;
    v_column text;
BEGIN
    UPDATE graphprune._attached stored
    SET (given_name, name, paused, grace, max_lag, undo_window, collect_never_used, keep, sweep, daily_limit,
        temporal_cap, temporal_window, semantic_cap, semantic_threshold) = (
        SELECT
            coalesce(p_changed ->> 'name', stored.given_name), changed.name,
            changed.paused, changed.grace, changed.max_lag, changed.undo_window,
            -- This default depends on the graph, so the view cannot have it.
            coalesce(changed.collect_never_used, (graphprune._hook_preset(stored)).collect_never_used, false),
            graphprune._as_rule(changed.keep), changed.sweep, changed.daily_limit,
            changed.temporal_cap, changed.temporal_window, changed.semantic_cap, changed.semantic_threshold
        FROM jsonb_populate_record(stored, p_changed) changed
    )
    WHERE stored.id = p_graph_id
    RETURNING * INTO g;
    RETURN g;
EXCEPTION WHEN check_violation OR not_null_violation THEN
    -- PostgreSQL's own error would print the graph's whole row. A constraint's name says what it allows.
    GET STACKED DIAGNOSTICS v_constraint = CONSTRAINT_NAME, v_column = COLUMN_NAME;
    RAISE EXCEPTION USING
        ERRCODE = SQLSTATE,
        CONSTRAINT = v_constraint,
        MESSAGE = CASE WHEN v_column <> '' THEN format('%s must not be NULL', v_column)
            ELSE format('%s must be %s', split_part(v_constraint, '_is_', 1),
                replace(split_part(v_constraint, '_is_', 2), '_', ' ')) END,
        HINT = 'SET it to DEFAULT for its usual value';
END
$$;

-- Makes new settings hold for what is queued and saved already.
CREATE OR REPLACE FUNCTION graphprune._apply_settings(p_before graphprune._attached, g graphprune._attached)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF g.keep IS DISTINCT FROM p_before.keep THEN
        IF g.keep IS NOT NULL THEN
            PERFORM graphprune._refuse(graphprune._describe(g), '{unfit}');
            PERFORM graphprune._try_rule(graphprune._describe(g), 100);
        END IF;
        PERFORM graphprune._wake_ruled(g.id);
    END IF;
    PERFORM graphprune._reschedule_sweep(g) WHERE g.sweep <> p_before.sweep;
    PERFORM graphprune._end_load(g) WHERE p_before.paused AND NOT g.paused;
    IF g.collect_never_used AND NOT p_before.collect_never_used THEN
        PERFORM graphprune._start_rescan(g, 'recheck');
        UPDATE graphprune._attached SET missed = NULL WHERE id = g.id;
    END IF;
END
$$;

-- The triggers on the entities read the outbox's column, so changing it is a repair of the graph.
CREATE OR REPLACE FUNCTION graphprune._change_outbox(p_graph_id uuid, p_column name)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    g graphprune._attached;
BEGIN
    PERFORM graphprune._lock_for_change(p_graph_id);
    g := graphprune._stored_graph(p_graph_id);
    g.outbox := p_column;
    g.outbox_attnum := NULL;
    g := graphprune._describe(g);
    PERFORM graphprune._refuse_to_attach(
        g, CASE WHEN p_column IS NULL THEN ARRAY['unfit'] ELSE ARRAY['unfit', 'unknown', 'slow'] END);
    PERFORM graphprune._attach(g, interval '30 seconds');
END
$$;
