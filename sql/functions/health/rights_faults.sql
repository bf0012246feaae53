-- The rights that a graph's tables must give to the collector and to our triggers.

-- Whether the current role sees every row of every table, and may change those that we write.
CREATE OR REPLACE FUNCTION graphprune._access_faults(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        CASE WHEN is_granted
            THEN format('%s has row-level security that could hide rows from role %I', t::regclass, current_user)
            ELSE format('%s cannot be read and changed by role %I: permission denied', t::regclass, current_user) END,
        CASE WHEN is_granted THEN 'connect as a role that bypasses it' ELSE format(
            'connect as its owner, %1$s, or have it run GRANT USAGE ON SCHEMA %2$s TO %4$I; GRANT ALL ON %3$s TO %4$I;',
            c.relowner::regrole, c.relnamespace::regnamespace, t::regclass, current_user) END
    FROM unnest(graphprune._tables_of(g)) t,
        LATERAL (SELECT * FROM pg_class WHERE oid = t OFFSET 0) c,
        LATERAL (
            SELECT has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(t, 'SELECT') AND (
                NOT graphprune._writes(g, t) OR has_table_privilege(t, 'UPDATE') AND has_table_privilege(t, 'DELETE'))
        ) rights (is_granted)
    WHERE NOT is_granted OR row_security_active(t)
$$;

-- The triggers hold entities for their writers, and put them and their owned rows back, as
-- graphprune's owner, whoever collects.
CREATE OR REPLACE FUNCTION graphprune._owner_faults(g graphprune._attached)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        format('graphprune''s triggers run as role %I, which cannot read and change all of %s',
            o.rolname, c.oid::regclass),
        CASE WHEN granted THEN format('ALTER ROLE %I BYPASSRLS;', o.rolname) ELSE format(
            'as role %1$s: GRANT USAGE ON SCHEMA %2$s TO %3$I; GRANT ALL ON ALL TABLES IN SCHEMA %2$s TO %3$I;',
            c.relowner::regrole, c.relnamespace::regnamespace, o.rolname) END
    FROM pg_class c, pg_roles o,
        LATERAL (
            SELECT has_schema_privilege(o.oid, c.relnamespace, 'USAGE')
                AND bool_and(has_table_privilege(o.oid, c.oid, needed))
            FROM unnest('{SELECT, INSERT, UPDATE}'::text[]) needed
        ) rights (granted)
    WHERE c.oid = ANY (g.table_oid || ARRAY(SELECT host_table FROM graphprune._owned(g)))
      AND o.oid = graphprune._owner()
      AND (NOT granted OR c.relrowsecurity AND NOT (o.rolsuper OR o.rolbypassrls)
        AND (c.relforcerowsecurity OR NOT pg_has_role(o.oid, c.relowner, 'USAGE')))
$$;
