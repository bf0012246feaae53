-- Deleting a document from the built-in tables. The entities and pairs that it leaves unused are collected later.

-- This takes its locks in the same order as write_document, so it deadlocks neither with that nor with itself.
CREATE OR REPLACE FUNCTION graphprune.delete_document(graph text, bank text, document text)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
#variable_conflict use_variable
BEGIN
    PERFORM graphprune._built_in_graph(graph);
    PERFORM graphprune._enter(graph);

    PERFORM FROM documents WHERE id = document AND bank_id = bank FOR UPDATE;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    PERFORM graphprune._lock_units_and_links(
        ARRAY(SELECT id FROM memory_units WHERE document_id = document AND bank_id = bank));
    DELETE FROM documents WHERE id = document AND bank_id = bank;
    RETURN true;
END
$$;
CALL graphprune._give_settings('delete_document', 'by index');

COMMENT ON FUNCTION graphprune.delete_document IS
    'Deletes a document from the built-in tables, with its chunks, units, postings and links. False if there is none.';

-- Locks units that are about to be deleted, and their links, in a fixed order. A link can join two documents, and
-- if it were left to the cascade, two deleters could lock such links in opposite orders and deadlock.
CREATE OR REPLACE FUNCTION graphprune._lock_units_and_links(p_units uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
#variable_conflict use_variable
BEGIN
    PERFORM FROM memory_units WHERE id = ANY (p_units) ORDER BY id FOR UPDATE;

    -- OFFSET 0 hides the sort from the look-ups, or the planner would get its order by walking the whole primary key.
    PERFORM FROM (
        SELECT place
        FROM (
            SELECT ctid AS place, from_unit_id, link_type, to_unit_id
            FROM memory_links
            WHERE from_unit_id = ANY (p_units)
            UNION ALL
            SELECT ctid, from_unit_id, link_type, to_unit_id FROM memory_links WHERE to_unit_id = ANY (p_units)
            OFFSET 0
        ) found
        ORDER BY from_unit_id, link_type, to_unit_id
    ) link, LATERAL (SELECT FROM memory_links WHERE ctid = link.place FOR UPDATE) locked;
END
$$;
