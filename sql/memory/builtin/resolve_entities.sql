-- Finding or creating entities by name, and holding them, so that the collector cannot delete one before the writer
-- has used it.

CREATE OR REPLACE FUNCTION graphprune.resolve_entities(graph text, bank text, names text[])
RETURNS TABLE (name text, entity_id uuid)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM graphprune._graph_named(graph);
    PERFORM graphprune._enter(graph);
    RETURN QUERY SELECT unnest(names), unnest(graphprune._resolve(bank, ARRAY(SELECT unnest(names))));
EXCEPTION WHEN undefined_column OR invalid_column_reference THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('%I.entities needs a column canonical_name, and a unique index on it', graph),
        HINT = format('CREATE UNIQUE INDEX CONCURRENTLY ON %I.entities (bank_id, lower(canonical_name));', graph);
END
$$;
CALL graphprune._give_settings('resolve_entities', 'by index');

COMMENT ON FUNCTION graphprune.resolve_entities IS
    'Finds or creates an entity for each name, and holds it until commit. '
    'Case, surrounding space and whether accents are composed make no difference.';

-- Returns the entities' ids, in the order of p_names.
CREATE OR REPLACE FUNCTION graphprune._resolve(p_bank text, p_names text[])
RETURNS uuid[]
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    v_names text[] := ARRAY(SELECT graphprune._trim(name) FROM unnest(p_names) name);
    v_composed text[];
    v_ids uuid[];
    v_held uuid[];
    v_missing record;
    v_id uuid;
    v_place integer;
BEGIN
    IF (octet_length(p_bank) BETWEEN 1 AND 500) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a bank must be 1 to 500 bytes long';
    END IF;
    IF EXISTS (SELECT FROM unnest(v_names) name WHERE (length(name) BETWEEN 1 AND 512) IS NOT TRUE) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'an entity name must be 1 to 512 characters long';
    END IF;

    -- An accented letter can be one character (composed) or a letter and a mark (decomposed). New entities are
    -- stored composed, so that the unique index makes two writers agree. A host may have stored either form, or a mix.
    v_composed := graphprune._normalized(v_names, 'NFC');
    v_ids := ARRAY(
        SELECT coalesce(
            (SELECT id FROM graphprune._entity_named(p_bank, composed) LIMIT 1),
            (SELECT id FROM graphprune._entity_named(p_bank, decomposed) WHERE decomposed <> composed LIMIT 1),
            (SELECT id FROM graphprune._entity_named(p_bank, given) WHERE given NOT IN (composed, decomposed) LIMIT 1))
        FROM unnest(v_names, v_composed, graphprune._normalized(v_names, 'NFD')) spelled (given, composed, decomposed)
    );

    -- Existing entities are held in the order of their ids, which is how hosts lock them too.
    v_held := ARRAY(SELECT id FROM entities WHERE id = ANY (v_ids) ORDER BY id FOR KEY SHARE);

    -- All writers create names in the same order, so they cannot deadlock. Each name is settled before the next, so
    -- even a retry keeps to that order.
    FOR v_missing IN
        SELECT (array_agg(name ORDER BY place))[1] AS name, array_agg(place::integer) AS places
        FROM unnest(v_composed, v_ids) WITH ORDINALITY wanted (name, id, place)
        WHERE id IS NULL OR id NOT IN (SELECT unnest(v_held))
        GROUP BY lower(name)
        ORDER BY lower(name)
    LOOP
        v_id := graphprune._create_or_hold(p_bank, v_missing.name);
        FOREACH v_place IN ARRAY v_missing.places LOOP
            v_ids[v_place] := v_id;
        END LOOP;
    END LOOP;
    RETURN v_ids;
END
$$;

-- Creates an entity, or holds the one that another writer created first. The collector may delete that one before
-- it is held, so this tries again.
CREATE OR REPLACE FUNCTION graphprune._create_or_hold(p_bank text, p_name text)
RETURNS uuid
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    v_id uuid;
BEGIN
    FOR v_try IN 1 .. 100 LOOP
        INSERT INTO entities (id, bank_id, canonical_name)
        VALUES (gen_random_uuid(), p_bank, p_name)
        ON CONFLICT (bank_id, lower(canonical_name)) DO NOTHING
        RETURNING id INTO v_id;
        IF NOT FOUND THEN
            SELECT id INTO v_id
            FROM entities
            WHERE id = (SELECT id FROM graphprune._entity_named(p_bank, p_name))
            FOR KEY SHARE;
        END IF;
        IF FOUND THEN
            RETURN v_id;
        END IF;
    END LOOP;
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('entity %L can be neither created nor found', p_name),
        HINT = 'check entities for a trigger or policy that hides it, and canonical_name for a collation of its own';
END
$$;

-- The entity of this name, ignoring case. The range and the order pin the plan to the unique index, whatever the
-- statistics say.
CREATE OR REPLACE FUNCTION graphprune._entity_named(p_bank text, p_name text)
RETURNS TABLE (id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT id
    FROM entities
    WHERE bank_id = $1 AND lower(canonical_name) BETWEEN lower($2) AND lower($2)
    ORDER BY lower(canonical_name)
$$;

-- Removes surrounding space. The no-break spaces are listed because \s leaves them out, and the others because what
-- it covers depends on the locale.
CREATE OR REPLACE FUNCTION graphprune._trim(p_name text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT regexp_replace(
        p_name,
        E'^[\\s\\u00a0\\u2000-\\u200a\\u202f\\u3000\\ufeff]+|[\\s\\u00a0\\u2000-\\u200a\\u202f\\u3000\\ufeff]+$',
        '', 'g')
$$;

-- The names in the Unicode form 'NFC' (composed) or 'NFD' (decomposed). PostgreSQL can normalize only in a UTF-8
-- database, so in any other they stay as they are. ASCII has only one form.
CREATE OR REPLACE FUNCTION graphprune._normalized(p_names text[], p_form text)
RETURNS text[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF getdatabaseencoding() <> 'UTF8' OR octet_length(p_names::text) = length(p_names::text) THEN
        RETURN p_names;
    END IF;
    RETURN ARRAY(SELECT pg_catalog.normalize(name, p_form) FROM unnest(p_names) name);
END
$$;
