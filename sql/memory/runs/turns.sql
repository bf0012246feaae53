-- Choosing a worker's next bank. A worker goes round the banks that have due work, and finding the next costs the same
-- however many there are.

-- The banks come in order of name, and wrap round. Those with ready rows are found at one index probe each. Rows in
-- other states may not be due, so only the oldest 100 are read.
CREATE OR REPLACE FUNCTION graphprune._hook_next_banks(g graphprune._attached, p_after text, p_count integer)
RETURNS text[]
LANGUAGE plpgsql
AS $$
DECLARE
    s graphprune._scope;
BEGIN
    IF g.has_pairs THEN
        s := graphprune._scope_of(g, NULL, 1);
    END IF;
    IF s.is_reloading IS NOT FALSE THEN
        RETURN '{}'::text[];
    END IF;
    RETURN ARRAY(
        SELECT bank COLLATE "default"
        FROM (
            SELECT ready.bank
            FROM unnest(s.due) lane,
                (VALUES (p_after), (NULL)) start (after),
                LATERAL (SELECT * FROM graphprune._ready_banks(g.id, lane.kind, start.after) LIMIT p_count) ready
            WHERE lane.state = 'ready'
            UNION
            SELECT oldest.bank
            FROM unnest(s.due) lane,
                LATERAL (SELECT * FROM graphprune._due_rows(s, lane.kind, lane.state) LIMIT 100) oldest
            WHERE lane.state IN ('grace', 'retry')
        ) due
        ORDER BY (bank <= p_after COLLATE "C") IS TRUE, bank COLLATE "C"
        LIMIT p_count
    );
END
$$;

-- The banks after p_after that have ready rows of one kind, by skipping through the index.
CREATE OR REPLACE FUNCTION graphprune._ready_banks(p_graph_id uuid, p_kind text, p_after text)
RETURNS TABLE (bank text)
LANGUAGE sql STABLE
AS $$
    -- No text lies between a bank and that bank followed by the lowest character.
    WITH RECURSIVE step (bank, next_from) AS (
        SELECT NULL COLLATE "C", coalesce(p_after || chr(1), '') COLLATE "C"
        UNION ALL
        SELECT next.bank, next.bank || chr(1)
        FROM step, LATERAL (
            SELECT q.bank
            FROM graphprune._queued q
            WHERE (q.graph_id, q.kind, q.state) = (p_graph_id, p_kind COLLATE "C", 'ready') AND q.bank >= step.next_from
            ORDER BY q.bank
            LIMIT 1
        ) next
    )
    SELECT bank FROM step WHERE bank IS NOT NULL
$$;

-- `run --bank` asks this, which gives up at once on a table that is locked.
CREATE OR REPLACE FUNCTION graphprune._hook_has_bank(p_graph text, p_bank text)
RETURNS boolean
LANGUAGE plpgsql
SET search_path = pg_catalog, pg_temp
SET lock_timeout = '100 ms'
AS $$
#variable_conflict use_variable
DECLARE
    g graphprune._attached := graphprune._locate(graphprune._graph_named(p_graph));
BEGIN
    IF NOT g.has_pairs THEN
        RETURN false;
    END IF;
    PERFORM graphprune._enter(g.schema_name);
    IF EXISTS (SELECT FROM graphprune._queued q WHERE q.graph_id = g.id AND q.bank = p_bank)
        OR EXISTS (SELECT FROM entities e WHERE e.bank_id = p_bank)
    THEN
        RETURN true;
    ELSIF graphprune._table(g.schema_name, 'memory_links') IS NULL THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM memory_units u WHERE u.bank_id = p_bank);
END
$$;
