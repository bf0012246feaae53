-- The first and the last step of sql/install.sql, which has taken the install's lock and become our owner.
-- This folder is loaded before any migration, so no routine in it may have a type of ours in its signature.

-- Writers' triggers run throughout, so nothing here, and no migration that it applies, may lock a table they use.
CREATE OR REPLACE FUNCTION graphprune._load_version(
    p_version text, p_migration_names text[], p_migrations text[], p_routines text[], p_allow_publication boolean
)
RETURNS void
LANGUAGE plpgsql
SET search_path = graphprune, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    c_earlier_relations CONSTANT oid[] := graphprune._our_relations();
BEGIN
    PERFORM graphprune._open_record_of_migrations();
    IF NOT p_allow_publication AND NOT p_migration_names <@ graphprune._applied_migrations() THEN
        PERFORM graphprune._refuse_publication();
    END IF;
    PERFORM graphprune._apply_migrations(p_version, p_migration_names, p_migrations, p_cleanups => false);
    PERFORM graphprune._load_routines(p_routines);
    PERFORM graphprune._settle_rights(c_earlier_relations);
END
$$;

-- No trigger of an older version is left by now, so what only those used can go.
CREATE OR REPLACE FUNCTION graphprune._finish_install(p_version text, p_migration_names text[], p_migrations text[])
RETURNS void
LANGUAGE plpgsql
SET search_path = graphprune, pg_temp
SET standard_conforming_strings = on
AS $$
DECLARE
    c_earlier_relations CONSTANT oid[] := graphprune._our_relations();
BEGIN
    PERFORM graphprune._refuse_old_snapshot();
    -- This reads whole tables, so it comes before any cleanup takes a lock that writers wait for.
    PERFORM graphprune._erase_stray_rows();
    PERFORM graphprune._apply_migrations(p_version, p_migration_names, p_migrations, p_cleanups => true);
    PERFORM graphprune._drop_old_routines();
    PERFORM graphprune._drop_unused_functions();
    PERFORM graphprune._settle_rights(c_earlier_relations);
END
$$;

-- Drops the generated functions that no trigger calls.
CREATE OR REPLACE FUNCTION graphprune._drop_unused_functions()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_function regprocedure;
BEGIN
    FOR v_function IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'graphprune_private'::regnamespace AND oid NOT IN (SELECT tgfoid FROM pg_trigger)
    LOOP
        EXECUTE format('DROP FUNCTION %s', v_function);
    END LOOP;
END
$$;

-- Erases the rows that belong to no graph. The triggers of a copied schema write such rows, and a restore brings some.
CREATE OR REPLACE FUNCTION graphprune._erase_stray_rows()
RETURNS void
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    DELETE FROM graphprune._queued WHERE graph_id NOT IN (SELECT id FROM graphprune._attached);
    DELETE FROM graphprune_private._saved_rows WHERE graph_id NOT IN (SELECT id FROM graphprune._attached);
    DELETE FROM graphprune_private._outbox WHERE graph_id NOT IN (SELECT id FROM graphprune._attached);
    DELETE FROM graphprune_private._renames WHERE graph_id NOT IN (SELECT id FROM graphprune._attached);
END
$$;

-- Called before tables are created.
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
