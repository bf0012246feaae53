-- The steps of sql/install.sql, which has taken the install's lock and become our owner.
-- This folder is loaded before any migration, so no routine in it may have a type of ours in its signature.

-- Whether this install includes agent memory, given that it was asked to always, never or where needed. A database
-- needs it once it has been given it, and also if an earlier release attached a schema. Leaving it out there would
-- take that graph's triggers away. This is asked after the core's migrations, which bring every release's graphs
-- into one table.
CREATE OR REPLACE FUNCTION graphprune._installs_memory(p_asked text)
RETURNS boolean
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    c_is_needed CONSTANT boolean :=
        EXISTS (SELECT FROM unnest(graphprune._applied_migrations()) name WHERE starts_with(name, 'memory_'))
        OR EXISTS (SELECT FROM graphprune._attached WHERE kind = 'schema');
BEGIN
    IF c_is_needed AND p_asked = 'never' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database needs agent memory, which this script lacks, so nothing was changed',
            HINT = 'make the script with graphprune sql --memory';
    END IF;
    RETURN c_is_needed OR p_asked = 'always';
END
$$;

-- Writers' triggers run throughout, so nothing here, and no migration before it, may lock a table they use.
CREATE OR REPLACE FUNCTION graphprune._load_version(
    p_version text, p_core_migrations text[], p_routines text[], p_allow_publication boolean
)
RETURNS void
LANGUAGE plpgsql
SET search_path = graphprune, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    c_earlier_relations CONSTANT oid[] := current_setting('graphprune.noted_relations')::oid[];
    v_is_same_version boolean := false;
BEGIN
    IF NOT p_allow_publication AND EXISTS (
        SELECT FROM pg_class
        WHERE oid = ANY (graphprune._our_relations()) AND oid <> ALL (c_earlier_relations) AND relkind <> 'v'
    ) THEN
        PERFORM graphprune._refuse_publication();
    END IF;
    IF to_regclass('graphprune._release') IS NOT NULL THEN
        SELECT version = p_version AND p_core_migrations <@ migrations INTO v_is_same_version FROM graphprune._release;
    END IF;

    PERFORM graphprune._write_release(p_version);
    PERFORM graphprune._load_routines(p_routines);
    IF NOT v_is_same_version OR EXISTS (SELECT FROM graphprune._old_routines()) THEN
        -- This stops collection until _finish_install. The view is only a flag, which _is_half_upgraded reads.
        CREATE OR REPLACE VIEW graphprune._unfinished_upgrade AS SELECT;
        -- A fingerprint lets a batch skip its checks, and vouches only for those of the version that stored it.
        UPDATE graphprune._attached SET fingerprint = NULL WHERE fingerprint IS NOT NULL;
    END IF;

    -- The triggers of a copied schema write rows that belong to no graph, and a restore brings some.
    DELETE FROM graphprune._queued WHERE graph_id NOT IN (SELECT id FROM graphprune._attached);
    DELETE FROM graphprune_private._saved_rows WHERE graph_id NOT IN (SELECT id FROM graphprune._attached);
    DELETE FROM graphprune_private._outbox WHERE graph_id NOT IN (SELECT id FROM graphprune._attached);
    PERFORM graphprune._settle_rights(c_earlier_relations);
END
$$;

-- No trigger of an older version is left by now, so what only those used can go.
CREATE OR REPLACE FUNCTION graphprune._finish_install(p_version text)
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM graphprune._write_release(p_version);
    EXECUTE coalesce(
        (SELECT 'DROP ROUTINE ' || string_agg(routine::text, ', ') FROM graphprune._old_routines() routine), '');
    PERFORM graphprune._drop_if_unused(ARRAY(SELECT oid FROM pg_proc));
    IF graphprune._is_half_upgraded() THEN
        DROP VIEW graphprune._unfinished_upgrade;
    END IF;
    PERFORM graphprune._settle_rights(current_setting('graphprune.noted_relations')::oid[]);
END
$$;

-- Called in a transaction that creates tables.
CREATE OR REPLACE FUNCTION graphprune._refuse_publication()
RETURNS void
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    c_name CONSTANT name := (SELECT min(pubname) FROM pg_publication WHERE puballtables);
BEGIN
    IF c_name IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format(
                'publication %s is FOR ALL TABLES, and a subscriber that lacks graphprune''s new tables would halt',
                c_name),
            HINT = 'publish schemas or tables instead, '
                'or create the tables on each subscriber and give --allow-publication';
    END IF;
END
$$;
