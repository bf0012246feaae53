-- From lost postings to the entities and pairs that they put in doubt. When a unit stops naming an entity, that
-- entity may now be unused, and its pair with each other member of the unit may now be stale.

-- The entities that a unit names now, and those that any of its queued rows says it lost, all in one snapshot.
-- Without the queued rows, a pair whose two postings went in two separate deletes would be missed.
CREATE OR REPLACE FUNCTION graphprune._members(p_graph_id uuid, p_unit uuid)
RETURNS TABLE (entity_id uuid)
LANGUAGE sql STABLE
AS $$
    SELECT entity_id FROM graphprune._entities_of(p_unit)
    UNION ALL
    SELECT unnest(entity_ids)
    FROM (
        SELECT entity_ids FROM graphprune._lost_postings
        WHERE unit_id BETWEEN p_unit AND p_unit AND graph_id = p_graph_id
        ORDER BY unit_id
    ) queued
$$;

-- The queued rows at these addresses. OFFSET 0 keeps a caller's ORDER BY or GROUP BY from choosing a scan of a
-- whole index.
CREATE OR REPLACE FUNCTION graphprune._postings_at(p_tids tid[])
RETURNS TABLE (tid tid, queued_at timestamptz, reason text, bank text, size integer, unit_id uuid, entity_ids uuid[])
LANGUAGE sql STABLE
AS $$
    SELECT ctid, queued_at, reason, bank, size, unit_id, entity_ids
    FROM graphprune._lost_postings
    WHERE ctid = ANY (p_tids)
    OFFSET 0
$$;

-- The queued rows that are in this bank or, with NULL, in any, and those whose bank is not known yet.
CREATE OR REPLACE FUNCTION graphprune._queued_postings(p_graph_id uuid, p_bank text)
RETURNS TABLE (reason text, queued_at timestamptz, entity_ids uuid[])
LANGUAGE sql STABLE
AS $$
    (SELECT reason, queued_at, entity_ids FROM graphprune._lost_postings
     WHERE graph_id = p_graph_id AND p_bank IS NULL
     ORDER BY kind, state, counted_from)
    UNION ALL
    (SELECT reason, queued_at, entity_ids FROM graphprune._lost_postings
     WHERE (graph_id, kind, state) = (p_graph_id, 'postings', 'fresh') AND p_bank IS NOT NULL
     ORDER BY counted_from)
    UNION ALL
    (SELECT reason, queued_at, entity_ids FROM graphprune._lost_postings
     WHERE (graph_id, kind, state, bank) = (p_graph_id, 'postings', 'ready', p_bank)
     ORDER BY counted_from AT TIME ZONE 'UTC')
$$;

-- A lost posting is an event for its entity.
CREATE OR REPLACE FUNCTION graphprune._hook_events(g graphprune._attached, p_bank text, p_keys text[])
RETURNS graphprune._candidate[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    IF NOT g.has_pairs THEN
        RETURN '{}'::graphprune._candidate[];
    END IF;
    RETURN ARRAY(
        SELECT ROW(e, q.reason, q.queued_at, 0, NULL)::graphprune._candidate
        FROM graphprune._queued_postings(g.id, p_bank) q, unnest(q.entity_ids) e
        WHERE (e IN (SELECT unnest(p_keys::uuid[]))) IS TRUE
    );
END
$$;

-- Takes a batch of lost postings out of the queue.
--
--   examined   how many entities they named
--   unposted   those of them that have no posting left
--   pairs      the pairs that are in doubt
--   more       the batch had no room for all that are due
--   in_lots    the backlog is long, so the caller is to queue the pairs in lots, and not judge them
CREATE OR REPLACE FUNCTION graphprune._claim_postings(
    g graphprune._attached, s graphprune._scope,
    OUT examined integer, OUT unposted graphprune._candidate[], OUT pairs graphprune._pair[],
    OUT more boolean, OUT in_lots boolean
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_tids tid[] := graphprune._lock_due(s, 'postings', s.max_entities);
    v_taken record;
    v_wide record;
    v_forgotten uuid[];
    v_enqueued uuid[];
BEGIN
    in_lots := false;
    IF cardinality(v_tids) >= 10 THEN
        in_lots := graphprune._backlog_is_long(s);
    END IF;
    IF in_lots THEN
        -- Queueing a pair in a lot costs 5 us, and judging it here about 70, so the batch can be larger.
        s.max_entities := 15 * s.max_entities;
        v_tids := graphprune._lock_due(s, 'postings', s.max_entities);
    END IF;

    v_taken := graphprune._take_narrow_units(g, s, v_tids);
    v_forgotten := v_taken.entities;
    pairs := v_taken.pairs;
    more := v_taken.rest <> '{}';

    IF more THEN
        v_wide := graphprune._take_entity_by_entity(
            g.id, CASE WHEN v_forgotten = '{}' THEN v_taken.rest ELSE v_taken.wide END,
            s.max_entities - cardinality(v_forgotten), graphprune._max_pairs(s) - cardinality(pairs));
        v_forgotten := v_forgotten || v_wide.forgotten;
        v_enqueued := v_wide.enqueued;
        pairs := pairs || v_wide.pairs;
    END IF;

    -- An entity that is gone has no bank.
    SELECT count(*),
        array_agg(ROW(e, reason, clock_timestamp(), 0, bank)::graphprune._candidate) FILTER (WHERE bank IS NOT NULL)
    INTO examined, unposted
    FROM (
        SELECT e, max(reason) AS reason,
            CASE WHEN NOT EXISTS (SELECT FROM graphprune._postings_of(e))
                THEN (SELECT bank FROM graphprune._bank_of(e)) END AS bank
        FROM (SELECT unnest(v_forgotten), 'forgotten' UNION ALL SELECT unnest(v_enqueued), 'enqueue') named (e, reason)
        GROUP BY e
        OFFSET 0
    ) each_once;
END
$$;

-- The usual case, in one statement: pairs each lost entity with each member of its unit, while the batch has room.
--
-- `rest` are the rows that stay queued. `wide` are those among them that this statement cannot handle: their unit
-- is unknown, has over 100 members, or has five or more rows in this batch.
CREATE OR REPLACE FUNCTION graphprune._take_narrow_units(
    g graphprune._attached, s graphprune._scope, p_tids tid[],
    OUT entities uuid[], OUT pairs graphprune._pair[], OUT rest tid[], OUT wide tid[]
)
LANGUAGE plpgsql
AS $$
BEGIN
    WITH units AS MATERIALIZED (
        SELECT *, NOT is_wide AND sum(size) FILTER (WHERE NOT is_wide) OVER so_far <= s.max_entities
            AND sum(size * (cardinality(members) - (size + 1) / 2.0)) FILTER (WHERE NOT is_wide) OVER so_far
                <= graphprune._max_pairs(s) AS fits
        FROM (
            SELECT q.tid, q.size, q.lost, m.members, cardinality(m.members) NOT BETWEEN 1 AND 100 AS is_wide
            FROM (
                SELECT tid, size, unit_id, entity_ids AS lost, count(*) OVER (PARTITION BY unit_id) AS edits
                FROM graphprune._postings_at(p_tids)
            ) q, LATERAL (
                SELECT ARRAY(SELECT * FROM graphprune._members(g.id, q.unit_id) WHERE q.edits < 5 LIMIT 101) OFFSET 0
            ) m (members)
        ) claimed
        WINDOW so_far AS (ROWS UNBOUNDED PRECEDING)
    ), dequeued AS (
        DELETE FROM graphprune._lost_postings WHERE ctid = ANY (ARRAY(SELECT tid FROM units WHERE fits))
    )
    SELECT
        ARRAY(SELECT unnest(lost) FROM units WHERE fits),
        ARRAY(
            SELECT ROW(a, b)::graphprune._pair
            FROM (
                SELECT DISTINCT least(entity, member), greatest(entity, member)
                FROM (
                    SELECT entity, unnest(members) AS member, lost_all
                    FROM (
                        SELECT unnest(lost) AS entity, members, size = cardinality(members) AS lost_all
                        FROM units
                        WHERE fits
                    ) each_lost
                ) together
                WHERE entity < member OR entity > member AND NOT lost_all OR entity = member AND NOT g.pairs_are_ordered
            ) each_once (a, b)
        ),
        ARRAY(SELECT tid FROM units WHERE NOT fits),
        ARRAY(SELECT tid FROM units WHERE is_wide)
    INTO entities, pairs, rest, wide;
END
$$;

-- The slower way, for units that are unknown, large or often edited. It takes one entity at a time, so it can stop
-- in the middle of a unit. A unit's rows are taken together, and what does not fit goes back as one row.
CREATE OR REPLACE FUNCTION graphprune._take_entity_by_entity(
    p_graph_id uuid, p_tids tid[], p_max_entities integer, p_max_pairs integer,
    OUT forgotten uuid[], OUT enqueued uuid[], OUT pairs graphprune._pair[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_unit record;
    v_members uuid[];
    v_taken integer;
BEGIN
    pairs := '{}'::graphprune._pair[];
    FOR v_unit IN
        SELECT q.unit_id, q.reason, q.bank, min(q.queued_at) AS queued_at,
            array_agg(DISTINCT q.tid) AS tids, array_agg(DISTINCT e) AS lost
        FROM graphprune._postings_at(p_tids) q, unnest(q.entity_ids) e
        GROUP BY q.unit_id, q.reason, q.bank
        ORDER BY queued_at
    LOOP
        EXIT WHEN p_max_entities <= 0 OR cardinality(pairs) >= p_max_pairs;
        v_members := CASE WHEN v_unit.unit_id IS NOT NULL
            THEN ARRAY(SELECT DISTINCT entity_id FROM graphprune._members(p_graph_id, v_unit.unit_id)) END;

        v_taken := 0;
        WHILE v_taken < least(cardinality(v_unit.lost), p_max_entities) AND cardinality(pairs) < p_max_pairs LOOP
            v_taken := v_taken + 1;
            pairs := pairs || graphprune._pairs_at_risk(v_unit.lost[v_taken], v_members);
        END LOOP;
        p_max_entities := p_max_entities - v_taken;
        IF v_unit.reason = 'enqueue' THEN
            enqueued := enqueued || v_unit.lost[:v_taken];
        ELSE
            forgotten := forgotten || v_unit.lost[:v_taken];
        END IF;

        DELETE FROM graphprune._lost_postings WHERE ctid = ANY (v_unit.tids);
        INSERT INTO graphprune._lost_postings
            (graph_id, state, reason, bank, queued_at, counted_from, size, unit_id, entity_ids)
        SELECT
            p_graph_id, graphprune._first_state(v_unit.reason, v_unit.bank), v_unit.reason, v_unit.bank,
            v_unit.queued_at, v_unit.queued_at, cardinality(v_unit.lost) - v_taken,
            v_unit.unit_id, v_unit.lost[v_taken + 1:]
        WHERE v_taken < cardinality(v_unit.lost);
    END LOOP;
    pairs := ARRAY(SELECT DISTINCT ROW(least(a, b), greatest(a, b))::graphprune._pair FROM unnest(pairs));
END
$$;

-- The entity's stored pairs or, if that would be fewer, its pairs with p_members. p_members is NULL for an unknown
-- unit.
CREATE OR REPLACE FUNCTION graphprune._pairs_at_risk(p_entity uuid, p_members uuid[])
RETURNS graphprune._pair[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_pairs graphprune._pair[] := ARRAY(SELECT p FROM graphprune._pairs_of(p_entity) p LIMIT cardinality(p_members));
BEGIN
    IF cardinality(v_pairs) = cardinality(p_members) THEN
        RETURN ARRAY(SELECT ROW(p_entity, member)::graphprune._pair FROM unnest(p_members) member);
    END IF;
    RETURN v_pairs;
END
$$;

-- Gives a slice of the triggers' rows their bank, and says whether there were any. A row whose entities are all
-- gone is dropped, since their pairs went with them.
CREATE OR REPLACE FUNCTION graphprune._label_postings(s graphprune._scope)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    -- Finding a row's bank costs a thirtieth of what judging the row does.
    v_tids tid[] := graphprune._lock_due(s, 'postings', 30 * s.max_entities, '{fresh}');
BEGIN
    WITH dequeued AS (DELETE FROM graphprune._lost_postings WHERE ctid = ANY (v_tids) RETURNING *)
    INSERT INTO graphprune._lost_postings
        (graph_id, state, reason, bank, queued_at, counted_from, size, unit_id, entity_ids)
    SELECT q.graph_id, 'ready', q.reason, label.bank, q.queued_at, q.counted_from, q.size, q.unit_id, q.entity_ids
    FROM dequeued q, LATERAL (SELECT b.bank FROM unnest(q.entity_ids) e, graphprune._bank_of(e) b LIMIT 1) label;
    RETURN v_tids <> '{}';
END
$$;
