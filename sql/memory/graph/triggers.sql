-- The triggers on the tables of an agent's memory: postings, pairs and links (see layout.sql). Their columns
-- are always the same, so every graph shares these functions. Like the core's generated ones, each reads the
-- host's columns inside an exception block, so that no migration can make it fail a write, and works outside it.

-- A posting also has the hold triggers of any use. The columns are those of the core's triggers/expected.sql.
CREATE OR REPLACE FUNCTION graphprune._hook_triggers(g graphprune._attached)
RETURNS TABLE (host_table oid, job text, name text, event text, clauses text, routine text)
LANGUAGE sql STABLE
AS $$
    SELECT host_table, job, name, event, clauses, routine
    FROM (VALUES
        ('unit_entities', 'capture', 'graphprune_delete', 'AFTER DELETE',
            'REFERENCING OLD TABLE old_rows', '_on_postings_lost'),
        ('unit_entities', 'capture', 'graphprune_update', 'AFTER UPDATE',
            'REFERENCING OLD TABLE old_rows NEW TABLE new_rows', '_on_postings_lost'),
        ('unit_entities', 'capture', 'graphprune_truncate', 'AFTER TRUNCATE', '', '_on_uses_truncated'),
        ('entity_cooccurrences', 'hold', 'graphprune_hold', 'BEFORE INSERT', 'FOR EACH ROW', '_on_pair_written'),
        ('entity_cooccurrences', 'hold', 'Graphprune_move', 'AFTER UPDATE', 'FOR EACH ROW', '_on_pair_written'),
        ('entity_cooccurrences', 'capture', 'graphprune_insert', 'AFTER INSERT',
            'REFERENCING NEW TABLE new_rows', '_on_pairs_inserted'),
        ('memory_links', 'capture', 'graphprune_delete', 'AFTER DELETE',
            'REFERENCING OLD TABLE old_rows', '_on_links_lost'),
        ('memory_links', 'capture', 'graphprune_truncate', 'AFTER TRUNCATE', '', '_on_links_truncated'),
        ('entity_maintenance_queue', 'capture', 'graphprune_insert', 'AFTER INSERT',
            'REFERENCING NEW TABLE new_rows', '_on_hindsight_enqueued'),
        ('graph_maintenance_queue', 'capture', 'graphprune_insert', 'AFTER INSERT',
            'REFERENCING NEW TABLE new_rows', '_on_hindsight_enqueued')
    ) wanted (table_name, job, name, event, clauses, routine),
        graphprune._table(g.schema_name, table_name::name) host_table
    WHERE g.has_pairs AND host_table IS NOT NULL
$$;

-- Queues one row for each unit that lost postings, since only pairs inside that unit can have gone stale. What the
-- unit still names is read later, by the collector, because a writer cannot see others' edits of that unit.
CREATE OR REPLACE FUNCTION graphprune._on_postings_lost()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET jit = off
AS $$
#variable_conflict use_variable
DECLARE
    v_graph_id uuid := TG_ARGV[0]::uuid;
    v_units uuid[];
    v_entities uuid[];
BEGIN
    BEGIN
        IF TG_OP = 'DELETE' THEN
            SELECT array_agg(o.unit_id), array_agg(o.entity_id) INTO v_units, v_entities FROM old_rows o;
        ELSE
            SELECT array_agg(lost.unit_id), array_agg(lost.entity_id) INTO v_units, v_entities
            FROM (
                SELECT o.unit_id, o.entity_id FROM old_rows o
                EXCEPT
                SELECT n.unit_id, n.entity_id FROM new_rows n
            ) lost;
        END IF;
    EXCEPTION WHEN OTHERS THEN
        PERFORM graphprune._on_table_unreadable(v_graph_id, TG_RELID);
        RETURN NULL;
    END;

    IF v_entities IS NOT NULL AND graphprune._is_graphs_table(v_graph_id, TG_RELID) IS NOT FALSE THEN
        INSERT INTO graphprune._lost_postings (graph_id, state, reason, size, unit_id, entity_ids)
        SELECT v_graph_id, 'fresh', 'forgotten', count(*), unit, array_agg(entity)
        FROM unnest(v_units, v_entities) lost (unit, entity)
        WHERE entity IS NOT NULL
        GROUP BY unit;
    END IF;
    RETURN NULL;
END
$$;

-- Before an insert, this holds both entities of the pair. An upsert that finds its pair would otherwise lock nothing
-- that the collector asks for. After an update, a pair whose entities changed is a new one.
-- `AND false` tries the names and the rights, and locks no row. v_path stays NULL if that fails.
CREATE OR REPLACE FUNCTION graphprune._on_pair_written()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
SET row_security = off
AS $$
#variable_conflict use_variable
DECLARE
    v_path text;
    v_first uuid;
    v_second uuid;
    v_held bigint := 0;
BEGIN
    BEGIN
        v_first := NEW.entity_id_1;
        v_second := NEW.entity_id_2;
        IF v_first = OLD.entity_id_1 AND v_second = OLD.entity_id_2 THEN
            RETURN NEW;
        END IF;
        v_path := set_config('search_path', 'pg_catalog, ' || quote_ident(TG_TABLE_SCHEMA) || ', pg_temp', true);
        PERFORM FROM entities e WHERE e.id = v_first AND false FOR KEY SHARE;
    EXCEPTION WHEN syntax_error_or_access_rule_violation OR data_exception OR feature_not_supported THEN
        v_path := NULL;
    END;
    IF v_path IS NOT NULL THEN
        PERFORM FROM entities e WHERE e.id IN (v_first, v_second) FOR KEY SHARE;
        GET DIAGNOSTICS v_held = ROW_COUNT;
    END IF;
    IF v_held < 2 THEN
        PERFORM graphprune._on_row_unheld(TG_ARGV[0]::uuid, mark, TG_RELID, true, NEW, OLD)
        FROM unnest('{entity_id_1, entity_id_2}'::text[]) mark;
    END IF;

    IF TG_OP = 'UPDATE' AND v_path IS NULL THEN
        PERFORM graphprune._on_table_unreadable(TG_ARGV[0]::uuid, TG_RELID);
    ELSIF TG_OP = 'UPDATE' AND graphprune._is_graphs_table(TG_ARGV[0]::uuid, TG_RELID) IS NOT FALSE THEN
        PERFORM graphprune._queue_new_pairs(TG_ARGV[0]::uuid, ARRAY[v_first], ARRAY[v_second]);
    END IF;
    RETURN NEW;
END
$$;

-- Queues new pairs, in case no unit ever names both their entities.
CREATE OR REPLACE FUNCTION graphprune._on_pairs_inserted()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    v_firsts uuid[];
    v_seconds uuid[];
BEGIN
    BEGIN
        SELECT array_agg(n.entity_id_1), array_agg(n.entity_id_2) INTO v_firsts, v_seconds FROM new_rows n;
    EXCEPTION WHEN OTHERS THEN
        PERFORM graphprune._on_table_unreadable(TG_ARGV[0]::uuid, TG_RELID);
        RETURN NULL;
    END;
    IF v_firsts IS NOT NULL AND graphprune._is_graphs_table(TG_ARGV[0]::uuid, TG_RELID) IS NOT FALSE THEN
        PERFORM graphprune._queue_new_pairs(TG_ARGV[0]::uuid, v_firsts, v_seconds);
    END IF;
    RETURN NULL;
END
$$;

-- Queues the units that lost links to their neighbours. If they cannot be read, all units are looked at again.
CREATE OR REPLACE FUNCTION graphprune._on_links_lost()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
DECLARE
    v_banks text[];
    v_units uuid[];
BEGIN
    BEGIN
        SELECT array_agg(lost.bank_id), array_agg(lost.from_unit_id) INTO v_banks, v_units
        FROM (
            SELECT DISTINCT o.bank_id, o.from_unit_id FROM old_rows o WHERE o.link_type IN ('temporal', 'semantic')
        ) lost;
    EXCEPTION WHEN OTHERS THEN
        PERFORM graphprune._start_relinking(TG_ARGV[0]::uuid)
        WHERE graphprune._is_graphs_table(TG_ARGV[0]::uuid, TG_RELID) IS NOT FALSE;
        RETURN NULL;
    END;
    IF v_units IS NOT NULL AND graphprune._is_graphs_table(TG_ARGV[0]::uuid, TG_RELID) IS NOT FALSE THEN
        PERFORM graphprune._queue_thinned(TG_ARGV[0]::uuid, bank, array_agg(unit))
        FROM unnest(v_banks, v_units) lost (bank, unit)
        GROUP BY bank;
    END IF;
    RETURN NULL;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._on_links_truncated()
RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF graphprune._is_graphs_table(TG_ARGV[0]::uuid, TG_RELID) IS NOT FALSE THEN
        PERFORM graphprune._start_relinking(TG_ARGV[0]::uuid);
    END IF;
    RETURN NULL;
END
$$;
