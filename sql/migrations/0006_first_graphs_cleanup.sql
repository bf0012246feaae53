-- Drops the graphs and saved rows of 0002. A cleanup is applied once every graph has its new triggers, so no
-- writer is using them any more.

SELECT graphprune_private._follow_old_rescues(id) FROM graphprune._graph;

-- The values of several columns were queued as an array, and are now queued as a row.
UPDATE graphprune._changed_entities
SET keys = ARRAY(
    SELECT (
        SELECT '(' || string_agg('"' || regexp_replace(part, E'(["\\\\])', E'\\1\\1', 'g') || '"', ',') || ')'
        FROM unnest(value::text[]) part
    )
    FROM unnest(keys) value
)
WHERE cardinality(targets) > 1 AND starts_with(keys[1], '{');

-- Whoever could read or erase the saved rows still can.
DO $$
DECLARE
    v_grant record;
BEGIN
    FOR v_grant IN
        SELECT
            CASE relname WHEN '_saved' THEN 'graphprune_private._saved_rows, graphprune_private._layouts'
                ELSE 'graphprune._attached, graphprune._origin, graphprune._lost_sources' END AS successors,
            privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM pg_class, aclexplode(relacl)
        WHERE oid IN ('graphprune_private._saved'::regclass, 'graphprune._graph'::regclass) AND grantee <> relowner
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s', v_grant.privilege_type, v_grant.successors, v_grant.role);
    END LOOP;
END
$$;

-- CASCADE takes the old routines that have these types in their signatures.
DROP TABLE graphprune_private._saved, graphprune_private._copied, graphprune._graph CASCADE;
DROP TYPE graphprune._reference CASCADE;
DROP FUNCTION graphprune_private._follow_old_rescues;

-- PostgreSQL parses a CHECK again for every statement, and this one made a host's delete of a use 7% slower. Every
-- writer appends to the queue, so its lock is sought in short attempts, and last of all.
SELECT graphprune._lock_tables(queue, queue, interval '30 seconds')
FROM (SELECT ARRAY['graphprune._queued'::regclass]) tables (queue);
ALTER TABLE graphprune._queued DROP CONSTRAINT state_fits_bank;
