-- What the Python client reads for `status`, `audit`, `deleted`, `run` and the worker's metrics, where no public
-- routine or view will do. Nothing here changes anything.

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
        g := graphprune._graph_of_table(
            graphprune._named_table(graphprune._parts(p_typed, 1, 'TABLE', 'tags'), p_path));
    END IF;
    RETURN CASE WHEN g.id IS NULL THEN p_typed ELSE (graphprune._locate(g)).name END;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_parameter_value THEN
    RETURN p_typed;
END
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
    FROM graphprune._readable_graph(p_graph, p_may_be_draft => true) g, graphprune.audit(p_graph) counts
    WHERE p_bank IS NULL OR counts.bank = p_bank
$$;

-- The newest rows of graphprune.deleted for these graphs, at a cost that follows p_limit. Sorting that view would read
-- every saved row.
CREATE OR REPLACE FUNCTION graphprune._list_saved(p_graphs text[], p_limit bigint)
RETURNS TABLE (graph text, key text, "row" jsonb, reason text, deleted_at timestamptz)
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT named, graphprune._shown_key(s.key), s.row, s.reason, s.deleted_at
    FROM unnest(p_graphs) named, graphprune._graph_named(named) g, LATERAL (
        SELECT * FROM graphprune_private._saved_rows
        WHERE graph_id = ANY (ARRAY[g.id]) AND part = 'entity'
        ORDER BY graph_id DESC, deleted_at DESC
        LIMIT p_limit
    ) s
    ORDER BY s.deleted_at DESC
    LIMIT p_limit
$$;
CALL graphprune._give_settings('_list_saved', 'by index');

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
