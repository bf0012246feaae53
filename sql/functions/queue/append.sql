-- Putting work into the queue.
--
-- The queue is the table _queued, which has one child table for each kind of work:
--
--   kind       table               a row says that
--   changes    _changed_entities   these entities are new, or lost a use
--   sources    _lost_sources       these rows of a source were deleted
--   entity     _unused_entities    this entity was seen with no use
--   rescan     _rescans            a whole table is to be read again, from this key on
--   gap        _gaps               uses went that no trigger could name
--
-- Writers append the first two kinds, as packs of many keys. A row for each key would make a bulk delete cost four
-- times as much. No key is unique, so they never wait for each other. A collector screens the packs into rows of the
-- kind entity, which can be searched by key (see orphans/screen.sql).
--
-- A row is only a hint: whatever it names is checked again before anything is deleted. A row's reason is explained in
-- reasons.sql, and its state in due.sql.

-- How many keys a pack holds. 100 keep the row within one page.
CREATE OR REPLACE FUNCTION graphprune._pack_size()
RETURNS integer
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 100
$$;

-- Queues entities that are new or lost a use. p_keys are their keys or, with p_targets, their values in those
-- columns.
CREATE OR REPLACE FUNCTION graphprune._queue_changes(
    p_graph_id uuid, p_reason text, p_keys text[], p_targets name[] DEFAULT NULL
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    -- Most writes name a few keys, and this plain insert costs them half of what the next does.
    IF cardinality(p_keys) BETWEEN 1 AND graphprune._pack_size() THEN
        INSERT INTO graphprune._changed_entities (graph_id, state, reason, size, targets, keys)
        VALUES (p_graph_id, graphprune._first_state(p_reason, NULL), p_reason, cardinality(p_keys), p_targets, p_keys);
        RETURN;
    END IF;
    -- The keys are grouped and not sliced, because each slice of a text array is found by reading from its start.
    INSERT INTO graphprune._changed_entities (graph_id, state, reason, size, targets, keys)
    SELECT p_graph_id, graphprune._first_state(p_reason, NULL), p_reason, count(*), p_targets, array_agg(key)
    FROM unnest(p_keys) WITH ORDINALITY k (key, place)
    GROUP BY (place - 1) / graphprune._pack_size();
END
$$;

-- Notes that uses may have gone unseen, which leads to a rescan. One row for each cause is enough. p_file is the data
-- file of the table that this is about, if health/ needs to know it.
CREATE OR REPLACE FUNCTION graphprune._note_gap(
    p_graph_id uuid, p_cause text, p_file text DEFAULT NULL, p_reason text DEFAULT 'recheck'
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO graphprune._gaps (graph_id, state, reason, cause, file)
    SELECT p_graph_id, 'young', p_reason, p_cause, p_file
    -- Serializable writers do not ask: two that read what the other writes would fail at commit.
    WHERE CASE WHEN current_setting('transaction_isolation') = 'serializable' THEN true ELSE NOT EXISTS (
        SELECT FROM graphprune._gaps
        WHERE graph_id = p_graph_id AND cause = p_cause AND file IS NOT DISTINCT FROM p_file) END;
END
$$;

-- Starts a rescan. It queues only a cursor, which batches move on, so this is instant for any table. An earlier rescan
-- that graphprune started itself is dropped, since the new one covers it. A swept graph has only one, its sweep (see
-- orphans/sweep.sql).
CREATE OR REPLACE FUNCTION graphprune._start_rescan(
    g graphprune._attached, p_reason text, p_since timestamptz DEFAULT clock_timestamp()
)
RETURNS void
LANGUAGE sql
AS $$
    -- An operator's rescan of a swept graph starts its sweep again.
    DELETE FROM graphprune._rescans
    WHERE graph_id = g.id AND (reason = 'swept' AND p_reason = 'rescan' OR ctid = ANY (ARRAY(
        SELECT ctid FROM graphprune._rescans WHERE graph_id = g.id AND reason = 'recheck' FOR UPDATE SKIP LOCKED)));
    INSERT INTO graphprune._rescans (graph_id, state, reason, queued_at, counted_from, rows_of)
    SELECT g.id, 'young', p_reason, p_since, p_since, rows_of
    FROM unnest('entities'::text || (graphprune._hook_preset(g)).also_rescans) rows_of
    WHERE g.sweep IS NULL;
    -- A sweep's size is zero, so that a graph with nothing but its next sweep to wait for shows no backlog.
    INSERT INTO graphprune._rescans (graph_id, state, reason, size, rows_of)
    SELECT g.id, 'fresh', 'swept', 0, 'entities'
    WHERE g.sweep IS NOT NULL AND NOT EXISTS (SELECT FROM graphprune._rescans WHERE graph_id = g.id);
$$;
