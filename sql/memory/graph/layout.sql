-- The layout of an agent's memory: Hindsight's tables, which the built-in ones share. A unit is one remembered fact,
-- and a bank is one tenant's share of the tables. Four of the foreign keys into `entities` have roles of their own:
--
--   posting      unit_entities: a use that also says which unit names the entity
--   pair         entity_cooccurrences: two entities that a unit names together. It goes with either, and is not saved
--   link         memory_links: an edge between two units. It goes with the entity that it names, and is not saved
--   loose link   the same, where the host's key lets the link outlive that entity

-- The layout's tables besides `entities`. The units matter only where there are links between them.
CREATE OR REPLACE FUNCTION graphprune._hook_tables(g graphprune._attached)
RETURNS oid[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF NOT g.has_pairs THEN
        RETURN '{}'::oid[];
    END IF;
    RETURN ARRAY(
        SELECT oid
        FROM pg_class c
        WHERE relname = ANY ('{unit_entities, entity_cooccurrences, memory_units, memory_links,
                invalidated_memory_units, entity_maintenance_queue, graph_maintenance_queue}'::name[])
          AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = g.schema_name)
          AND (relname <> 'memory_units'
            OR EXISTS (SELECT FROM pg_class WHERE (relname, relnamespace) = ('memory_links', c.relnamespace)))
    );
END
$$;

-- The schemas that have the three tables that the layout cannot do without.
CREATE OR REPLACE FUNCTION graphprune._schemas_with_tables()
RETURNS SETOF text
LANGUAGE sql STABLE
SET search_path = pg_catalog, pg_temp
AS $$
    SELECT n.nspname::text
    FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relname IN ('entities', 'unit_entities', 'entity_cooccurrences')
      AND c.relkind IN ('r', 'p')
      AND c.relpersistence <> 't'
    GROUP BY n.nspname
    HAVING count(*) = 3
    ORDER BY n.nspname
$$;

-- Gives the layout's foreign keys their roles, and adds Hindsight's archive of invalidated units as a use.
CREATE OR REPLACE FUNCTION graphprune._hook_describe(g graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_archive oid;
    v_role text;
    r graphprune._ref;
BEGIN
    IF NOT g.has_pairs THEN
        RETURN g;
    END IF;
    FOR i IN 1 .. cardinality(g.refs) LOOP
        r := g.refs[i];
        v_role := CASE r.table_name || ' ' || r.columns::text
            WHEN 'unit_entities {entity_id}' THEN 'posting'
            WHEN 'entity_cooccurrences {entity_id_1}' THEN 'pair'
            WHEN 'entity_cooccurrences {entity_id_2}' THEN 'pair'
            WHEN 'memory_links {entity_id}' THEN (
                -- 'n' and 'd' are ON DELETE SET NULL and SET DEFAULT.
                SELECT CASE WHEN confdeltype IN ('n', 'd') THEN 'loose link' ELSE 'link' END
                FROM pg_constraint
                WHERE conrelid = r.host_table AND conname = r.key_name
            )
        END;
        IF v_role IS NOT NULL AND r.schema_name = g.schema_name THEN
            r.role := v_role;
            r.watched := v_role IN ('posting', 'pair');
            -- These marks are the same in every graph, so that the triggers on pairs can have them written in.
            r.mark := CASE WHEN r.watched THEN r.columns[1] ELSE v_role END;
            g.refs[i] := r;
        END IF;
    END LOOP;

    v_archive := graphprune._table(g.schema_name, 'invalidated_memory_units');
    g.refs := g.refs || ARRAY(
        SELECT graphprune._make_reference(g, v_archive, ARRAY[a.attname], 'array')
        FROM graphprune._column(v_archive, 'entity_ids') a
        WHERE v_archive NOT IN (SELECT host_table FROM unnest(g.refs) WHERE form = 'array' AND state = 'present')
    );

    -- If a CHECK puts the smaller id first, each pair need be looked for in one order only. The constraint's stored
    -- tree is matched, because printing it would lock its table.
    g.pairs_are_ordered := EXISTS (
        SELECT FROM pg_constraint
        WHERE conrelid = (SELECT graphprune._table(g.schema_name, 'entity_cooccurrences'))
          AND contype = 'c'
          AND convalidated
          AND graphprune._column_names(conrelid, conkey) = '{entity_id_1, entity_id_2}'
          AND conbin::text ~ format(
            E'^\\{OPEXPR :opno %s [^{]*\\{VAR [^{]*\\{VAR [^{]*$', '<(uuid, uuid)'::regoperator::oid)
    );
    RETURN g;
END
$$;

-- Makes unqualified table names mean those of this schema. The caller needs a SET search_path clause of its own,
-- which undoes this when it returns.
CREATE OR REPLACE FUNCTION graphprune._enter(p_schema text)
RETURNS text
LANGUAGE sql
AS $$
    SELECT set_config('search_path', 'pg_catalog, ' || quote_ident(p_schema) || ', pg_temp', true)
$$;
