-- Agent memory is now a part that is installed only where it is used. The first migrations make its tables and types
-- for everyone, so they are dropped here unless the part is installed. No trigger of a table graph writes them.
DO $$
BEGIN
    IF EXISTS (SELECT FROM graphprune._yoyo_migrations WHERE migration_id = 'memory_0001_queues') THEN
        RETURN;
    ELSIF EXISTS (SELECT FROM graphprune._attached WHERE kind = 'schema') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database has a schema graph, which needs agent memory',
            HINT = 'run graphprune install --memory';
    END IF;
    -- CASCADE takes the old routines that have these types in their signatures.
    DROP TABLE graphprune._lost_postings, graphprune._doubted_pairs, graphprune._thinned_units CASCADE;
    DROP TYPE graphprune._pair, graphprune._oriented_pair, graphprune._leftover_pair, graphprune._ids CASCADE;
END
$$;

-- Nothing has ever written this table.
DROP TABLE IF EXISTS graphprune._yoyo_log;
