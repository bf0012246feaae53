-- The triggers that keep Hindsight's two maintenance queues empty, so that its own passes find nothing to do.
--
-- Rows are removed after the insert and not suppressed before it, because Hindsight 1.1 lowers mention_count for the
-- rows that its insert returns.

-- Units move into our queue, since nothing else announces one that was edited or restored. Entities are discarded. The
-- trigger on postings sees the same delete and also knows its unit, which keeps a delete cheap at an entity that has
-- many pairs.
CREATE OR REPLACE FUNCTION graphprune._on_hindsight_enqueued()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_has_units boolean := TG_TABLE_NAME = 'graph_maintenance_queue';
    v_bank text;
    v_ids uuid[];
BEGIN
    IF EXISTS (SELECT FROM new_rows) AND graphprune._is_graphs_table(TG_ARGV[0]::uuid, TG_RELID) THEN
        FOR v_bank, v_ids IN EXECUTE format($sql$
            WITH removed AS (DELETE FROM %s q USING new_rows n WHERE q.bank_id = n.bank_id AND q.%2$I = n.%2$I)
            SELECT bank_id, array_agg(%2$I) FROM new_rows GROUP BY bank_id
        $sql$, TG_RELID::regclass, CASE WHEN v_has_units THEN 'unit_id' ELSE 'entity_id' END)
        LOOP
            PERFORM graphprune._queue_thinned(TG_ARGV[0]::uuid, v_bank, v_ids) WHERE v_has_units;
        END LOOP;
    END IF;
    RETURN NULL;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception THEN
    -- A migration has changed the table, so these rows stay Hindsight's.
    RETURN NULL;
END
$$;
