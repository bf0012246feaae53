-- The rights that a graph's tables must give to the collector and to our triggers.

-- The collector must see every row of every table, and be allowed to change those that we write. If the current role
-- cannot, the graph is unfit for it. The triggers put entities and their owned rows back as graphprune's owner, whoever
-- collects, and what that role lacks has the severity 'rights'.
CREATE OR REPLACE FUNCTION graphprune._rights_faults(g graphprune._attached, p_of_triggers boolean)
RETURNS TABLE (problem text, hint text)
LANGUAGE sql STABLE
AS $$
    SELECT
        CASE WHEN p_of_triggers
            THEN format('graphprune''s triggers run as role %I, which cannot read and change all of %s', rolname, t)
            WHEN is_granted THEN format('%s has row-level security that could hide rows from role %I', t, rolname)
            ELSE format('%s cannot be read and changed by role %I: permission denied', t, rolname)
        END,
        format(CASE
            WHEN p_of_triggers AND is_granted THEN 'ALTER ROLE %4$I BYPASSRLS;'
            WHEN p_of_triggers
                THEN 'as role %s: GRANT USAGE ON SCHEMA %s TO %4$I; GRANT ALL ON ALL TABLES IN SCHEMA %2$s TO %4$I;'
            WHEN is_granted THEN 'connect as a role that bypasses it'
            ELSE 'connect as its owner, %s, or have it run GRANT USAGE ON SCHEMA %s TO %4$I; GRANT ALL ON %3$s TO %4$I;'
        END, c.relowner::regrole, c.relnamespace::regnamespace, t, rolname)
    FROM pg_roles o,
        unnest(CASE WHEN p_of_triggers THEN g.table_oid || ARRAY(SELECT host_table FROM graphprune._owned(g))
            ELSE graphprune._tables_of(g) END::regclass[]) t,
        LATERAL (SELECT * FROM pg_class WHERE oid = t OFFSET 0) c,
        LATERAL (
            SELECT has_schema_privilege(o.oid, c.relnamespace, 'USAGE')
                AND bool_and(has_table_privilege(o.oid, t, needed))
            FROM unnest(CASE WHEN p_of_triggers THEN '{SELECT, INSERT, UPDATE}'
                WHEN graphprune._writes(g, t) THEN '{SELECT, UPDATE, DELETE}' ELSE ARRAY['SELECT'] END) needed
        ) rights (is_granted)
    WHERE CASE WHEN p_of_triggers THEN o.oid = graphprune._owner() ELSE rolname = current_user END
      AND (NOT is_granted OR c.relrowsecurity AND NOT (o.rolsuper OR o.rolbypassrls)
        AND (c.relforcerowsecurity OR NOT pg_has_role(o.oid, c.relowner, 'USAGE')))
$$;
