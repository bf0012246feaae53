-- The last look. This is why nothing is erased, and no file is listed, while something wants it.
--
-- Triggers rescue what a write names, but rows can arrive that no trigger sees, and writing a source rescues nothing.
-- So saved entities are looked at (see undo/wanted.sql), and those that are wanted or needed are spared:
--
--   An entity is erased only here, in the step that has just looked at it, and only if it is not spared.
--   Whatever needs an entity used it, and so was deleted before it. That step has therefore looked at every older
--   saved entity that could need it, in any graph. If it cannot, the entity waits.
--   A file is listed only after every saved row that has it was erased (see undo/outbox.sql).
--   A batch comes here only once its graph is verified and not paused. Nothing is erased in the grace after a reload.
--
-- A round looks at all of a graph's saved entities, so that a wanted one is noticed long before its window ends, and so
-- that one which is no longer wanted is no longer spared.
--
-- What a use wants is put back, but not in the grace after a gap or a reload. A restore may be about to load that very
-- row, and would then fail. What only a source wants stays saved, as that source may be a stranger under an old key.

-- Takes one short step of each kind that is due, and says whether any did something.
CREATE OR REPLACE FUNCTION graphprune._last_look(
    g graphprune._attached, p_size integer, p_is_reloading boolean, p_no_grace_since timestamptz
)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_round graphprune._rounds;
    v_until timestamptz;
    v_expiry record;
    v_worked boolean := false;
BEGIN
    -- Whoever holds this row is taking the same step.
    SELECT * INTO v_round FROM graphprune._rounds
    WHERE graph_id = g.id AND graphprune._needs_last_look(g, _rounds, p_no_grace_since)
    FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN false;
    END IF;

    IF v_round.looked_until IS NULL AND graphprune._is_round_due(g, v_round, p_no_grace_since) THEN
        v_round.began_at := clock_timestamp();
        v_round.due_at := v_round.began_at + interval '23 hours';
        v_round.looked_until := '-infinity';
        IF p_no_grace_since IS NOT NULL OR v_round.gap_at + g.grace <= v_round.began_at THEN
            v_round.gap_at := NULL;
        END IF;
        -- Each entity that came back has appended a row to _returns, so that writers share none. They are added up
        -- here.
        WITH gone AS (DELETE FROM graphprune._returns WHERE graph_id = g.id RETURNING *)
        INSERT INTO graphprune._returns SELECT graph_id, sum(restored), sum(rescued) FROM gone GROUP BY graph_id;
        -- A reused key matters only to the saved rows that are older than it, in any graph.
        DELETE FROM graphprune_private._reused_keys
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM graphprune_private._reused_keys
            WHERE deleted_at < (SELECT min(deleted_at) FROM graphprune_private._saved_rows WHERE part <> 'owned')
            FOR UPDATE SKIP LOCKED
        ));
    END IF;
    IF v_round.looked_until IS NOT NULL THEN
        -- The rows of one batch have the same time, so they are in the same page.
        v_until := coalesce((
            SELECT deleted_at FROM graphprune._saved_between(g.id, v_round.looked_until, 'infinity')
            OFFSET graphprune._page_size(g, p_size) LIMIT 1), 'infinity');
        PERFORM graphprune._drop_from_wanted(g.id, ARRAY(
            SELECT DISTINCT root_key FROM graphprune_private._wanted
            WHERE root_graph_id = g.id AND root_deleted_at > v_round.looked_until AND root_deleted_at <= v_until));
        PERFORM graphprune._spare_the_wanted(g,
            ARRAY(SELECT tid FROM graphprune._saved_between(g.id, v_round.looked_until, v_until)));
        v_round.looked_until := nullif(v_until, 'infinity');
        v_worked := true;
    END IF;
    IF v_round.gap_at IS NULL THEN
        v_worked := graphprune._put_wanted_back(g) OR v_worked;
    END IF;
    IF NOT p_is_reloading THEN
        v_expiry := graphprune._expire(g, p_size, v_round.began_at);
        v_round.waits_for := v_expiry.waits_for;
        v_round.rests_until := v_expiry.rests_until;
        v_worked := graphprune._list_files(g) OR v_expiry.worked OR v_worked;
    END IF;

    UPDATE graphprune._rounds
    SET (due_at, began_at, looked_until, gap_at, rests_until, waits_for) = (
        v_round.due_at, v_round.began_at, v_round.looked_until, v_round.gap_at, v_round.rests_until, v_round.waits_for)
    WHERE graph_id = g.id;
    RETURN v_worked;
END
$$;

-- Looks at the oldest entities that are past their window, and erases those that nothing wants or needs. waits_for is
-- a graph that is in the way. Nothing more of this is worth a worker's turn before rests_until.
CREATE OR REPLACE FUNCTION graphprune._expire(
    g graphprune._attached, p_size integer, p_round_began_at timestamptz,
    OUT worked boolean, OUT waits_for uuid, OUT rests_until timestamptz
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_began_at timestamptz := clock_timestamp();
    v_size integer := graphprune._page_size(g, p_size);
    v_until timestamptz := (
        graphprune._unspared(g.id, v_began_at - g.undo_window, '-infinity', v_size)).last_deleted_at;
    -- An earlier look cannot have spared a need that was saved, or declared, only after it.
    v_since timestamptz := greatest(v_until, p_round_began_at);
    v_own record := graphprune._unspared(g.id, v_until, v_since, v_size);
    v_other record;
    v_other_size integer;
    other graphprune._attached;
BEGIN
    worked := false;
    IF v_until IS NOT NULL THEN
        FOR other IN SELECT * FROM graphprune._graphs_that_may_need(g) LOOP
            IF graphprune._state_of(other) NOT IN ('on', 'limited') THEN
                v_other := graphprune._unspared(other.id, v_until, v_since, 1);
                v_until := least(v_until, v_other.last_deleted_at);
                waits_for := CASE WHEN v_other.tids IS NOT NULL THEN other.id ELSE waits_for END;
                CONTINUE;
            END IF;
            v_other_size := graphprune._page_size(other, p_size);
            v_other := graphprune._unspared(other.id, 'infinity', v_since, v_other_size);
            worked := graphprune._spare_the_wanted(other, v_other.tids) OR worked;
            IF cardinality(v_other.tids) = v_other_size THEN
                v_until := least(v_until, v_other.last_deleted_at);
            END IF;
        END LOOP;

        worked := graphprune._spare_the_wanted(g, v_own.tids) OR worked;
        -- One that is locked is skipped: its holder is putting it back, erasing it or leaving an owned row with it.
        DELETE FROM graphprune_private._saved_rows
        WHERE ctid = ANY (ARRAY(
            SELECT s.ctid FROM graphprune_private._saved_rows s
            WHERE s.ctid = ANY (v_own.tids) AND s.deleted_at <= v_until
              AND NOT EXISTS (SELECT FROM graphprune._wanted_entries(s.graph_id, s.key) OFFSET 0)
            FOR UPDATE SKIP LOCKED
        ));
        worked := FOUND OR worked;
    END IF;

    -- Rows may reach the end of their window every second. This keeps looking at them to 2% of a worker's time.
    IF NOT worked OR cardinality(v_own.tids) < v_size THEN
        rests_until := clock_timestamp() + 50 * (clock_timestamp() - v_began_at);
    END IF;
END
$$;

-- The other graphs, described, whose saved rows may need those of g: each deletes from a table that has a use of g, or
-- a use of such a graph.
CREATE OR REPLACE FUNCTION graphprune._graphs_that_may_need(g graphprune._attached)
RETURNS SETOF graphprune._attached
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_seen uuid[] := ARRAY[g.id];
    v_tables oid[] := ARRAY(SELECT r.host_table FROM graphprune._uses(g) r);
    other graphprune._attached;
BEGIN
    WHILE v_tables <> '{}' LOOP
        FOR other IN SELECT * FROM graphprune._graphs_on(v_tables[1]) LOOP
            CONTINUE WHEN other.id = ANY (v_seen)
                OR NOT EXISTS (SELECT FROM graphprune._saved_between(other.id, '-infinity', 'infinity') OFFSET 0);
            other := graphprune._describe(other);
            CONTINUE WHEN graphprune._writes(other, v_tables[1]) IS NOT TRUE;
            v_seen := v_seen || other.id;
            v_tables := v_tables || ARRAY(SELECT r.host_table FROM graphprune._uses(other) r);
            RETURN NEXT other;
        END LOOP;
        v_tables := v_tables[2:];
    END LOOP;
END
$$;

-- How many saved entities one step looks at, in a run whose batches have p_size entities. A use that no index serves is
-- read once for each step, so there the page grows with that table, until the two take about as long.
CREATE OR REPLACE FUNCTION graphprune._page_size(g graphprune._attached, p_size integer)
RETURNS integer
LANGUAGE sql STABLE
AS $$
    SELECT greatest(10 * p_size, least(500 * p_size, coalesce(sum(pg_relation_size(t)), 0) / 25))::integer
    FROM graphprune._uses(g) r, graphprune._family(r.host_table) t
    WHERE NOT r.indexed
$$;

-- Puts back the entities that a use was found to want, for as long as a batch may hold its locks. Says whether it
-- settled any. One that cannot come back stays spared, and is tried again after the next look at it.
CREATE OR REPLACE FUNCTION graphprune._put_wanted_back(g graphprune._attached)
RETURNS boolean
LANGUAGE plpgsql
-- A host's trigger or constraint may quote the saved values.
SET client_min_messages = error
AS $$
DECLARE
    v_deadline timestamptz := clock_timestamp() + '250 ms';
    v_keys text[] := ARRAY(SELECT key FROM graphprune_private._wanted WHERE graph_id = g.id AND is_due LIMIT 1000);
    v_tried text[] := '{}'::text[];
    v_key text;
BEGIN
    PERFORM graphprune._guard_shards(g) WHERE v_keys <> '{}' AND graphprune._is_on_shards(g);
    FOREACH v_key IN ARRAY v_keys LOOP
        BEGIN
            PERFORM graphprune._put_back(g, v_key, p_is_rescue => true);
            PERFORM graphprune._check_returns(g);
            v_tried := v_tried || v_key;
        EXCEPTION
            WHEN lock_not_available OR transaction_rollback THEN
                NULL;
            -- A row whose trigger outlasts the batch's timeout must not hold every later batch up.
            WHEN query_canceled THEN
                v_tried := v_tried || v_key;
                EXIT;
            WHEN OTHERS OR assert_failure THEN
                v_tried := v_tried || v_key;
        END;
        EXIT WHEN clock_timestamp() >= v_deadline;
    END LOOP;

    UPDATE graphprune_private._wanted SET is_due = false
    WHERE ctid = ANY (ARRAY(SELECT w.tid FROM unnest(v_tried) root, graphprune._wanted_under(g.id, root) w)) AND is_due;
    RETURN v_tried <> '{}';
END
$$;
