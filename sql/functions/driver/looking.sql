-- What the Python client reads for `status`, `audit`, `deleted`, `run` and the worker's metrics, where no public
-- routine or view will do. Nothing here changes anything.

-- The names of the given graphs, each once, or with NULL those of all graphs. An unknown name is an error.
CREATE OR REPLACE FUNCTION graphprune._list_graphs(p_names text[])
RETURNS SETOF text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT graphprune._select_graphs(p_names)
$$;

-- The name of the graph that an operator means, who may have typed its table as for `attach`. What is no graph's table
-- stays as it is, for the caller to refuse or to take for a schema.
CREATE OR REPLACE FUNCTION graphprune._graph_meant(p_typed text, p_path name[])
RETURNS text
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    g graphprune._attached;
BEGIN
    IF (graphprune._graph_if_any(p_typed)).id IS NULL THEN
        g := graphprune._graph_of_table(graphprune._table_typed(p_typed, p_path));
    END IF;
    RETURN CASE WHEN g.id IS NULL THEN p_typed ELSE (graphprune._locate(g)).name END;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_parameter_value THEN
    RETURN p_typed;
END
$$;

-- The schemas that `install --all` would newly attach.
CREATE OR REPLACE FUNCTION graphprune._list_unattached()
RETURNS SETOF text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT graphprune._hook_discover(true) EXCEPT SELECT name FROM graphprune.graphs ORDER BY 1
$$;

-- The rows of graphprune.audit for one bank or all, each with the facts about its graph that the command prints.
-- The view `graphs` cannot supply those, because a schema can be audited before it is attached.
CREATE OR REPLACE FUNCTION graphprune._count_garbage(p_graph text, p_bank text)
RETURNS SETOF jsonb
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT to_jsonb(counts)
        || jsonb_build_object('graph', g.name, 'kind', g.kind, 'collect_never_used', g.collect_never_used)
    FROM graphprune._graph_to_read(p_graph) g, graphprune.audit(p_graph) counts
    WHERE p_bank IS NULL OR counts.bank = p_bank
$$;

-- The newest rows of graphprune.deleted for these graphs. Sorting that view would read every saved row.
CREATE OR REPLACE FUNCTION graphprune._list_saved(p_graphs text[], p_limit bigint)
RETURNS TABLE (graph text, key text, "row" jsonb, reason text, deleted_at timestamptz)
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT saved.*
    FROM unnest(p_graphs) name, graphprune._newest_saved(name, p_limit) saved
    ORDER BY saved.deleted_at DESC
    LIMIT p_limit
$$;

-- Whether any of these graphs has a bank of this name. `run --bank` asks, so that a misspelt name gets a warning.
CREATE OR REPLACE FUNCTION graphprune._has_bank(p_graphs text[], p_bank text)
RETURNS boolean
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT EXISTS (SELECT FROM unnest(p_graphs) name WHERE graphprune._hook_has_bank(name, p_bank))
$$;

-- The figures of one scrape. They are summed for each graph, because banks can be too many to serve as labels.
CREATE OR REPLACE FUNCTION graphprune._read_metrics()
RETURNS TABLE (
    graph text, due bigint, waiting bigint, failing bigint, saved bigint, outbox bigint, oldest_due_seconds float8,
    problems bigint, restored bigint, rescued bigint, daily_limit_left bigint
)
LANGUAGE sql
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT
        graph, s.due, s.waiting, s.failing, s.saved, s.outbox, s.oldest_due_seconds,
        coalesce(p.problems, 0), coalesce(g.restored, 0), coalesce(g.rescued, 0), g.daily_limit_left
    FROM (
        SELECT
            graph, sum(due)::bigint, sum(waiting)::bigint, sum(failing)::bigint, sum(saved)::bigint,
            sum(outbox)::bigint, max(oldest_due_seconds)
        FROM graphprune.status
        GROUP BY graph
    ) s (graph, due, waiting, failing, saved, outbox, oldest_due_seconds)
    FULL JOIN (SELECT graph, count(*) FROM graphprune.problems GROUP BY graph) p (graph, problems) USING (graph)
    LEFT JOIN (
        SELECT
            (TABLE graphprune._graph_names) ->> stored.id::text, r.restored, r.rescued,
            graphprune._deletes_left(stored)
        FROM graphprune._attached stored
        LEFT JOIN (
            SELECT graph_id, sum(restored)::bigint, sum(rescued)::bigint FROM graphprune._returns GROUP BY graph_id
        ) r (graph_id, restored, rescued) ON r.graph_id = stored.id
    ) g (graph, restored, rescued, daily_limit_left) USING (graph)
    WHERE graph IS NOT NULL
$$;
