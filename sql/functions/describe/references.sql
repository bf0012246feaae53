-- The roles of a graph's references, and the groups of them that the rest of the code asks for.
--
--   role      a row of the other table                                   a write of that row
--   use       keeps the entity that it names                             holds the entity, and rescues it
--   owned     is deleted and saved with the entity that it names         holds the entity, and rescues it
--   nested    is deleted and saved with the owned row that it names      does nothing
--   source    keeps the entities that name it                            does nothing
--   ignored   means nothing                                              does nothing
--
-- An extra may give other roles (see hooks.sql). One of them can be a use whose losses it captures itself. The rows of
-- any other keep nothing, and the extra deletes them.

-- That role for uses or, if the graph has none, 'use'.
CREATE OR REPLACE FUNCTION graphprune._use_role(g graphprune._attached)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT coalesce((graphprune._hook_preset(g)).use_role, 'use')
$$;

-- Whether all the columns that a reference needs exist.
CREATE OR REPLACE FUNCTION graphprune._is_readable(r graphprune._ref)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT r.state IN ('present', 'keyless')
$$;

-- Whether no index can find the rows that name an entity, so that the whole table must be read for them.
CREATE OR REPLACE FUNCTION graphprune._is_scanned(r graphprune._ref)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT r.role <> 'source' AND r.form IN ('text', 'array', 'json', 'expression')
$$;

-- The references whose rows name an entity and keep it.
CREATE OR REPLACE FUNCTION graphprune._uses(g graphprune._attached)
RETURNS SETOF graphprune._ref
LANGUAGE sql IMMUTABLE
AS $$
    SELECT * FROM unnest(g.refs) r WHERE r.role IN ('use', graphprune._use_role(g)) AND graphprune._is_readable(r)
$$;

-- The references whose rows keep an entity: its uses and its sources.
CREATE OR REPLACE FUNCTION graphprune._keeping(g graphprune._attached)
RETURNS SETOF graphprune._ref
LANGUAGE sql IMMUTABLE
AS $$
    SELECT * FROM unnest(g.refs) r
    WHERE r.role IN ('use', graphprune._use_role(g), 'source') AND graphprune._is_readable(r)
$$;

-- The references whose writers hold the entity that they name, and rescue it.
CREATE OR REPLACE FUNCTION graphprune._holders(g graphprune._attached)
RETURNS SETOF graphprune._ref
LANGUAGE sql IMMUTABLE
AS $$
    SELECT * FROM unnest(g.refs) r
    WHERE r.role IN ('use', graphprune._use_role(g), 'owned') AND graphprune._is_readable(r)
$$;

-- The references whose rows go with their entity.
CREATE OR REPLACE FUNCTION graphprune._owned(g graphprune._attached)
RETURNS SETOF graphprune._ref
LANGUAGE sql IMMUTABLE
AS $$
    SELECT * FROM unnest(g.refs) r WHERE r.role IN ('owned', 'nested') AND r.state = 'present'
$$;

-- Every table that a graph relies on, without their partitions.
CREATE OR REPLACE FUNCTION graphprune._tables_of(g graphprune._attached)
RETURNS oid[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(
        SELECT t
        FROM (
            SELECT g.table_oid
            UNION
            SELECT r.host_table FROM unnest(g.refs) r WHERE r.role <> 'ignored'
            UNION
            SELECT unnest(graphprune._hook_tables(g))
        ) tables (t)
        WHERE t IS NOT NULL
    );
END
$$;

-- Whether graphprune deletes and inserts the rows of one of those tables.
CREATE OR REPLACE FUNCTION graphprune._writes(g graphprune._attached, p_table oid)
RETURNS boolean
LANGUAGE sql IMMUTABLE
AS $$
    SELECT p_table = g.table_oid OR EXISTS (
        SELECT FROM unnest(g.refs) r
        WHERE r.host_table = p_table AND r.role NOT IN ('use', graphprune._use_role(g), 'source', 'ignored')
    )
$$;

-- A reference's column, as an operator would write it.
CREATE OR REPLACE FUNCTION graphprune._spell(r graphprune._ref)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT format('%I.%I.%I', r.schema_name, r.table_name, graphprune._main_column(r))
$$;
