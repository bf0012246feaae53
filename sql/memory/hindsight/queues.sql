-- Taking over the backlog of Hindsight's two maintenance queues at `install`, and handing ours back at `uninstall`.
-- In between, the triggers in triggers.sql keep those queues empty.

-- Whether a graph's tables are Hindsight's own, and not the built-in ones.
CREATE OR REPLACE FUNCTION graphprune._hook_takes_over(g graphprune._attached)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT g.has_pairs AND (
        graphprune._table(g.schema_name, 'entity_maintenance_queue') IS NOT NULL
        OR graphprune._table(g.schema_name, 'graph_maintenance_queue') IS NOT NULL)
$$;

-- Moves a slice of Hindsight's backlog into ours, and says whether there was any. Its writers wait for
-- these rows until commit, so a slice is small: 10,000 take about 100 ms.
CREATE OR REPLACE FUNCTION graphprune._hook_adopt(p_graph text)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    g graphprune._attached := graphprune._locate(graphprune._graph_named(p_graph));
    v_any boolean := false;
    v_bank text;
    v_ids uuid[];
BEGIN
    PERFORM graphprune._enter(g.schema_name);
    IF g.has_pairs AND graphprune._table(g.schema_name, 'entity_maintenance_queue') IS NOT NULL THEN
        FOR v_bank, v_ids IN
            WITH adopted AS (
                DELETE FROM entity_maintenance_queue q
                WHERE q.ctid = ANY (ARRAY(SELECT ctid FROM entity_maintenance_queue LIMIT 10000 FOR UPDATE SKIP LOCKED))
                RETURNING q.bank_id, q.entity_id
            )
            SELECT bank_id, array_agg(entity_id) FROM adopted GROUP BY bank_id
        LOOP
            PERFORM graphprune._queue_with_pairs(g.id, v_bank, 'forgotten', v_ids);
            v_any := true;
        END LOOP;
    END IF;

    IF g.has_pairs AND graphprune._table(g.schema_name, 'graph_maintenance_queue') IS NOT NULL THEN
        FOR v_bank, v_ids IN
            WITH adopted AS (
                DELETE FROM graph_maintenance_queue q
                WHERE q.ctid = ANY (ARRAY(SELECT ctid FROM graph_maintenance_queue LIMIT 10000 FOR UPDATE SKIP LOCKED))
                RETURNING q.bank_id, q.unit_id
            )
            SELECT bank_id, array_agg(unit_id) FROM adopted GROUP BY bank_id
        LOOP
            PERFORM graphprune._queue_thinned(g.id, v_bank, v_ids);
            v_any := true;
        END LOOP;
    END IF;
    RETURN v_any;
END
$$;

-- Moves a slice of our backlog into Hindsight's queues, once our triggers are gone. Entities that
-- something keeps are left out and counted, because Hindsight's pass would delete them.
CREATE OR REPLACE FUNCTION graphprune._hook_hand_back(p_graph_id uuid, OUT more boolean, OUT kept bigint)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    g graphprune._attached := graphprune._describe(graphprune._stored_graph(p_graph_id));
    v_entities uuid[];
    v_units uuid[];
    v_unposted text[];
    v_kept uuid[];
BEGIN
    more := false;
    kept := 0;
    IF NOT graphprune._hook_takes_over(g) OR graphprune._has_fault(g, true, '{unfit, unknown}') THEN
        RETURN;
    END IF;
    PERFORM graphprune._enter(g.schema_name);
    SELECT * INTO v_entities, v_units FROM graphprune._dequeue_any(g);
    more := cardinality(v_entities || v_units) > 0;

    IF graphprune._table(g.schema_name, 'entity_maintenance_queue') IS NOT NULL THEN
        v_unposted := ARRAY(SELECT graphprune._unposted(v_entities)::text);
        v_kept := graphprune._minus(v_unposted, (graphprune._without_the_kept(g, v_unposted)).keys)::uuid[];
        kept := cardinality(v_kept);
        INSERT INTO entity_maintenance_queue (bank_id, entity_id)
        SELECT e.bank_id, e.id
        FROM entities e
        WHERE e.id = ANY (ARRAY(SELECT unnest(v_entities) EXCEPT SELECT unnest(v_kept)))
        ORDER BY e.bank_id, e.id
        ON CONFLICT DO NOTHING;
    END IF;

    IF graphprune._table(g.schema_name, 'graph_maintenance_queue') IS NOT NULL
        AND graphprune._table(g.schema_name, 'memory_units') IS NOT NULL
    THEN
        INSERT INTO graph_maintenance_queue (bank_id, unit_id)
        SELECT u.bank_id, u.id FROM memory_units u WHERE u.id = ANY (v_units) ORDER BY u.bank_id, u.id
        ON CONFLICT DO NOTHING;
    END IF;
END
$$;

-- Dequeues up to about 10,000 entities and as many units, due or not.
CREATE OR REPLACE FUNCTION graphprune._dequeue_any(g graphprune._attached, OUT entities uuid[], OUT units uuid[])
LANGUAGE plpgsql
AS $$
DECLARE
    s graphprune._scope := graphprune._scope_of(g, NULL, 1, p_no_grace_since => 'infinity');
BEGIN
    WITH postings AS (
        DELETE FROM graphprune._lost_postings
        WHERE ctid = ANY ((SELECT graphprune._lock_due(s, 'postings', 3000))::tid[])
        RETURNING entity_ids AS ids
    ), changes AS (
        DELETE FROM graphprune._changed_entities
        WHERE ctid = ANY ((SELECT graphprune._lock_due(s, 'changes', 3000))::tid[])
        RETURNING keys, reason
    ), unused AS (
        DELETE FROM graphprune._unused_entities
        WHERE ctid = ANY ((SELECT graphprune._lock_due(s, 'entity', 3000))::tid[])
        RETURNING key
    ), pairs AS (
        DELETE FROM graphprune._doubted_pairs WHERE ctid = ANY ((SELECT graphprune._lock_due(s, 'pairs', 3000))::tid[])
        RETURNING firsts AS ids
    ), thinned AS (
        DELETE FROM graphprune._thinned_units WHERE ctid = ANY ((SELECT graphprune._lock_due(s, 'units', 10000))::tid[])
        RETURNING unit_ids
    )
    SELECT
        ARRAY(
            SELECT unnest(ids) FROM postings
            UNION SELECT unnest(ids) FROM pairs
            UNION SELECT graphprune._as_uuid(key) FROM changes, unnest(keys) key WHERE reason <> 'met'
            UNION SELECT key::uuid FROM unused
        ),
        ARRAY(SELECT DISTINCT unnest(unit_ids) FROM thinned)
    INTO entities, units;
END
$$;
CALL graphprune._give_settings('_dequeue_any', 'by index');
