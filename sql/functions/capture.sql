-- The trigger functions. They run in other people's transactions, so they only append, and they take
-- the graph's id as an argument: a writer's snapshot may be older than the row in _graphs.

-- One row for each unit that lost postings, since only pairs inside that unit can have gone stale.
-- What the unit still has is read later, by the collector: a writer cannot see concurrent edits.
CREATE OR REPLACE FUNCTION graphprune._capture_lost_postings()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
BEGIN
    IF EXISTS (SELECT FROM old_rows) THEN
        EXECUTE format($sql$
            INSERT INTO graphprune._queue (graph_id, lane, kind, bank, subject_id, ids)
            SELECT $1, 'prune', 'unit', coalesce((%s), ''), unit_id, ids
            FROM (
                SELECT unit_id, array_agg(entity_id) AS ids
                FROM (SELECT unit_id, entity_id FROM old_rows %s) lost
                WHERE entity_id IS NOT NULL
                GROUP BY unit_id
            ) unit
            $sql$,
            graphprune._bank_query(TG_TABLE_SCHEMA),
            CASE TG_OP WHEN 'UPDATE' THEN 'EXCEPT SELECT unit_id, entity_id FROM new_rows' END)
        USING TG_ARGV[0]::integer;
    END IF;
    RETURN NULL;
END
$$;

-- The bank is only a label. Go without it if reading it could make the writer wait or fail.
CREATE OR REPLACE FUNCTION graphprune._bank_query(p_schema text)
RETURNS text
LANGUAGE plpgsql
AS $$
DECLARE
    v_entities text := format('%I.entities', p_schema);
BEGIN
    IF current_setting('transaction_isolation') = 'serializable' OR row_security_active(v_entities) THEN
        RETURN 'NULL';
    END IF;
    EXECUTE format('LOCK %1$s IN ACCESS SHARE MODE NOWAIT; SELECT id, bank_id FROM %1$s WHERE false', v_entities);
    RETURN format('SELECT e.bank_id FROM %s e WHERE e.id = unit.ids[1]', v_entities);
EXCEPTION WHEN lock_not_available OR syntax_error_or_access_rule_violation THEN
    RETURN 'NULL';
END
$$;

-- Here and elsewhere ids are packed 100 to a row, which keeps the row within one page.
CREATE OR REPLACE FUNCTION graphprune._capture_new_entities()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_graph_id integer := TG_ARGV[0]::integer;
BEGIN
    IF EXISTS (SELECT FROM new_rows) THEN
        INSERT INTO graphprune._queue (graph_id, lane, kind, ids)
        SELECT v_graph_id, 'triage', 'suspects', array_agg(id)
        FROM (SELECT id, row_number() OVER () / 100 AS pack FROM new_rows) born
        GROUP BY pack;
    END IF;
    RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._capture_new_pairs()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_graph_id integer := TG_ARGV[0]::integer;
BEGIN
    IF EXISTS (SELECT FROM new_rows) THEN
        INSERT INTO graphprune._queue (graph_id, lane, kind, ids, partner_ids)
        SELECT v_graph_id, 'triage', 'suspects', array_agg(entity_id_1), array_agg(entity_id_2)
        FROM (SELECT entity_id_1, entity_id_2, row_number() OVER () / 100 AS pack FROM new_rows) born
        GROUP BY pack;
    END IF;
    RETURN NULL;
END
$$;

-- An entity or pair whose key changed is a new one.
CREATE OR REPLACE FUNCTION graphprune._capture_rekeyed_entity()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    INSERT INTO graphprune._queue (graph_id, lane, kind, ids)
    VALUES (TG_ARGV[0]::integer, 'triage', 'suspects', ARRAY[NEW.id]);
    RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._capture_repointed_pair()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    INSERT INTO graphprune._queue (graph_id, lane, kind, ids, partner_ids)
    VALUES (TG_ARGV[0]::integer, 'triage', 'suspects', ARRAY[NEW.entity_id_1], ARRAY[NEW.entity_id_2]);
    RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._capture_lost_links()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM graphprune._queue_units(TG_ARGV[0]::integer, bank_id, array_agg(from_unit_id))
    FROM (SELECT DISTINCT bank_id, from_unit_id FROM old_rows WHERE link_type IN ('temporal', 'semantic')) lost
    GROUP BY bank_id;
    RETURN NULL;
END
$$;

-- TRUNCATE names no rows, so everything is queued again, in place of what was queued before.
CREATE OR REPLACE FUNCTION graphprune._capture_truncate()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_graph_id integer := TG_ARGV[0]::integer;
    v_links boolean := TG_TABLE_NAME = 'memory_links';
BEGIN
    -- Under an older snapshot this could be a serialization failure, and the old rows do no harm.
    IF current_setting('transaction_isolation') = 'read committed' THEN
        DELETE FROM graphprune._queue
        WHERE ctid = ANY (ARRAY(
            SELECT ctid
            FROM graphprune._queue
            WHERE graph_id = v_graph_id AND (lane = 'relink') = v_links
            FOR UPDATE SKIP LOCKED
        ));
    END IF;

    IF v_links THEN
        EXECUTE format(
            'SELECT graphprune._queue_units($1, bank_id, array_agg(id)) FROM %I.memory_units GROUP BY bank_id',
            TG_TABLE_SCHEMA)
        USING v_graph_id;
    ELSE
        PERFORM graphprune._queue_rescan(v_graph_id);
    END IF;
    RETURN NULL;
END
$$;
