-- Putting work into the queue.
--
-- The queue is the table _queued, which has one child table for each kind of work:
--
--   kind       table               a row says that
--   postings   _lost_postings      these entities are no longer named by this unit
--   changes    _changed_entities   these entities are new, or lost a use
--   sources    _lost_sources       these rows of a source were deleted
--   entity     _unused_entities    this entity was seen with no use
--   pairs      _doubted_pairs      these pairs of entities may no longer share a unit
--   units      _thinned_units      these units lost links
--   rescan     _rescans            a whole table is to be read again, from this key on
--   gap        _gaps               uses went that no trigger could name
--
-- A row is only a hint: whatever it names is checked again before anything is deleted. Writers only append, and no
-- key is unique, so they never wait for each other. A row's reason is explained in reasons.sql, and its state in
-- due.sql.

-- How many ids one row of the queue holds. 100 keep the row within one page.
CREATE OR REPLACE FUNCTION graphprune._pack_size()
RETURNS integer
LANGUAGE sql IMMUTABLE
AS $$
    SELECT 100
$$;

-- The slices of an array of this length, one for each row that it is queued in.
CREATE OR REPLACE FUNCTION graphprune._packs(p_length integer)
RETURNS TABLE (low integer, high integer, size integer)
LANGUAGE sql IMMUTABLE
AS $$
    SELECT i, i + graphprune._pack_size() - 1, least(graphprune._pack_size(), p_length - i + 1)
    FROM generate_series(1, p_length, graphprune._pack_size()) i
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

-- Queues the keys of deleted rows of the source that has this mark.
CREATE OR REPLACE FUNCTION graphprune._queue_lost_sources(p_graph_id uuid, p_mark text, p_keys text[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_reason text := graphprune._reason_for_a_loss(false);
BEGIN
    INSERT INTO graphprune._lost_sources (graph_id, state, reason, size, mark, keys)
    SELECT p_graph_id, graphprune._first_state(v_reason, NULL), v_reason, count(*), p_mark, array_agg(key)
    FROM unnest(p_keys) WITH ORDINALITY k (key, place)
    GROUP BY (place - 1) / graphprune._pack_size();
END
$$;

-- Notes that an entity no longer has p_old_value in the columns p_targets, or with NULL as its key. p_is_declared
-- says that uses with no foreign key go by those columns. orphans/renames.sql reads both rows, and follows only a
-- rename that is later than the queue's row.
CREATE OR REPLACE FUNCTION graphprune._queue_rename(
    p_graph_id uuid, p_targets name[], p_old_value text, p_new_key text, p_is_declared boolean
)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    IF p_is_declared THEN
        PERFORM graphprune._queue_changes(p_graph_id, 'renamed', ARRAY[p_old_value], p_targets);
    END IF;
    INSERT INTO graphprune_private._renames (graph_id, targets, old_value, new_key)
    VALUES (p_graph_id, p_targets, p_old_value, p_new_key);
END
$$;

-- Queues entities as if they had lost postings in unknown units, so that all their pairs are judged too.
CREATE OR REPLACE FUNCTION graphprune._queue_with_pairs(p_graph_id uuid, p_bank text, p_reason text, p_entities uuid[])
RETURNS void
LANGUAGE sql
AS $$
    INSERT INTO graphprune._lost_postings (graph_id, state, reason, bank, size, entity_ids)
    SELECT p_graph_id, 'ready', p_reason, coalesce(p_bank, ''), size, p_entities[low:high]
    FROM graphprune._packs(cardinality(p_entities))
$$;

-- Queues pairs that were just inserted, in case no unit ever names both their entities.
CREATE OR REPLACE FUNCTION graphprune._queue_new_pairs(p_graph_id uuid, p_firsts uuid[], p_seconds uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO graphprune._doubted_pairs (graph_id, state, reason, size, firsts, seconds)
    SELECT p_graph_id, 'young', 'never_used', size, p_firsts[low:high], p_seconds[low:high]
    FROM graphprune._packs(cardinality(p_firsts));
END
$$;

-- Queues units that lost links, for the relink pass.
CREATE OR REPLACE FUNCTION graphprune._queue_thinned(p_graph_id uuid, p_bank text, p_units uuid[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO graphprune._thinned_units (graph_id, state, reason, bank, size, unit_ids)
    SELECT p_graph_id, 'ready', 'forgotten', coalesce(p_bank, ''), size, p_units[low:high]
    FROM graphprune._packs(cardinality(p_units));
END
$$;

-- Notes that uses may have gone unseen, which leads to a rescan. One row for each cause is enough.
CREATE OR REPLACE FUNCTION graphprune._report_gap(p_graph_id uuid, p_cause text)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    INSERT INTO graphprune._gaps (graph_id, state, reason, cause)
    SELECT p_graph_id, 'young', 'recheck', p_cause
    -- Serializable writers skip the look: two that read what the other writes would fail at commit.
    WHERE CASE WHEN current_setting('transaction_isolation') = 'serializable' THEN true
        ELSE NOT EXISTS (SELECT FROM graphprune._gaps WHERE graph_id = p_graph_id AND cause = p_cause) END;
END
$$;

-- Starts a rescan. It queues only a cursor, which batches move on, so this is instant for any table. An earlier
-- rescan that graphprune started itself is dropped, since the new one covers it. A swept graph needs none.
CREATE OR REPLACE FUNCTION graphprune._start_rescan(
    g graphprune._attached, p_reason text, p_since timestamptz DEFAULT clock_timestamp()
)
RETURNS void
LANGUAGE sql
AS $$
    DELETE FROM graphprune._rescans
    WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM graphprune._rescans WHERE graph_id = g.id AND reason = 'recheck' FOR UPDATE SKIP LOCKED
    ));

    INSERT INTO graphprune._rescans (graph_id, state, reason, queued_at, counted_from, rows_of)
    SELECT g.id, 'young', p_reason, p_since, p_since, rows_of
    FROM unnest('{entities, pairs}'::text[]) rows_of
    WHERE g.sweep IS NULL AND (rows_of = 'entities' OR g.has_pairs);
$$;

-- Starts a rescan of all units for missing links, unless one is still at its beginning.
CREATE OR REPLACE FUNCTION graphprune._start_relinking(p_graph_id uuid)
RETURNS void
LANGUAGE sql
AS $$
    INSERT INTO graphprune._rescans (graph_id, state, reason, rows_of)
    SELECT p_graph_id, 'fresh', 'forgotten', 'units'
    WHERE NOT EXISTS (
        SELECT FROM graphprune._rescans WHERE graph_id = p_graph_id AND rows_of = 'units' AND next_key = '{}'
    )
$$;
