-- Finding which chunks of a document are stored already, so that a writer need not extract their units again.

CREATE OR REPLACE FUNCTION graphprune.missing_chunks(graph text, bank text, document text, texts text[])
RETURNS integer[]
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    PERFORM graphprune._built_in_graph(graph);
    PERFORM graphprune._enter(graph);
    RETURN array_positions(
        graphprune._stored_chunks(bank, document, ARRAY(SELECT graphprune._hash(t) FROM unnest(texts) t)), NULL);
END
$$;
CALL graphprune._give_settings('missing_chunks', 'by index');

COMMENT ON FUNCTION graphprune.missing_chunks IS
    'The places, from 1, of the chunk texts that write_document needs units for.';

-- What a chunk is known by: the SHA-256 of its text.
CREATE OR REPLACE FUNCTION graphprune._hash(p_text text)
RETURNS text
LANGUAGE sql STABLE
AS $$
    SELECT encode(sha256(convert_to(p_text, 'UTF8')), 'hex')
$$;

-- The id of the stored chunk for each hash, or NULL where there is none. A text that is repeated matches its stored
-- copies one for one. A chunk that has lost a unit since it was written counts as not stored.
CREATE OR REPLACE FUNCTION graphprune._stored_chunks(p_bank text, p_document text, p_hashes text[])
RETURNS text[]
LANGUAGE plpgsql STABLE
AS $$
#variable_conflict use_variable
DECLARE
    v_stored jsonb;
BEGIN
    SELECT jsonb_object_agg(content_hash, ids) INTO v_stored
    FROM (
        SELECT content_hash, array_agg(chunk_id ORDER BY chunk_index) AS ids
        FROM chunks c
        WHERE document_id = p_document AND bank_id = p_bank AND content_hash IS NOT NULL
          AND units_extracted <= (SELECT count(*) FROM memory_units WHERE chunk_id = c.chunk_id)
        GROUP BY content_hash
    ) copies;

    RETURN ARRAY(
        SELECT v_stored -> hash ->> (row_number() OVER (PARTITION BY hash ORDER BY place)::integer - 1)
        FROM unnest(p_hashes) WITH ORDINALITY t (hash, place)
        ORDER BY place
    );
END
$$;
