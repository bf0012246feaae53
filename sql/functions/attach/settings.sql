-- Changing a graph's settings, which users do by an UPDATE of the view graphprune.graphs.

-- It runs as graphprune's owner, as an UPDATE of a plain view would.
CREATE OR REPLACE FUNCTION graphprune._change_settings()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached := graphprune._graph_named(OLD.name);
BEGIN
    IF (NEW.id, NEW.schema_name) IS DISTINCT FROM (OLD.id, OLD.schema_name)
        OR NEW.name <> OLD.name AND (graphprune._hook_preset(g)).name IS NOT NULL
    THEN
        RAISE feature_not_supported USING
            MESSAGE = 'id and schema_name are not settings, and nor is the name of a graph that is a whole schema',
            HINT = 'rename the schema, and its graph follows';
    END IF;
    IF NEW.name IS DISTINCT FROM OLD.name THEN
        PERFORM graphprune._refuse_taken_name(g.id, NEW.name);
    END IF;
    -- The triggers on the entities read the outbox's column, so changing it is a repair of the graph.
    IF NEW.outbox IS DISTINCT FROM OLD.outbox THEN
        PERFORM graphprune._lock_for_change(g.id);
        g := graphprune._stored_graph(g.id);
        g.outbox := nullif(NEW.outbox, '');
        g.outbox_attnum := NULL;
        g := graphprune._describe(g);
        PERFORM graphprune._refuse_to_attach(
            g, CASE WHEN g.outbox IS NULL THEN ARRAY['unfit'] ELSE '{unfit, unknown, slow}' END);
        PERFORM graphprune._attach(g, '30 seconds');
    END IF;
    PERFORM graphprune._wait_for_batches(g);

    -- Only what this statement changed is written, so that it undoes nobody else's change.
    g := graphprune._write_settings(g.id, (
        SELECT coalesce(jsonb_object_agg(key, value), '{}')
        FROM jsonb_each(to_jsonb(NEW))
        WHERE value <> to_jsonb(OLD) -> key
    ));
    NEW.collect_never_used := g.collect_never_used;
    NEW.keep := g.keep;
    RETURN NEW;
END
$$;

-- A graph with the settings in p_changed, which are refused if they cannot be stored. A dry run stores nothing, and
-- PostgreSQL's own error would print the graph's whole row. So they are held to the constraints of their table here.
CREATE OR REPLACE FUNCTION graphprune._with_settings(p_before graphprune._attached, p_changed jsonb)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    g graphprune._attached := jsonb_populate_record(p_before, p_changed);
    v_rule record;
    v_holds boolean;
BEGIN
    g.given_name := coalesce(p_changed ->> 'name', g.given_name);
    g.keep := CASE WHEN g.keep ~ E'\\S' THEN g.keep END;
    -- This default depends on the graph, so the view cannot have it.
    g.collect_never_used := coalesce(g.collect_never_used, (graphprune._hook_preset(g)).collect_never_used, false);

    FOR v_rule IN
        -- A constraint's name says what it allows.
        SELECT pg_get_expr(conbin, conrelid) AS test, 'check_violation' AS error,
            split_part(conname, '_is_', 1) || ' must be '
                || replace(split_part(conname, '_is_', 2), '_', ' ') AS message
        FROM pg_constraint
        WHERE conrelid = 'graphprune._attached'::regclass AND contype = 'c'
          AND p_changed ? split_part(conname, '_is_', 1)
        UNION ALL
        SELECT attname || ' IS NOT NULL', 'not_null_violation', attname || ' must not be NULL'
        FROM graphprune._columns_of('graphprune._attached'::regclass)
        WHERE attnotnull AND p_changed ? attname
    LOOP
        EXECUTE format('SELECT %s FROM (SELECT ($1).*) g', v_rule.test) INTO v_holds USING g;
        IF NOT v_holds THEN
            RAISE EXCEPTION USING ERRCODE = v_rule.error, MESSAGE = v_rule.message;
        END IF;
    END LOOP;

    -- The two kinds of graph promise writers different things, so a stored graph stays of the kind that it is.
    IF g.number IS NOT NULL AND (g.sweep IS NULL) <> (p_before.sweep IS NULL) THEN
        RAISE feature_not_supported USING
            MESSAGE = format('%s was attached %s, and a graph is swept or not from its first attach',
                p_before.name, CASE WHEN g.sweep IS NULL THEN 'as a swept graph' ELSE 'with triggers' END),
            HINT = format('graphprune uninstall --graph %s detaches it and erases its saved rows; then attach it again',
                graphprune._shell_word(p_before.name));
    END IF;
    RETURN g;
END
$$;

-- Stores the settings in p_changed, makes them hold for what is queued and saved already, and returns the graph.
CREATE OR REPLACE FUNCTION graphprune._write_settings(p_graph_id uuid, p_changed jsonb)
RETURNS graphprune._attached
LANGUAGE plpgsql
AS $$
DECLARE
    v_before graphprune._attached := (
        SELECT stored FROM graphprune._attached stored WHERE id = p_graph_id FOR NO KEY UPDATE);
    g graphprune._attached := graphprune._with_settings(v_before, p_changed);
BEGIN
    UPDATE graphprune._attached
    SET (given_name, name, paused, grace, max_lag, undo_window, collect_never_used, keep, sweep, daily_limit,
        temporal_cap, temporal_window, semantic_cap, semantic_threshold)
      = (g.given_name, g.name, g.paused, g.grace, g.max_lag, g.undo_window, g.collect_never_used, g.keep, g.sweep,
        g.daily_limit, g.temporal_cap, g.temporal_window, g.semantic_cap, g.semantic_threshold)
    WHERE id = g.id;

    IF nullif(g.keep, v_before.keep) IS NOT NULL THEN
        PERFORM graphprune._refuse(graphprune._describe(g), '{unfit}');
        PERFORM graphprune._try_rule(graphprune._describe(g), 100);
    END IF;
    -- What a rule kept, or failed on, is due at once. Even a rule that is only repeated may keep other rows by now, if
    -- it reads other tables.
    UPDATE graphprune._unused_entities
    SET counted_from = clock_timestamp()
    WHERE p_changed ? 'keep' AND (graph_id, kind, state) = (g.id, 'entity', 'retry')
      AND setback IN ('ruled', 'failed', 'vetoed');
    -- A new duration holds for the sweep that the graph is resting before.
    UPDATE graphprune._rescans
    SET counted_from = greatest(tried_at + g.sweep, clock_timestamp())
    WHERE g.sweep <> v_before.sweep AND graph_id = g.id AND reason = 'swept' AND tried_at IS NOT NULL;
    PERFORM graphprune._end_load(g) WHERE v_before.paused AND NOT g.paused;
    IF g.collect_never_used AND NOT v_before.collect_never_used THEN
        PERFORM graphprune._start_rescan(g, 'recheck');
        UPDATE graphprune._attached SET missed = NULL WHERE id = g.id;
    END IF;
    RETURN g;
END
$$;
