-- When a batch will next judge one entity. This foretells, without changing anything, what screen.sql and claim.sql
-- will make of the queue. It reads the graph's unscreened rows, which no index can search for a key.

-- Every row of the queue that will lead to the entity p_key. retry_at is set for one that met a setback.
CREATE OR REPLACE FUNCTION graphprune._rows_leading_to(g graphprune._attached, p_key text)
RETURNS TABLE (reason text, queued_at timestamptz, retry_at timestamptz, setback text, error text)
LANGUAGE sql STABLE
AS $$
    WITH names (targets, value, renamed_at) AS MATERIALIZED (
        SELECT nullif(h.columns, (g.key).columns), graphprune._value_of(g, h, p_key) COLLATE "C", NULL::timestamptz
        FROM unnest(g.key || g.handles) h
        UNION ALL
        SELECT targets, old_value, renamed_at FROM graphprune_private._renames WHERE graph_id = g.id AND new_key = p_key
    )
    SELECT q.reason, greatest(q.queued_at, n.renamed_at), CASE q.state WHEN 'retry' THEN q.counted_from END,
        q.setback, q.error
    FROM names n, graphprune._rows_about(g.id, n.value) about,
        LATERAL (SELECT * FROM graphprune._unused_entities WHERE ctid = about.tid OFFSET 0) q
    WHERE n.targets IS NULL AND (q.queued_at > n.renamed_at) IS NOT TRUE
    UNION ALL
    SELECT q.reason, greatest(q.queued_at, n.renamed_at), NULL, NULL, NULL
    FROM names n, graphprune._changed_entities q
    WHERE q.graph_id = g.id AND q.targets IS NOT DISTINCT FROM n.targets AND (q.queued_at > n.renamed_at) IS NOT TRUE
      AND CASE WHEN n.renamed_at IS NULL AND (graphprune._handle_of(g, n.targets)).compared_by <> 'text'
        THEN p_key IN (SELECT key FROM graphprune._existing(g, q.keys, q.targets))
        ELSE n.value = ANY (q.keys) END
      AND (q.reason <> 'renamed' OR EXISTS (
        SELECT FROM graphprune._uses(g) r, graphprune._values_in_use(g, r, q.keys)
        WHERE r.targets = coalesce(q.targets, (g.key).columns)))
    UNION ALL
    SELECT q.reason, q.queued_at, NULL, NULL, NULL
    FROM graphprune._sources(g) r, graphprune._lost_sources q
    WHERE q.graph_id = g.id
      AND CASE WHEN q.mark = r.mark
        THEN EXISTS (SELECT FROM graphprune._among_those_naming(g, r, ARRAY[p_key], q.keys)) END
    UNION ALL
    SELECT q.reason, q.queued_at, CASE q.state WHEN 'retry' THEN q.counted_from END, q.setback, q.error
    FROM graphprune._lost_postings q
    WHERE q.graph_id = g.id AND graphprune._as_uuid(p_key) = ANY (q.entity_ids)
    UNION ALL
    -- A gap becomes a rescan.
    SELECT q.reason, q.queued_at, NULL, NULL, NULL FROM graphprune._gaps q WHERE q.graph_id = g.id
    UNION ALL
    -- A sweep comes round to every entity, and counts its grace from then.
    SELECT q.reason,
        CASE q.reason WHEN 'swept' THEN greatest(q.counted_from, statement_timestamp()) ELSE q.queued_at END,
        NULL, NULL, NULL
    FROM graphprune._rescans q
    WHERE q.graph_id = g.id AND q.rows_of = 'entities'
      AND (q.reason = 'swept' OR graphprune._is_from_key(g, q.next_key[1], p_key))
$$;

-- When the entity falls due, and how its last try went. due_at is NULL if nothing in the queue will lead to a delete.
CREATE OR REPLACE FUNCTION graphprune._next_look(
    g graphprune._attached, p_key text, OUT due_at timestamptz, OUT setback text, OUT error text
)
LANGUAGE sql STABLE
AS $$
    SELECT
        greatest(retry_at, CASE WHEN graphprune._has_grace(reason)
            THEN greatest(queued_at, met_at) + g.grace ELSE queued_at END),
        setback, error
    FROM (
        SELECT *,
            max(queued_at) FILTER (WHERE reason IN ('lost_use', 'never_used')) OVER () AS began_again_at,
            max(queued_at) FILTER (WHERE reason = 'met') OVER () AS met_at
        FROM graphprune._rows_leading_to(g, p_key)
    ) dated
    WHERE graphprune._is_wanted(g.collect_never_used, reason)
      AND ((graphprune._has_grace(reason) OR graphprune._is_revocable(g, reason)) AND queued_at < began_again_at)
        IS NOT TRUE
    ORDER BY 1
    LIMIT 1
$$;
