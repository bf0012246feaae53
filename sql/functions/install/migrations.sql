-- The record of migrations, and applying them where yoyo cannot: in the script, which is one statement.
--
-- The record is yoyo's. The view _release repeats it in the catalog, because a copy made with pg_dump --schema-only
-- has the record's tables and none of their rows.

CREATE OR REPLACE FUNCTION graphprune._open_record_of_migrations()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('graphprune._yoyo_migrations') IS NULL THEN
        CREATE TABLE graphprune._yoyo_migrations (
            migration_hash varchar(64) PRIMARY KEY, migration_id varchar(255), applied_at_utc timestamp);
        CREATE TABLE graphprune._yoyo_version (version integer PRIMARY KEY, installed_at_utc timestamp);
    END IF;
    INSERT INTO graphprune._yoyo_version VALUES (2, now() AT TIME ZONE 'UTC') ON CONFLICT DO NOTHING;
    IF graphprune._applied_migrations() = '{}' THEN
        PERFORM graphprune._record_migration(name) FROM unnest(graphprune._migrations_in_the_catalog()) name;
    END IF;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._migrations_in_the_catalog()
RETURNS text[]
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF to_regclass('graphprune._release') IS NOT NULL THEN
        RETURN (SELECT migrations FROM graphprune._release);
    END IF;
    -- Releases 0.1.0 and 0.2.0 have no such view, and are known by their tables.
    RETURN CASE
        WHEN to_regclass('graphprune._graph') IS NOT NULL AND to_regclass('graphprune._queue') IS NULL
            THEN ARRAY['0001_tables', '0002_any_table', '0003_first_queue_cleanup']
        WHEN to_regclass('graphprune._graph') IS NOT NULL THEN ARRAY['0001_tables', '0002_any_table']
        WHEN to_regclass('graphprune._queue') IS NOT NULL THEN ARRAY['0001_tables']
        ELSE ARRAY[]::text[]
    END;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._applied_migrations()
RETURNS text[]
LANGUAGE sql
AS $$
    SELECT ARRAY(SELECT migration_id::text FROM graphprune._yoyo_migrations ORDER BY migration_id COLLATE "C")
$$;

CREATE OR REPLACE FUNCTION graphprune._record_migration(p_name text)
RETURNS void
LANGUAGE sql
AS $$
    INSERT INTO graphprune._yoyo_migrations (migration_hash, migration_id, applied_at_utc)
    VALUES (encode(sha256(convert_to(p_name, 'UTF8')), 'hex'), p_name, clock_timestamp() AT TIME ZONE 'UTC')
$$;

-- Applies, in order, either the pending migrations that are named *_cleanup or all the other pending ones.
-- A cleanup removes what older triggers still use, so it runs after the others, even those with a higher number.
CREATE OR REPLACE FUNCTION graphprune._apply_migrations(p_names text[], p_sources text[], p_cleanups boolean)
RETURNS void
LANGUAGE plpgsql
SET search_path = graphprune, pg_temp
SET standard_conforming_strings = on
SET client_min_messages = warning
AS $$
BEGIN
    FOR i IN 1 .. cardinality(p_names) LOOP
        IF (p_names[i] ~ '_cleanup$') = p_cleanups AND p_names[i] <> ALL (graphprune._applied_migrations()) THEN
            EXECUTE p_sources[i];
            PERFORM graphprune._record_migration(p_names[i]);
        END IF;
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
