-- Which triggers a graph has, and getting the locks to change them without stalling its writers.

CREATE OR REPLACE FUNCTION graphprune._missing_triggers(p_schema text, p_graph_id integer)
RETURNS TABLE (host_table regclass, name text, ddl text)
LANGUAGE sql STABLE
AS $$
    SELECT
        host.tab,
        'graphprune_' || wanted.name,
        format('CREATE OR REPLACE TRIGGER %I AFTER %s ON %s %s EXECUTE FUNCTION graphprune.%I(%s)',
            'graphprune_' || wanted.name, wanted.event, host.tab::regclass, wanted.clauses, wanted.func, p_graph_id)
    FROM (VALUES
        ('entities', 'insert', 'INSERT', 'REFERENCING NEW TABLE new_rows', '_capture_new_entities'),
        ('entities', 'update', 'UPDATE', 'FOR EACH ROW WHEN (OLD.id <> NEW.id)', '_capture_rekeyed_entity'),
        ('unit_entities', 'delete', 'DELETE', 'REFERENCING OLD TABLE old_rows', '_capture_lost_postings'),
        ('unit_entities', 'update', 'UPDATE', 'REFERENCING OLD TABLE old_rows NEW TABLE new_rows',
            '_capture_lost_postings'),
        ('unit_entities', 'truncate', 'TRUNCATE', '', '_capture_truncate'),
        ('entity_cooccurrences', 'insert', 'INSERT', 'REFERENCING NEW TABLE new_rows', '_capture_new_pairs'),
        ('entity_cooccurrences', 'update', 'UPDATE',
            'FOR EACH ROW WHEN (OLD.entity_id_1 <> NEW.entity_id_1 OR OLD.entity_id_2 <> NEW.entity_id_2)',
            '_capture_repointed_pair'),
        ('memory_links', 'delete', 'DELETE', 'REFERENCING OLD TABLE old_rows', '_capture_lost_links'),
        ('memory_links', 'truncate', 'TRUNCATE', '', '_capture_truncate'),
        ('invalidated_memory_units', 'delete', 'DELETE', 'REFERENCING OLD TABLE old_rows',
            '_capture_unarchived'),
        ('entity_maintenance_queue', 'insert', 'INSERT', 'REFERENCING NEW TABLE new_rows',
            '_take_over_entity_queue'),
        ('graph_maintenance_queue', 'insert', 'INSERT', 'REFERENCING NEW TABLE new_rows',
            '_take_over_unit_queue')
    ) wanted (table_name, name, event, clauses, func),
        graphprune._table(p_schema, wanted.table_name) host (tab)
    WHERE host.tab IS NOT NULL
      AND (wanted.table_name <> 'invalidated_memory_units' OR graphprune._has_archive(p_schema))
      AND NOT EXISTS (
        SELECT FROM pg_trigger
        WHERE tgrelid = host.tab
          AND tgname = ('graphprune_' || wanted.name)::name
          AND tgenabled IN ('O', 'A')
          AND tgargs = graphprune._trigger_arguments(p_graph_id)
        OFFSET 0
    )
$$;

-- As pg_trigger stores them.
CREATE OR REPLACE FUNCTION graphprune._trigger_arguments(p_graph_id integer)
RETURNS bytea
LANGUAGE sql STABLE
AS $$
    SELECT convert_to(p_graph_id::text, 'UTF8') || decode('00', 'hex')
$$;

-- Writers queue up behind a waiting lock request, so each attempt is short, and ends well before
-- deadlock_timeout could make a writer the victim.
CREATE OR REPLACE FUNCTION graphprune._lock_tables(p_tables regclass[], p_mode text, p_patience interval)
RETURNS void
LANGUAGE plpgsql
SET lock_timeout = 0
AS $$
DECLARE
    v_deadlock_timeout interval := current_setting('deadlock_timeout')::interval;
    v_give_up_at timestamptz := clock_timestamp() + p_patience;
    v_attempt interval := interval '25 ms';
    v_table regclass;
    v_until timestamptz;
BEGIN
    LOOP
        v_attempt := least(2 * v_attempt, 0.25 * v_deadlock_timeout, '250 ms');
        BEGIN
            -- This mode blocks no writer, so it can wait long enough to make autovacuum give way.
            v_until := least(clock_timestamp() + 2 * v_deadlock_timeout * cardinality(p_tables), v_give_up_at);
            FOREACH v_table IN ARRAY p_tables LOOP
                PERFORM graphprune._lock_table(v_table, 'SHARE UPDATE EXCLUSIVE', v_until);
            END LOOP;

            v_until := clock_timestamp() + v_attempt;
            FOREACH v_table IN ARRAY p_tables LOOP
                PERFORM graphprune._lock_table(v_table, p_mode, v_until);
            END LOOP;
            RETURN;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF clock_timestamp() >= v_give_up_at THEN
                RAISE lock_not_available USING
                    MESSAGE = format('could not lock %s: a long transaction is using it', v_table),
                    HINT = 'let that transaction end (see pg_stat_activity), then try again';
            END IF;
        END;
        PERFORM pg_sleep_for(v_attempt * (2 + 2 * random()));
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._lock_table(p_table regclass, p_mode text, p_until timestamptz)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    EXECUTE format('SET LOCAL lock_timeout = %s; LOCK %s IN %s MODE',
        greatest(1, round(1000 * extract(epoch FROM p_until - clock_timestamp()))), p_table, p_mode);
END
$$;
