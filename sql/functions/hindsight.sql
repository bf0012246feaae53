-- Standing in for Hindsight's own maintenance: its two queues, and its archive of invalidated memories.

CREATE OR REPLACE FUNCTION graphprune._has_archive(p_schema text)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._has_column(p_schema, 'invalidated_memory_units', 'entity_ids')
$$;

CREATE OR REPLACE FUNCTION graphprune._is_hindsight(p_schema text)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._table(p_schema, 'entity_maintenance_queue') IS NOT NULL
        OR graphprune._table(p_schema, 'graph_maintenance_queue') IS NOT NULL
$$;

-- The rows are removed after the insert, not suppressed before it: Hindsight lowers mention_count
-- for the rows that its insert returns. They are discarded, because the trigger on postings sees the
-- same delete and knows its unit, which keeps a delete at a hub cheap.
CREATE OR REPLACE FUNCTION graphprune._take_over_entity_queue()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM graphprune._remove_host_rows(TG_RELID, 'entity_id', bank_id, array_agg(entity_id))
    FROM new_rows
    GROUP BY bank_id;
    RETURN NULL;
END
$$;

-- These are kept: nothing else announces an edited or restored unit.
CREATE OR REPLACE FUNCTION graphprune._take_over_unit_queue()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM
        graphprune._queue_units(TG_ARGV[0]::integer, bank_id, array_agg(unit_id)),
        graphprune._remove_host_rows(TG_RELID, 'unit_id', bank_id, array_agg(unit_id))
    FROM new_rows
    GROUP BY bank_id;
    RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._remove_host_rows(p_queue regclass, p_column text, p_bank text, p_ids uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    EXECUTE format('DELETE FROM %s WHERE bank_id = $1 AND %I = ANY ($2)', p_queue, p_column)
    USING p_bank, p_ids;
END
$$;

-- The entities that it kept would be looked at again anyway, but up to an hour later.
CREATE OR REPLACE FUNCTION graphprune._capture_unarchived()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    INSERT INTO graphprune._queue (graph_id, lane, kind, bank, ids)
    SELECT TG_ARGV[0]::integer, 'prune', 'suspects', bank, ids
    FROM (
        SELECT coalesce(to_jsonb(o) ->> 'bank_id', '') AS bank, array_remove(o.entity_ids, NULL) AS ids
        FROM old_rows o
    ) memory
    WHERE ids <> '{}';
    RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._adopt_backlog(p_schema text, p_graph_id integer)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_bank text;
    v_ids uuid[];
BEGIN
    IF graphprune._table(p_schema, 'entity_maintenance_queue') IS NOT NULL THEN
        FOR v_bank, v_ids IN
            WITH adopted AS (DELETE FROM entity_maintenance_queue RETURNING bank_id, entity_id)
            SELECT bank_id, array_agg(entity_id) FROM adopted GROUP BY bank_id
        LOOP
            PERFORM graphprune._queue_entities(p_graph_id, v_bank, v_ids);
        END LOOP;
    END IF;

    IF graphprune._table(p_schema, 'graph_maintenance_queue') IS NOT NULL THEN
        FOR v_bank, v_ids IN
            WITH adopted AS (DELETE FROM graph_maintenance_queue RETURNING bank_id, unit_id)
            SELECT bank_id, array_agg(unit_id) FROM adopted GROUP BY bank_id
        LOOP
            PERFORM graphprune._queue_units(p_graph_id, v_bank, v_ids);
        END LOOP;
    END IF;
END
$$;

-- Kept entities are left out, because Hindsight's pass would delete them.
CREATE OR REPLACE FUNCTION graphprune._hand_back(p_schema text, p_entities uuid[], p_units uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF graphprune._table(p_schema, 'entity_maintenance_queue') IS NOT NULL
        AND graphprune._table(p_schema, 'entities') IS NOT NULL
    THEN
        INSERT INTO entity_maintenance_queue (bank_id, entity_id)
        SELECT bank_id, id
        FROM entities
        WHERE id IN (
            SELECT unnest(p_entities)
            EXCEPT
            SELECT graphprune._kept(p_schema, ARRAY(SELECT * FROM graphprune._unposted(p_entities)))
        )
        ON CONFLICT DO NOTHING;
    END IF;

    IF graphprune._table(p_schema, 'graph_maintenance_queue') IS NOT NULL
        AND graphprune._table(p_schema, 'memory_units') IS NOT NULL
    THEN
        INSERT INTO graph_maintenance_queue (bank_id, unit_id)
        SELECT bank_id, id
        FROM memory_units
        WHERE id IN (SELECT unnest(p_units))
        ON CONFLICT DO NOTHING;
    END IF;
END
$$;
