-- Questions to the catalog about graphprune's own objects.

-- The role that owns graphprune, and that our triggers run as.
CREATE OR REPLACE FUNCTION graphprune._owner()
RETURNS regrole
LANGUAGE sql STABLE
AS $$
    SELECT relowner::regrole FROM pg_catalog.pg_class WHERE oid = 'graphprune._attached'::regclass
$$;

-- Our triggers on hosts' tables. Each has the id of the graph that it was made for as its first argument.
CREATE OR REPLACE FUNCTION graphprune._our_triggers()
RETURNS TABLE (id oid, xmin xid, host_table oid, name name, graph_id text)
LANGUAGE sql STABLE
AS $$
    SELECT oid, xmin, tgrelid, tgname, split_part(encode(tgargs, 'escape'), E'\\', 1)
    FROM pg_trigger
    WHERE tgparentid = 0
      AND tgnargs > 0
      AND (SELECT pronamespace FROM pg_proc WHERE oid = tgfoid)
        IN ('graphprune'::regnamespace, 'graphprune_private'::regnamespace)
$$;

-- Identifies this catalog. It changes with a restore of our tables and with pg_upgrade, after which the OIDs and
-- column numbers that we stored may belong to other things. VACUUM FULL and a physical copy leave it as it is.
CREATE OR REPLACE FUNCTION graphprune._lineage()
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN concat_ws('/',
        'graphprune._origin'::regclass::oid,
        (SELECT xmin FROM graphprune._origin ORDER BY made_at LIMIT 1),
        current_setting('server_version_num')::integer / 10000);
END
$$;
