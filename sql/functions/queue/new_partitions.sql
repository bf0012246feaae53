-- A partition that is made, written and dropped between two batches leaves no trace in the catalog, and dropping it
-- fires no trigger. So a write to a partition that the graph has not seen yet leaves a note of its data file. If that
-- file is gone by the next batch, uses have gone unseen (see health/gaps.sql).

CREATE OR REPLACE FUNCTION graphprune._note_new_partition(p_graph_id uuid, p_table oid)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_file text := graphprune._file(p_table);
BEGIN
    INSERT INTO graphprune._gaps (graph_id, state, reason, cause, file)
    SELECT g.id, 'young', 'new_partition', 'a new partition was written, and then dropped or truncated', v_file
    FROM graphprune._attached g
    WHERE g.id = p_graph_id
      AND p_table <> ALL (g.tables)
      AND EXISTS (
        SELECT FROM unnest(g.refs) r
        WHERE r.role IN ('use', 'source') AND r.host_table IN (SELECT pg_partition_ancestors(p_table)))
      -- Serializable writers skip the look: two that read what the other writes would fail at commit.
      AND CASE WHEN current_setting('transaction_isolation') = 'serializable' THEN true
        ELSE NOT EXISTS (SELECT FROM graphprune._gaps WHERE graph_id = p_graph_id AND file = v_file) END;
END
$$;
