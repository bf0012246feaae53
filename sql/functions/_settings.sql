-- The settings that routines run under, as named sets. A routine takes some with a line after its definition:
--
--   CALL graphprune._give_settings('_run_batch', 'by index');
--
-- That line runs while the routines are loaded, and gives the routine ordinary SET clauses, which \sf shows. They
-- hold for everything that the routine calls, so only entry points need a set. This file's name makes it load
-- first.

CREATE OR REPLACE PROCEDURE graphprune._give_settings(p_routine text, p_set text)
LANGUAGE plpgsql
AS $$
DECLARE
    -- For small statements that run often, where planning would cost more than running. JIT is off for all plans:
    -- one that cannot avoid a disabled step looks costly, and would be compiled each time that it runs.
    c_cached CONSTANT text := 'SET plan_cache_mode = force_generic_plan SET jit = off';
    v_clauses text;
BEGIN
    CASE p_set
    WHEN 'cached' THEN
        v_clauses := c_cached;
    -- For work that must cost the same however large the tables are. The statistics of a queue, or of a table
    -- after a bulk delete, are often wrong, so no plan may rest on them. With all else disabled, a query's
    -- ORDER BY chooses its index. The memory keeps a batch's hash tables off the disk.
    WHEN 'by index' THEN
        v_clauses := c_cached || $set$
            SET enable_seqscan = off SET enable_bitmapscan = off SET enable_sort = off SET enable_incremental_sort = off
            SET enable_memoize = off SET constraint_exclusion = off SET max_parallel_workers_per_gather = 0
            SET work_mem = '64 MB'$set$;
    -- For reading whole tables, where a nested loop chosen on a wrong estimate would take quadratic time.
    WHEN 'whole tables' THEN
        v_clauses := $set$SET enable_nestloop = off SET jit = off SET work_mem = '64 MB'$set$;
    -- For turning values into text or back. Under these every value has one text, whatever the session has chosen,
    -- and that text reads back as the same value.
    WHEN 'exact text' THEN
        v_clauses := $set$
            SET datestyle = 'ISO, YMD' SET intervalstyle = postgres SET extra_float_digits = 3 SET bytea_output = hex
            SET lc_monetary = 'C' SET xmloption = content SET array_nulls = on$set$;
    END CASE;

    -- During an upgrade, an older routine of this name may still exist with other arguments. It is the one that
    -- was written longer ago.
    EXECUTE (
        SELECT format('ALTER ROUTINE %s %s', oid::regprocedure, v_clauses)
        FROM pg_proc
        WHERE pronamespace = 'graphprune'::regnamespace AND proname = p_routine
        ORDER BY age(xmin)
        LIMIT 1
    );
END
$$;
