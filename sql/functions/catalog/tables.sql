-- Questions to PostgreSQL's catalog about tables and their columns. None needs a right on the table that it asks
-- about, and none locks it, so they are safe in a writer's transaction and beside a migration.
--
-- Throughout the project, OFFSET 0 keeps a subquery from being merged into a join that the planner could reorder.

-- The table, view or index of that name, or NULL.
CREATE OR REPLACE FUNCTION graphprune._table(p_schema text, p_name name)
RETURNS oid
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    RETURN (
        SELECT oid
        FROM pg_class
        WHERE relname = p_name
          AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = p_schema COLLATE "C")
    );
END
$$;

CREATE OR REPLACE FUNCTION graphprune._names_of(p_table oid)
RETURNS TABLE (schema_name name, table_name name)
LANGUAGE sql STABLE
AS $$
    SELECT (SELECT nspname FROM pg_namespace WHERE oid = relnamespace), relname FROM pg_class WHERE oid = p_table
$$;

-- The catalog's row for a column, or no row if the table has none of that name.
CREATE OR REPLACE FUNCTION graphprune._column(p_table oid, p_column name)
RETURNS SETOF pg_catalog.pg_attribute
LANGUAGE sql STABLE
AS $$
    SELECT * FROM pg_attribute WHERE attrelid = p_table AND attname = p_column AND attnum > 0 OFFSET 0
$$;

CREATE OR REPLACE FUNCTION graphprune._columns_of(p_table oid)
RETURNS SETOF pg_catalog.pg_attribute
LANGUAGE sql STABLE
AS $$
    SELECT * FROM pg_attribute WHERE attrelid = p_table AND attnum > 0 AND NOT attisdropped ORDER BY attnum
$$;

-- The names of the columns with these numbers, with NULL in the place of one that was dropped.
CREATE OR REPLACE FUNCTION graphprune._column_names(p_table oid, p_attnums smallint[])
RETURNS name[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(
        SELECT (SELECT attname FROM pg_attribute WHERE attrelid = p_table AND attnum = n AND NOT attisdropped)
        FROM unnest(p_attnums) n
    );
END
$$;

-- The numbers of the columns with these names, with NULL in the place of one that does not exist.
CREATE OR REPLACE FUNCTION graphprune._column_numbers(p_table oid, p_columns name[])
RETURNS smallint[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN ARRAY(SELECT (SELECT attnum FROM graphprune._column(p_table, c)) FROM unnest(p_columns) c);
END
$$;

-- What columns that were seen earlier are called now, with NULL in the place of one that is gone.
--
-- A column keeps its number through a rename, and its name through a dump, so the number is tried first and then
-- the name. Pass NULL for p_attnums if the table has been made anew, since the numbers may then be other columns'.
CREATE OR REPLACE FUNCTION graphprune._columns_now(p_table oid, p_columns name[], p_attnums smallint[])
RETURNS name[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_by_number name[] := graphprune._column_names(p_table, p_attnums);
BEGIN
    IF v_by_number = p_columns THEN
        RETURN p_columns;
    END IF;
    RETURN ARRAY(
        SELECT coalesce(c.by_number, (
            SELECT a.attname FROM graphprune._column(p_table, c.name) a WHERE (a.attnum = ANY (p_attnums)) IS NOT TRUE
        ))
        FROM unnest(p_columns, v_by_number) c (name, by_number)
    );
END
$$;

-- Column names as they are written in SQL, separated by commas.
CREATE OR REPLACE FUNCTION graphprune._column_list(p_columns name[])
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT string_agg(quote_ident(c), ', ') FROM unnest(p_columns) c
$$;

-- A table and its partitions, at every depth.
CREATE OR REPLACE FUNCTION graphprune._family(p_table oid)
RETURNS SETOF oid
LANGUAGE plpgsql STABLE STRICT
ROWS 1
AS $$
BEGIN
    RETURN NEXT p_table;
    IF EXISTS (SELECT FROM pg_class WHERE oid = p_table AND relkind = 'p') THEN
        RETURN QUERY SELECT graphprune._family(inhrelid) FROM pg_inherits WHERE inhparent = p_table;
    END IF;
END
$$;

-- Whether a table is partitioned, is a partition, or takes part in inheritance. A statement can reach such a table's
-- rows without naming it, and then fires only its row triggers.
CREATE OR REPLACE FUNCTION graphprune._is_in_a_family(p_table oid)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_class WHERE oid = p_table AND relkind = 'p')
        OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = p_table)
        OR EXISTS (SELECT FROM pg_inherits WHERE inhparent = p_table);
END
$$;

-- Identifies a table's data file. A restore, a TRUNCATE and a rewrite each give the table a new one.
CREATE OR REPLACE FUNCTION graphprune._file(p_table oid)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT p_table::text || '/' || pg_catalog.pg_relation_filenode(p_table)::text
$$;

-- Whether the current role may alter a table, and so give it triggers.
CREATE OR REPLACE FUNCTION graphprune._may_alter(p_table oid)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = p_table
$$;

-- Whether a write to the table can fail at commit for another reason than a foreign key.
CREATE OR REPLACE FUNCTION graphprune._has_deferred_triggers(p_table oid)
RETURNS boolean
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    RETURN EXISTS (SELECT FROM pg_constraint WHERE conrelid = p_table AND condeferrable AND contype <> 'f');
END
$$;
