-- The settings that routines run under, as named sets. A routine takes one with a line after its definition:
--
--   CALL graphprune._set_planner('_run_batch', 'by index');
--
-- That line runs while the routines are loaded, and gives the routine ordinary SET clauses, which \sf shows. They
-- hold for everything that the routine calls, so only entry points need a set. This file's name makes it load
-- first.

CREATE OR REPLACE PROCEDURE graphprune._set_planner(p_routine text, p_set text)
LANGUAGE plpgsql
AS $$
DECLARE
    -- For small statements that run often, where planning would cost more than running. JIT is off in every set:
    -- a plan that cannot avoid a disabled step looks costly, and would be compiled each time that it runs.
    c_cached CONSTANT text := 'SET plan_cache_mode = force_generic_plan SET jit = off';

    -- For work that must cost the same however large the tables are. The statistics of a queue, or of a table
    -- after a bulk delete, are often wrong, so no plan may rest on them. With all else disabled, a query's
    -- ORDER BY chooses its index. The memory keeps a batch's hash tables off the disk.
    c_by_index CONSTANT text := c_cached || $set$
        SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET enable_incremental_sort = off
        SET enable_memoize = off SET constraint_exclusion = off SET max_parallel_workers_per_gather = 0
        SET work_mem = '64 MB'$set$;

    -- For reports that read whole tables, where a nested loop chosen on a wrong estimate would take quadratic time.
    c_whole_tables CONSTANT text := $set$SET enable_nestloop = off SET jit = off SET work_mem = '64 MB'$set$;

    v_clauses text := CASE p_set
        WHEN 'cached' THEN c_cached WHEN 'by index' THEN c_by_index WHEN 'whole tables' THEN c_whole_tables END;
BEGIN
    IF v_clauses IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('there are no planner settings named %L', p_set),
            HINT = 'choose ''cached'', ''by index'' or ''whole tables''';
    END IF;
    CALL graphprune._add_settings(p_routine, v_clauses);
END
$$;

-- For routines that turn values into text or back. Under these settings every value has one text, whatever the
-- session has chosen, and that text reads back as the same value.
CREATE OR REPLACE PROCEDURE graphprune._set_exact_text(p_routine text)
LANGUAGE plpgsql
AS $$
BEGIN
    CALL graphprune._add_settings(p_routine, $set$
        SET datestyle = 'ISO, YMD' SET intervalstyle = postgres SET extra_float_digits = 3 SET bytea_output = hex
        SET lc_monetary = 'C' SET xmloption = content SET array_nulls = on$set$);
END
$$;

CREATE OR REPLACE PROCEDURE graphprune._add_settings(p_routine text, p_clauses text)
LANGUAGE plpgsql
AS $$
DECLARE
    -- During an upgrade, an older routine of this name may still exist with other arguments. It is the one that
    -- was written longer ago.
    v_routine regprocedure := (
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'graphprune'::regnamespace AND proname = p_routine
        ORDER BY age(xmin)
        LIMIT 1
    );
BEGIN
    IF v_routine IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('there is no routine %L to give settings to', p_routine),
            HINT = 'define the routine first';
    END IF;
    EXECUTE format('ALTER ROUTINE %s %s', v_routine, p_clauses);
END
$$;
