-- Describing a graph: bringing a stored one up to date from the catalog. Nothing is stored here, nothing is locked,
-- and nothing is judged. Whether what was found is fit to collect is for health/ to say.

CREATE OR REPLACE FUNCTION graphprune._describe(p_stored graphprune._attached)
RETURNS graphprune._attached
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET quote_all_identifiers = off
AS $$
DECLARE
    g graphprune._attached := graphprune._follow_graph(p_stored);
BEGIN
    IF g.table_oid IS NULL THEN
        RETURN g;
    END IF;
    g.refs := graphprune._with_foreign_keys(g);
    g := graphprune._hook_describe(g);
    g.refs := ARRAY(
        SELECT graphprune._with_join(g, r)
        FROM unnest(g.refs) r
        ORDER BY r.schema_name, r.table_name, r.columns, r.path, r.targets, r.condition_value
    );
    g.handles := graphprune._handles(g, p_only_watched => false);
    RETURN g;
END
$$;
CALL graphprune._give_settings('_describe', 'by index');

-- A reference of these columns that the graph has not seen before. It has the role, the targets, the path and the
-- condition of r, and is by default a use of the key. p_variant tells it from others of the same columns.
CREATE OR REPLACE FUNCTION graphprune._make_reference(
    g graphprune._attached, p_table oid, p_columns name[], p_form text, p_variant text DEFAULT NULL,
    r graphprune._ref DEFAULT NULL
)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    r.role := coalesce(r.role, 'use');
    r.targets := coalesce(r.targets, (g.key).columns);
    r.form := p_form;
    r.state := 'present';
    r.watched := g.sweep IS NOT NULL;
    r.enforced := false;
    r.host_table := p_table;
    r.columns := p_columns;
    r.attnums := graphprune._column_numbers(p_table, p_columns);
    r.condition_attnum := NULL;
    SELECT * INTO r.schema_name, r.table_name FROM graphprune._names_of(p_table);
    r.declared_schema := nullif(r.schema_name, g.schema_name);
    r.declared_table := r.table_name;
    r.declared_column := graphprune._main_column(r);

    -- The mark must differ from table to table, because ATTACH PARTITION fails on two triggers of one name. It must
    -- also differ from that of a reference whose table had these names before a rename.
    r.mark := ROW(g.id, r.schema_name, r.table_name, r.columns, p_variant)::text;
    LOOP
        r.mark := left(md5(r.mark), 10);
        EXIT WHEN r.mark NOT IN (SELECT mark FROM unnest(g.refs));
    END LOOP;
    RETURN r;
END
$$;

-- The graph's references, with one for every foreign key into the attached table. A key that was known keeps its role,
-- and a new one is a use. Each nested reference is joined to the owned table that its foreign key points at. One that
-- points at no such table stays 'keyless'.
CREATE OR REPLACE FUNCTION graphprune._with_foreign_keys(g graphprune._attached)
RETURNS graphprune._ref[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    -- Any other role is an extra's, which gives it anew each time.
    v_known graphprune._ref[] := ARRAY(
        SELECT known FROM unnest(g.refs) known WHERE known.role IN ('use', 'owned', 'nested', 'source', 'ignored'));
    v_found graphprune._ref[] := '{}'::graphprune._ref[];
    v_parents oid[];
    v_depth integer := 1;
    k pg_constraint;
    r graphprune._ref;
BEGIN
    -- Of two keys on the same columns, the stricter counts.
    FOR k IN
        SELECT DISTINCT ON (conrelid, conkey, confkey) *
        FROM graphprune._keys_into(g.table_oid)
        ORDER BY conrelid, conkey, confkey, graphprune._is_enforced(oid) DESC, condeferrable, condeferred, conname
    LOOP
        SELECT * INTO r
        FROM unnest(v_known) known
        WHERE known.host_table = k.conrelid
          AND (known.attnums = k.conkey OR known.key_name = k.conname)
          AND known.role IN ('use', 'owned', 'ignored')
          AND known.condition_column IS NULL AND graphprune._expressions_of(known) IS NULL
        ORDER BY known.key_name = k.conname DESC NULLS LAST;
        v_known := array_remove(v_known, r);
        IF NOT FOUND OR r.role = 'ignored' THEN
            r := graphprune._make_reference(
                g, k.conrelid, graphprune._column_names(k.conrelid, k.conkey), 'foreign key');
        END IF;
        v_found := v_found || graphprune._with_constraint(r, k);
    END LOOP;

    FOREACH r IN ARRAY v_known LOOP
        r.enforced := false;
        -- A table that has become a partition has handed its key to its parent, which now covers its rows.
        IF r.state = 'keyless' AND EXISTS (
            SELECT FROM pg_constraint
            WHERE (conrelid, conkey, confrelid) = (r.host_table, r.attnums, g.table_oid) AND conparentid <> 0
        ) THEN
            r.state := 'gone';
        END IF;
        v_found := v_found || r;
    END LOOP;

    FOR i IN 1 .. cardinality(v_found) LOOP
        v_found[i].depth := CASE WHEN v_found[i].role = 'owned' THEN 1 END;
    END LOOP;
    LOOP
        v_parents := ARRAY(SELECT host_table FROM unnest(v_found) WHERE depth = v_depth AND state = 'present');
        EXIT WHEN v_parents = '{}';
        v_depth := v_depth + 1;
        FOR i IN 1 .. cardinality(v_found) LOOP
            r := v_found[i];
            SELECT * INTO k
            FROM pg_constraint
            WHERE (r.role, r.state, conrelid, conkey) = ('nested', 'keyless', r.host_table, r.attnums)
              AND confrelid = ANY (v_parents) AND confrelid <> conrelid;
            IF FOUND THEN
                r.parent_table := k.confrelid;
                r.depth := v_depth;
                v_found[i] := graphprune._with_constraint(r, k);
            END IF;
        END LOOP;
    END LOOP;
    RETURN v_found;
END
$$;

-- A reference with all that its foreign key says.
CREATE OR REPLACE FUNCTION graphprune._with_constraint(r graphprune._ref, k pg_catalog.pg_constraint)
RETURNS graphprune._ref
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    r.form := 'foreign key';
    r.state := 'present';
    r.key_name := k.conname;
    r.attnums := k.conkey;
    r.columns := graphprune._column_names(k.conrelid, k.conkey);
    r.target_attnums := k.confkey;
    r.targets := graphprune._column_names(k.confrelid, k.confkey);
    r.enforced := graphprune._is_enforced(k.oid);
    r.is_deferrable := r.enforced AND k.condeferrable;
    r.is_deferred := r.enforced AND k.condeferred;
    RETURN r;
END
$$;
