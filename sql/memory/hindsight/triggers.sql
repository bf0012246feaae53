-- The triggers that keep Hindsight's two maintenance queues empty, so that its own passes find nothing to do.
--
-- Rows are removed after the insert and not suppressed before it, because Hindsight 1.1 lowers mention_count for the
-- rows that its insert returns.

-- Entities are discarded. The trigger on postings sees the same delete and also knows its unit, which keeps a delete
-- cheap at an entity that has many pairs.
CREATE OR REPLACE FUNCTION graphprune._on_entities_enqueued()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    v_banks text[];
    v_ids uuid[];
BEGIN
    SELECT array_agg(n.bank_id), array_agg(n.entity_id) INTO v_banks, v_ids FROM new_rows n;
    IF v_ids IS NOT NULL AND graphprune._is_graphs_table(TG_ARGV[0]::uuid, TG_RELID) THEN
        PERFORM graphprune._remove_queued(TG_RELID, 'entity_id', v_banks, v_ids);
    END IF;
    RETURN NULL;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception THEN
    -- A migration has changed the table, so these rows stay Hindsight's.
    RETURN NULL;
END
$$;

-- Units move into our queue, since nothing else announces one that was edited or restored.
CREATE OR REPLACE FUNCTION graphprune._on_units_enqueued()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    v_banks text[];
    v_ids uuid[];
BEGIN
    SELECT array_agg(n.bank_id), array_agg(n.unit_id) INTO v_banks, v_ids FROM new_rows n;
    IF v_ids IS NOT NULL AND graphprune._is_graphs_table(TG_ARGV[0]::uuid, TG_RELID) THEN
        PERFORM graphprune._remove_queued(TG_RELID, 'unit_id', v_banks, v_ids);
        PERFORM graphprune._queue_thinned(TG_ARGV[0]::uuid, bank, array_agg(unit))
        FROM unnest(v_banks, v_ids) enqueued (bank, unit)
        GROUP BY bank;
    END IF;
    RETURN NULL;
EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception THEN
    RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._remove_queued(p_queue regclass, p_column text, p_banks text[], p_ids uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    EXECUTE format('DELETE FROM %s q USING unnest($1, $2) n (bank, id) WHERE q.bank_id = n.bank AND q.%I = n.id',
        p_queue, p_column)
    USING p_banks, p_ids;
END
$$;
