-- The record of migrations, and applying them where yoyo cannot: in the script, which is one statement.
--
-- The record is yoyo's. The view _release repeats it in the catalog, because a copy made with pg_dump --schema-only
-- has the record's tables and none of their rows.

-- The step `open`. It makes the record, and fills that of a copy.
CREATE OR REPLACE FUNCTION graphprune._open_install()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_applied text[];
BEGIN
    -- The rights on what migrations create are settled afterwards. yoyo may apply those between two statements of the
    -- installer, so what was there before is noted in a setting that lasts for the transaction.
    PERFORM set_config('graphprune.noted_relations', graphprune._our_relations()::text, true);

    IF to_regclass('graphprune._yoyo_migrations') IS NULL THEN
        CREATE TABLE graphprune._yoyo_migrations (
            migration_hash varchar(64) PRIMARY KEY, migration_id varchar(255), applied_at_utc timestamp);
        CREATE TABLE graphprune._yoyo_version (version integer PRIMARY KEY, installed_at_utc timestamp);
    END IF;
    INSERT INTO graphprune._yoyo_version VALUES (2, now() AT TIME ZONE 'UTC') ON CONFLICT DO NOTHING;

    IF graphprune._applied_migrations() <> '{}' THEN
        RETURN;
    ELSIF to_regclass('graphprune._release') IS NOT NULL THEN
        v_applied := (SELECT migrations FROM graphprune._release);
    ELSE
        -- Releases 0.1.0 and 0.2.0 have no such view, and are known by their tables.
        v_applied := (ARRAY['0001_tables', '0002_any_table', '0003_first_queue_cleanup'])[:CASE
            WHEN to_regclass('graphprune._graph') IS NULL THEN num_nonnulls(to_regclass('graphprune._queue'))
            WHEN to_regclass('graphprune._queue') IS NULL THEN 3 ELSE 2 END];
    END IF;
    PERFORM graphprune._apply_migrations(v_applied, NULL, NULL);
END
$$;

CREATE OR REPLACE FUNCTION graphprune._applied_migrations()
RETURNS text[]
LANGUAGE sql
AS $$
    SELECT ARRAY(SELECT migration_id::text FROM graphprune._yoyo_migrations ORDER BY migration_id COLLATE "C")
$$;

-- Applies, in order, either the pending migrations that are named *_cleanup or all the other pending ones. A cleanup
-- removes what older triggers still use, so it runs after the others, even those with a higher number. With NULL for
-- the last two arguments, all are only recorded as applied.
CREATE OR REPLACE FUNCTION graphprune._apply_migrations(p_names text[], p_sources text[], p_cleanups boolean)
RETURNS void
LANGUAGE plpgsql
SET search_path = graphprune, pg_temp
SET standard_conforming_strings = on
SET client_min_messages = warning
AS $$
BEGIN
    FOR i IN 1 .. cardinality(p_names) LOOP
        CONTINUE WHEN (p_names[i] ~ '_cleanup$') <> p_cleanups OR p_names[i] = ANY (graphprune._applied_migrations());
        EXECUTE coalesce(p_sources[i], '');
        INSERT INTO graphprune._yoyo_migrations (migration_hash, migration_id, applied_at_utc)
        VALUES (encode(sha256(convert_to(p_names[i], 'UTF8')), 'hex'), p_names[i],
            clock_timestamp() AT TIME ZONE 'UTC');
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._write_release(p_version text)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    EXECUTE format(
        'CREATE OR REPLACE VIEW graphprune._release AS SELECT %L::text AS version, %L::text[] AS migrations',
        p_version, graphprune._applied_migrations());
END
$$;
