-- The kinds of row that agent memory adds to the core's queue, and putting them in.
--
--   kind       table             a row says that
--   postings   _lost_postings    these entities are no longer named by this unit
--   pairs      _doubted_pairs    these pairs of entities may no longer share a unit
--   units      _thinned_units    these units lost links
--
-- Triggers mostly leave a row's bank NULL, since finding it would slow the writer. A rescan may also be of the pairs or
-- of the units.

-- The slices of an array of this length, one for each row that it is queued in.
CREATE OR REPLACE FUNCTION graphprune._packs(p_length integer)
RETURNS TABLE (low integer, high integer, size integer)
LANGUAGE sql IMMUTABLE
AS $$
    SELECT i, i + graphprune._pack_size() - 1, least(graphprune._pack_size(), p_length - i + 1)
    FROM generate_series(1, p_length, graphprune._pack_size()) i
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
