-- Writing a document into the built-in tables.
--
-- chunks is [{"text": ..., "units": [{"text", "entities", "event_date", "embedding", "fact_type"}, ...]}, ...].
-- A chunk is known by its text. One that is stored whole keeps its units, and needs none here.
--
-- Writers take their locks in one order (the document, old units, their links, the bank's embedding
-- length, entities, pairs), and in one order within each, so they cannot deadlock.

CREATE OR REPLACE FUNCTION graphprune.write_document(
    graph text, bank text, document text, chunks jsonb,
    OUT chunks_written integer, OUT chunks_kept integer, OUT chunks_removed integer, OUT units_written integer
)
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET timezone = 'UTC'
AS $$
#variable_conflict use_variable
DECLARE
    g graphprune._attached := graphprune._built_in_graph(graph);
    v_hashes text[];
    v_chunk_ids text[] := '{}'::text[];
    v_units jsonb;
BEGIN
    PERFORM graphprune._refuse_bad_document(bank, document, chunks);
    PERFORM graphprune._enter(graph);
    v_hashes := ARRAY(SELECT graphprune._hash(chunk ->> 'text') FROM jsonb_array_elements(chunks) chunk);
    chunks_removed := 0;

    INSERT INTO documents (id, bank_id) VALUES (document, bank) ON CONFLICT DO NOTHING;
    IF NOT FOUND THEN
        -- The document exists. This locks its row, or makes it again if it was deleted meanwhile.
        INSERT INTO documents (id, bank_id) VALUES (document, bank)
        ON CONFLICT (id, bank_id) DO UPDATE SET id = excluded.id WHERE false;

        v_chunk_ids := graphprune._stored_chunks(bank, document, v_hashes);
        chunks_removed := graphprune._keep_only(bank, document, v_chunk_ids);
    END IF;

    WITH new AS MATERIALIZED (
        SELECT gen_random_uuid()::text AS id, n - 1 AS place, hash, chunk -> 'units' AS units
        FROM ROWS FROM (jsonb_array_elements(write_document.chunks), unnest(v_hashes), unnest(v_chunk_ids))
            WITH ORDINALITY t (chunk, hash, stored, n)
        WHERE stored IS NULL
    ), inserted AS (
        INSERT INTO chunks (chunk_id, document_id, bank_id, chunk_index, content_hash, units_extracted)
        SELECT id, document, bank, place, hash, (SELECT count(*) FROM jsonb_path_query(units, '$[*]')) FROM new
    )
    SELECT count(*), jsonb_object_agg(id, units) INTO chunks_written, v_units FROM new;
    chunks_kept := cardinality(v_hashes) - chunks_written;

    IF v_units @? 'strict $.* ? (@ == null)' THEN
        RAISE serialization_failure USING
            MESSAGE = format('a chunk of document %L came without units, but is not stored', document),
            HINT = 'extract it, and write the document again';
    END IF;
    units_written := graphprune._write_units(g, graph, bank, document, v_units);
END
$$;
CALL graphprune._give_settings('write_document', 'by index');

COMMENT ON FUNCTION graphprune.write_document IS
    'Writes or replaces a document in the built-in tables: its chunks, units, postings, pairs and links.';

-- Raises an error for a document that is malformed or too large, before anything is written.
CREATE OR REPLACE FUNCTION graphprune._refuse_bad_document(p_bank text, p_document text, p_chunks jsonb)
RETURNS void
LANGUAGE plpgsql IMMUTABLE
AS $$
DECLARE
    v_fault text := CASE
        WHEN (octet_length(p_bank) BETWEEN 1 AND 500) IS NOT TRUE THEN 'a bank must be 1 to 500 bytes long'
        WHEN (octet_length(p_document) BETWEEN 1 AND 2000) IS NOT TRUE THEN 'a document id must be 1 to 2000 bytes long'
        WHEN jsonb_typeof(p_chunks) IS DISTINCT FROM 'array' THEN 'chunks must be a JSON array'
        WHEN p_chunks @? '$[*] ? (!exists(@.text ? (@.type() == "string")))' THEN 'every chunk needs a text'
        WHEN p_chunks @? '$[*].units[*] ? (@ != null && !exists(@.text ? (@.type() == "string")))'
            THEN 'every unit needs a text'
        WHEN p_chunks @? '$[*].units[*] ? (@.entities.size() > 1000)' THEN 'a unit may have at most 1000 entities'
        WHEN p_chunks @? '$[*].units[*].fact_type ? (@ != null && !(@.type() == "string" && @ like_regex "^.{1,100}$"))'
            THEN 'fact_type must be 1 to 100 characters long'
    END;
BEGIN
    IF v_fault IS NULL THEN
        SELECT CASE
            WHEN greatest(count(*), jsonb_array_length(p_chunks)) > 100000
                THEN 'a document may have at most 100,000 chunks and 100,000 units; split it'
            WHEN sum(names * (names - 1) / 2) > 5000000
                THEN 'a document''s units may make at most 5,000,000 pairs of entities; split it'
        END
        INTO v_fault
        FROM jsonb_path_query(p_chunks, '$[*].units[*] ? (@ != null)') unit,
            CAST(jsonb_path_query_first(unit, '$.entities.size()') AS integer) names;
    END IF;
    IF v_fault IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = v_fault;
    END IF;
END
$$;

-- Renumbers the chunks that stay, deletes the others, and returns how many those were.
CREATE OR REPLACE FUNCTION graphprune._keep_only(p_bank text, p_document text, p_chunk_ids text[])
RETURNS integer
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
DECLARE
    v_gone text[];
BEGIN
    UPDATE chunks c
    SET chunk_index = kept.n - 1
    FROM unnest(p_chunk_ids) WITH ORDINALITY kept (id, n)
    WHERE c.document_id = p_document AND c.bank_id = p_bank AND c.chunk_id = kept.id AND c.chunk_index <> kept.n - 1;

    v_gone := ARRAY(
        SELECT chunk_id FROM chunks WHERE document_id = p_document AND bank_id = p_bank
        EXCEPT
        SELECT unnest(p_chunk_ids)
    );
    IF v_gone <> '{}' THEN
        PERFORM graphprune._lock_units_and_links(ARRAY(SELECT id FROM memory_units WHERE chunk_id = ANY (v_gone)));
        DELETE FROM chunks WHERE chunk_id = ANY (v_gone);
    END IF;
    RETURN cardinality(v_gone);
END
$$;
