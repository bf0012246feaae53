-- The built-in tables of an agent-memory graph, for users who have none of their own.
--
-- A document is split into chunks, and each chunk yields units, which are single facts. A posting (unit_entities)
-- says that a unit names an entity, a pair (entity_cooccurrences) that two entities were named together, and a link
-- (memory_links) that two units are close in time or meaning. A bank is one tenant's share of all these.

CREATE OR REPLACE FUNCTION graphprune.create_graph(graph text, dimensions integer DEFAULT NULL)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
    v_pgvector text := (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector');
    v_taken text;
BEGIN
    IF dimensions NOT BETWEEN 1 AND 2000 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('dimensions must be 1 to 2000, the most that pgvector can index in a vector, not %s',
                dimensions),
            HINT = 'ask the model for shorter embeddings, or leave dimensions out to store them with no index';
    END IF;
    IF graphprune._is_built_in(graph) THEN
        RETURN graphprune._repair(graph);
    END IF;

    IF (octet_length(graph) BETWEEN 1 AND 63 AND graph <> 'graphprune') IS NOT TRUE THEN
        RAISE invalid_schema_name USING
            MESSAGE = format('%s cannot name a graph', quote_nullable(graph)),
            HINT = 'choose a name of 1 to 63 bytes other than graphprune';
    END IF;
    IF dimensions IS NOT NULL AND v_pgvector IS NULL THEN
        RAISE undefined_object USING
            MESSAGE = 'dimensions needs the pgvector extension',
            HINT = 'CREATE EXTENSION vector; or leave dimensions out';
    END IF;

    SELECT name INTO v_taken
    FROM unnest(
        '{documents, chunks, memory_units, entities, unit_entities, entity_cooccurrences, memory_links}'::text[]
    ) name
    WHERE graphprune._table(graph, name) IS NOT NULL;
    IF FOUND THEN
        RAISE duplicate_table USING
            MESSAGE = format('%I.%I already exists, and is not a built-in table', graph, v_taken),
            HINT = 'attach the existing tables (install without --create), or choose another schema';
    END IF;

    -- IF NOT EXISTS would ask for the right to create schemas even when this one is there.
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = graph) THEN
        EXECUTE format('CREATE SCHEMA %I', graph);
    END IF;

    EXECUTE format($ddl$
        CREATE TABLE %1$I.documents (
            id text NOT NULL,
            bank_id text NOT NULL,
            CONSTRAINT graphprune_documents_pkey PRIMARY KEY (id, bank_id)
        );

        CREATE TABLE %1$I.chunks (
            chunk_id text PRIMARY KEY DEFAULT gen_random_uuid(),
            document_id text NOT NULL,
            bank_id text NOT NULL,
            chunk_index integer NOT NULL DEFAULT 0,
            content_hash text,
            units_extracted integer NOT NULL DEFAULT 0,
            FOREIGN KEY (document_id, bank_id) REFERENCES %1$I.documents ON DELETE CASCADE
        );
        CREATE INDEX ON %1$I.chunks (document_id, bank_id);

        CREATE TABLE %1$I.memory_units (
            id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
            bank_id text NOT NULL,
            document_id text,
            chunk_id text REFERENCES %1$I.chunks ON DELETE CASCADE,
            text text NOT NULL,
            fact_type text NOT NULL DEFAULT 'world',
            event_date timestamptz,
            embedding %2$s,
            FOREIGN KEY (document_id, bank_id) REFERENCES %1$I.documents ON DELETE CASCADE
        );
        CREATE INDEX ON %1$I.memory_units (document_id, bank_id);
        CREATE INDEX ON %1$I.memory_units (chunk_id);
        CREATE INDEX ON %1$I.memory_units (bank_id, fact_type, event_date) WHERE event_date IS NOT NULL;
        CREATE INDEX ON %1$I.memory_units (bank_id) WHERE embedding IS NOT NULL;

        CREATE TABLE %1$I.entities (
            id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
            bank_id text NOT NULL,
            canonical_name text NOT NULL
        );
        CREATE UNIQUE INDEX ON %1$I.entities (bank_id, lower(canonical_name));

        CREATE TABLE %1$I.unit_entities (
            unit_id uuid REFERENCES %1$I.memory_units ON DELETE CASCADE,
            entity_id uuid REFERENCES %1$I.entities ON DELETE CASCADE,
            PRIMARY KEY (unit_id, entity_id)
        );
        CREATE INDEX ON %1$I.unit_entities (entity_id, unit_id);

        CREATE TABLE %1$I.entity_cooccurrences (
            entity_id_1 uuid REFERENCES %1$I.entities ON DELETE CASCADE,
            entity_id_2 uuid REFERENCES %1$I.entities ON DELETE CASCADE,
            PRIMARY KEY (entity_id_1, entity_id_2),
            CONSTRAINT smaller_id_is_first CHECK (entity_id_1 < entity_id_2)
        );
        CREATE INDEX ON %1$I.entity_cooccurrences (entity_id_2);

        CREATE TABLE %1$I.memory_links (
            from_unit_id uuid REFERENCES %1$I.memory_units ON DELETE CASCADE,
            to_unit_id uuid REFERENCES %1$I.memory_units ON DELETE CASCADE,
            link_type text,
            weight double precision NOT NULL DEFAULT 1 CONSTRAINT weight_is_0_to_1 CHECK (weight BETWEEN 0 AND 1),
            bank_id text NOT NULL,
            PRIMARY KEY (from_unit_id, link_type, to_unit_id)
        );
        CREATE INDEX ON %1$I.memory_links (to_unit_id);
        $ddl$,
        graph,
        coalesce(v_pgvector || '.vector' || coalesce('(' || dimensions || ')', ''), 'real[]'));

    IF dimensions IS NOT NULL THEN
        EXECUTE format('CREATE INDEX ON %I.memory_units USING hnsw (embedding %s.vector_cosine_ops)',
            graph, v_pgvector);
    END IF;
    RETURN graphprune._repair(graph);
END
$$;

COMMENT ON FUNCTION graphprune.create_graph IS
    'Makes the built-in tables in a schema, unless it has them, and attaches it. '
    'With dimensions, embeddings get an HNSW index.';

-- What `install --create` calls. It makes the built-in tables in a schema, unless it has them.
-- Returns whether it did.
CREATE OR REPLACE FUNCTION graphprune._create_if_missing(
    p_graph text, p_dimensions integer, p_allow_publication boolean
)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
AS $$
BEGIN
    IF graphprune._is_built_in(p_graph) THEN
        RETURN false;
    END IF;
    PERFORM graphprune._refuse_publication() WHERE NOT p_allow_publication;
    PERFORM graphprune.create_graph(p_graph, p_dimensions);
    RETURN true;
END
$$;
