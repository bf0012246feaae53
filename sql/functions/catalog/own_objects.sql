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

-- Whether an upgrade has loaded this version's routines, and has not reached its last step. Graphs may still have the
-- triggers of an older version, so nothing is collected. The installer keeps the view for just that time. Asking
-- takes no lock, and the answer outlasts any dump.
CREATE OR REPLACE FUNCTION graphprune._is_half_upgraded()
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT to_regclass('graphprune._unfinished_upgrade') IS NOT NULL
$$;

-- The first value of a query on an extension's own catalog, in which $1 is p_tables. NULL if it gives no row, or if
-- this database does not have the extension.
CREATE OR REPLACE FUNCTION graphprune._ask_extension(p_extension name, p_question text, p_tables oid[])
RETURNS text
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_answer text;
BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = p_extension) THEN
        EXECUTE p_question INTO v_answer USING p_tables;
    END IF;
    RETURN v_answer;
END
$$;
