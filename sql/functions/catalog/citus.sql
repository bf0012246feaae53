-- What Citus has made of a table. Citus cuts a distributed table into shards by one column, here called its tenant
-- column, and keeps them on other servers, its workers. graphprune's own tables and routines are only on the
-- coordinator. rows/citus.sql has what follows from that for a graph's statements.

-- The tenant column of a table that is distributed by hash, or NULL for any other table.
CREATE OR REPLACE FUNCTION graphprune._tenant_column(p_table oid)
RETURNS name
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._ask_extension('citus', $sql$
        SELECT column_to_column_name(logicalrelid, partkey) FROM pg_dist_partition
        WHERE logicalrelid = $1[1] AND partmethod = 'h'
        $sql$, ARRAY[p_table])::name
$$;

-- Whether a table is itself a shard. When Citus takes a local table over, it renames it and puts a new one in front.
CREATE OR REPLACE FUNCTION graphprune._is_shard(p_table oid)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT graphprune._ask_extension('citus', 'SELECT relation_is_a_known_shard($1[1])', ARRAY[p_table])::boolean
        IS TRUE
$$;

-- Why a table cannot be part of a graph beside Citus, in the form of health/known.sql. p_swept_table is the graph's
-- attached table if the graph is swept, and otherwise NULL.
CREATE OR REPLACE FUNCTION graphprune._unknown_to_citus(p_table oid, p_is_written boolean, p_swept_table oid)
RETURNS TABLE (fault text, hint text)
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_is_managed boolean := graphprune._is_shard(p_table) OR graphprune._ask_extension(
        'citus', 'SELECT true FROM pg_dist_partition WHERE logicalrelid = $1[1]', ARRAY[p_table]) IS NOT NULL;
    -- Citus allows a foreign key only between shards that have a single copy, which is the model 's'.
    v_is_colocated boolean := graphprune._ask_extension('citus', $sql$
        SELECT true
        FROM pg_dist_partition one JOIN pg_dist_partition other USING (colocationid, partmethod, repmodel)
        WHERE one.logicalrelid = $1[1] AND other.logicalrelid = $1[2] AND partmethod = 'h' AND repmodel = 's'
        $sql$, ARRAY[p_table, p_swept_table]) IS NOT NULL;
BEGIN
    IF v_is_managed AND graphprune._tenant_column(p_table) IS NULL THEN
        fault := 'is managed by the extension citus, and is not distributed by a column';
        hint := 'graphprune knows plain local tables, and distributed ones in a swept graph';
    ELSIF v_is_managed AND p_swept_table IS NULL THEN
        fault := 'is distributed by the extension citus, so triggers would miss its rows';
        hint := 'only a swept graph can have distributed tables: attach one with --sweep';
    ELSIF NOT v_is_colocated AND (v_is_managed OR graphprune._tenant_column(p_swept_table) IS NOT NULL) THEN
        -- The foreign key of a local table outlives the distribution of the table that it points at, but its locks
        -- and cascades no longer meet that table's rows.
        fault := format('is not co-located with %s by the extension citus, in shards that have one copy each',
            p_swept_table::regclass);
        hint := 'distribute all of the graph''s tables by the same tenant, with colocate_with';
    ELSIF v_is_managed AND graphprune._ask_extension('citus', 'SELECT groupid FROM pg_dist_local_group', '{}') <> '0'
    THEN
        fault := 'is distributed by the extension citus, and this server is one of its workers';
        hint := 'install graphprune on the coordinator';
    ELSIF v_is_managed AND p_is_written AND EXISTS (SELECT FROM pg_trigger WHERE tgrelid = p_table AND NOT tgisinternal)
    THEN
        fault := 'is distributed by the extension citus and has triggers, which could change a restored row unseen';
        hint := 'drop its triggers';
    ELSE
        RETURN;
    END IF;
    RETURN NEXT;
END
$$;
