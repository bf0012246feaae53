-- Agent memory's types, and its three kinds of row in the queue. The core's first migrations make them too, and a
-- cleanup of the core's drops them where this one has not been applied. So they are made here only for a database that
-- has had the core alone. Inheriting from the queue takes no lock that a writer waits for.
DO $$
DECLARE
    v_table name;
BEGIN
    IF to_regclass('graphprune._lost_postings') IS NOT NULL THEN
        RETURN;
    END IF;

    CREATE DOMAIN graphprune._ids AS uuid[];
    CREATE TYPE graphprune._pair AS (a uuid, b uuid);
    CREATE TYPE graphprune._leftover_pair AS (a uuid, b uuid, setback text, error text);
    CREATE TYPE graphprune._oriented_pair AS (a uuid, b uuid, rare boolean, walk boolean);

    CREATE TABLE graphprune._lost_postings (
        kind text COLLATE "C" DEFAULT 'postings',
        unit_id uuid,
        entity_ids uuid[] NOT NULL
    ) INHERITS (graphprune._queued);

    CREATE TABLE graphprune._doubted_pairs (
        kind text COLLATE "C" DEFAULT 'pairs',
        lot integer,
        firsts uuid[] NOT NULL,
        seconds uuid[] NOT NULL
    ) INHERITS (graphprune._queued);

    CREATE TABLE graphprune._thinned_units (
        kind text COLLATE "C" DEFAULT 'units',
        unit_ids uuid[] NOT NULL
    ) INHERITS (graphprune._queued);

    -- These are the settings and the indexes that the queue's other tables have.
    FOREACH v_table IN ARRAY '{_lost_postings, _doubted_pairs, _thinned_units}'::name[] LOOP
        EXECUTE format($ddl$
            ALTER TABLE graphprune.%1$I REPLICA IDENTITY FULL, SET (
                toast_tuple_target = 8160,
                autovacuum_vacuum_scale_factor = 0,
                autovacuum_vacuum_threshold = 1000,
                autovacuum_vacuum_cost_delay = 0,
                toast.autovacuum_vacuum_scale_factor = 0,
                toast.autovacuum_vacuum_threshold = 1000,
                vacuum_truncate = false,
                toast.vacuum_truncate = false
            );
            CREATE INDEX %1$s_by_time ON graphprune.%1$I (graph_id, kind, state, counted_from);
            CREATE INDEX %1$s_by_bank
            ON graphprune.%1$I (graph_id, kind, state, bank, (counted_from AT TIME ZONE 'UTC'))
            WHERE bank IS NOT NULL
            $ddl$, v_table);
    END LOOP;
    CREATE INDEX _lost_postings_by_unit ON graphprune._lost_postings (unit_id);
    CREATE INDEX _doubted_pairs_by_lot ON graphprune._doubted_pairs (graph_id, bank, lot) WHERE lot IS NOT NULL;

    -- Random ids do not compress, so no writer's time is spent on trying.
    ALTER TABLE graphprune._lost_postings ALTER entity_ids SET STORAGE EXTERNAL;
    ALTER TABLE graphprune._doubted_pairs ALTER firsts SET STORAGE EXTERNAL, ALTER seconds SET STORAGE EXTERNAL;
END
$$;

COMMENT ON DOMAIN graphprune._ids IS 'Lets an array hold lists of different lengths.';
COMMENT ON TYPE graphprune._pair IS 'Two entities that occur together.';
COMMENT ON TYPE graphprune._leftover_pair IS 'A pair that a batch could not settle, and why.';
COMMENT ON TYPE graphprune._oriented_pair IS 'A pair, turned so that a is the end to lock and to judge it from.';
COMMENT ON COLUMN graphprune._oriented_pair.rare IS 'The end a has few postings, so few writers will want it.';
COMMENT ON COLUMN graphprune._oriented_pair.walk IS 'The pair is to be judged by reading all the units of a.';
COMMENT ON TABLE graphprune._lost_postings IS
    'These entities lost their postings in this unit or, where it is NULL, in units unknown.';
COMMENT ON TABLE graphprune._doubted_pairs IS 'These pairs may have lost the last unit that names both ends.';
COMMENT ON COLUMN graphprune._doubted_pairs.lot IS 'Rows of one lot share their first ends, and are judged together.';
COMMENT ON TABLE graphprune._thinned_units IS 'These units lost links.';
