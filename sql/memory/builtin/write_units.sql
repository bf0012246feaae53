-- Writing new units, with their postings, pairs and links.

-- Returns how many units it wrote. p_units is an object that maps each new chunk's id to its units.
CREATE OR REPLACE FUNCTION graphprune._write_units(
    g graphprune._attached, p_schema text, p_bank text, p_document text, p_units jsonb
)
RETURNS integer
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    v_count integer;
    v_linkable uuid[];
    v_mentioners uuid[];
    v_names text[];
    v_entities uuid[];
BEGIN
    PERFORM graphprune._refuse_second_length(p_schema, p_bank, p_units);

    WITH new AS MATERIALIZED (
        SELECT gen_random_uuid() AS id, chunk.key AS chunk_id, unit.*
        FROM jsonb_each(p_units) chunk,
            jsonb_to_recordset(chunk.value)
                unit (text text, entities text[], event_date timestamptz, embedding real[], fact_type text)
    ), inserted AS (
        INSERT INTO memory_units (id, bank_id, document_id, chunk_id, text, event_date, embedding, fact_type)
        SELECT id, p_bank, p_document, chunk_id, text, event_date, embedding, coalesce(fact_type, 'world') FROM new
    )
    SELECT
        (SELECT count(*) FROM new),
        (SELECT array_agg(id) FROM new WHERE event_date IS NOT NULL OR embedding IS NOT NULL),
        array_agg(id),
        array_agg(name)
    INTO v_count, v_linkable, v_mentioners, v_names
    FROM new, unnest(entities) name;

    IF v_names IS NOT NULL THEN
        v_entities := graphprune._resolve(p_bank, v_names);

        INSERT INTO unit_entities (unit_id, entity_id) SELECT DISTINCT * FROM unnest(v_mentioners, v_entities);

        -- DO NOTHING does not lock a pair that exists. That is safe: this transaction holds both its entities, and
        -- the collector must lock one of them to delete the pair.
        INSERT INTO entity_cooccurrences (entity_id_1, entity_id_2)
        SELECT DISTINCT a, b
        FROM (
            SELECT array_agg(entity) AS ids
            FROM unnest(v_mentioners, v_entities) t (unit, entity)
            GROUP BY unit
        ) unit,
            unnest(ids) a, unnest(ids) b
        WHERE a < b
        ORDER BY a, b
        ON CONFLICT DO NOTHING;
    END IF;

    IF v_linkable IS NOT NULL THEN
        PERFORM graphprune._queue_thinned(g.id, p_bank, short) FROM graphprune._add_links(g, p_schema, v_linkable);
    END IF;
    RETURN v_count;
END
$$;

-- pgvector cannot compare vectors of two lengths, so one stray length would fail all later linking in its bank.
CREATE OR REPLACE FUNCTION graphprune._refuse_second_length(p_schema text, p_bank text, p_units jsonb)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_lengths integer[] := ARRAY(
        SELECT DISTINCT cardinality(embedding)
        FROM jsonb_each(p_units) chunk, jsonb_to_recordset(chunk.value) unit (embedding real[])
        WHERE embedding IS NOT NULL
    );
    v_lock bigint := hashtextextended(format('graphprune embeddings %I %L', p_schema, p_bank), 0);
    v_stored integer;
BEGIN
    IF v_lengths = '{}' THEN
        RETURN;
    END IF;

    -- Writers cannot see each other's units, so the one that sets a bank's length must be alone, and look again.
    v_stored := graphprune._embedding_length(p_bank);
    IF v_stored IS NULL THEN
        PERFORM pg_advisory_xact_lock(v_lock);
    ELSE
        PERFORM pg_advisory_xact_lock_shared(v_lock);
    END IF;
    v_stored := coalesce(graphprune._embedding_length(p_bank), v_stored, v_lengths[1]);

    IF v_stored <> ANY (v_lengths) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('the embeddings of a bank must have one length, not both %s and %s',
                v_stored, (array_remove(v_lengths, v_stored))[1]),
            HINT = 'embed with one model, or write to another bank';
    END IF;
END
$$;

-- The length of the embeddings that a bank has, or NULL if it has none.
CREATE OR REPLACE FUNCTION graphprune._embedding_length(p_bank text)
RETURNS integer
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
BEGIN
    RETURN (
        SELECT cardinality(embedding::real[]) FROM memory_units WHERE bank_id = p_bank AND embedding IS NOT NULL LIMIT 1
    );
END
$$;
