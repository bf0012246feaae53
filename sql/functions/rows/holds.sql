-- Holds. This is why a batch never deletes an entity that an open transaction has named, although writers lock no row
-- of the host's. Such a lock could deadlock transactions that work without graphprune.
--
-- Both sides know an entity by a digest of the graph and of its key or name. Writers only ever share their locks, and
-- a batch never waits for one of them.
--
-- For its first 32 values a writer takes a pin, which is an advisory lock on the digest:
--
--   a batch    announces itself, lays a tombstone for the digest, and then tests the pin
--   a writer   takes the pin, and if a batch is announced, waits for any tombstone
--
-- If the writer met no tombstone, that batch and every later one find the pin. If it met one, the batch is over by now.
--
-- The server has no room for more locks. So after that it is a bulk writer, and takes one for the graph, its horizon:
--
--   a writer   takes its horizon, waits for the batches that are announced, and then locks the notice of each digest
--   a batch    beside a horizon, deletes only what has a notice that is within every horizon, and is not locked.
--              It gives notice of the rest
--
-- A horizon is the number of the latest notice that its writer can see, so the writer finds every notice that a batch
-- may act on. A later writer can see today's notices, so writers that overlap for ever still let collection go on.
--
-- Either way the entity is now held or already deleted, and the writer looks for it among the saved rows. Above READ
-- COMMITTED its snapshot may be too old to show that. An enforced foreign key then raises serialization_failure, and
-- under any other use the writer always asks for the tombstone, which raises the same.

-- The writer's side.

-- Holds the entity that has p_value in the columns p_targets until the transaction ends, and says whether it may be
-- saved. p_is_text_key is as _is_text_key says. This is one routine because it runs for every name that is written,
-- and each call of another costs 2%. The caller must have disabled sorting, so that each ORDER BY chooses its index
-- however few rows were saved at first, and forced generic plans, or a large archive has every call planned anew.
--
-- Two settings remember what the transaction holds. Like the locks, they are undone by a rollback to a savepoint.
--
--   graphprune.pins       an entry for each pinned value, which ends in ! if nothing is saved under it
--   graphprune.horizons   each graph in which it has a horizon, followed by ! if no notice is within that
CREATE OR REPLACE FUNCTION graphprune._hold_named(
    p_graph_id text, p_targets text, p_value text, p_digest bigint, p_is_text_key boolean, p_is_enforced boolean
)
RETURNS boolean
LANGUAGE plpgsql
AS $$
DECLARE
    v_pins text := current_setting('graphprune.pins', true);
    v_entry text;
    v_is_announced boolean;
    v_may_be_saved boolean;
BEGIN
    IF (strpos(current_setting('graphprune.horizons', true), p_graph_id || '!') > 0) IS NOT TRUE THEN
        v_entry := graphprune._pin_entry(p_graph_id, p_targets, p_value);
        IF strpos(v_pins, v_entry) > 0 THEN
            IF graphprune._has_pinned(p_graph_id, p_targets, p_value) THEN
                RETURN false;
            END IF;
            v_entry := NULL;
        -- By default, the server's lock table has room for 64 locks for each connection.
        ELSIF octet_length(v_pins) >= 32 * octet_length(v_entry || '!') THEN
            v_entry := NULL;
            IF (strpos(current_setting('graphprune.horizons', true), p_graph_id) > 0) IS NOT TRUE THEN
                PERFORM graphprune._take_horizon(p_graph_id::uuid);
            END IF;
            PERFORM FROM graphprune_private._notices
            WHERE digest BETWEEN p_digest AND p_digest
            ORDER BY digest
            FOR SHARE;
        ELSE
            -- The CASE takes the pin first, and only then asks.
            v_is_announced := CASE WHEN pg_advisory_xact_lock_shared(p_digest) IS NOT NULL
                THEN graphprune._is_taken(graphprune._graph_lock(p_graph_id::uuid, 'announcement')) END;
        END IF;
    END IF;
    IF v_is_announced OR NOT p_is_enforced AND graphprune._has_old_snapshot() THEN
        -- An insert meets a tombstone that no snapshot shows yet, and waits for its batch. The error undoes the insert.
        BEGIN
            INSERT INTO graphprune_private._tombstones VALUES (p_digest, NULL, clock_timestamp(), 0)
            ON CONFLICT DO NOTHING;
            RAISE SQLSTATE 'GP000';
        EXCEPTION WHEN SQLSTATE 'GP000' THEN
        END;
    END IF;

    IF p_is_text_key THEN
        PERFORM FROM graphprune_private._saved_rows s
        WHERE s.key BETWEEN p_value AND p_value AND s.graph_id = p_graph_id::uuid AND s.part <> 'owned'
        ORDER BY s.key;
        v_may_be_saved := FOUND;
    ELSE
        v_may_be_saved := graphprune._saved_with_digests(ARRAY[p_digest]) <> '{}';
    END IF;
    IF v_entry IS NOT NULL THEN
        v_pins := set_config(
            'graphprune.pins', concat(v_pins, v_entry, CASE WHEN v_may_be_saved THEN '?' ELSE '!' END), true);
    END IF;
    RETURN v_may_be_saved;
END
$$;

-- A value's entry in the setting graphprune.pins. The digest would not do: 'A' and 'a' share one, and each of those
-- entities must be looked for.
CREATE OR REPLACE FUNCTION graphprune._pin_entry(p_graph_id text, p_columns text, p_value text)
RETURNS text
LANGUAGE sql IMMUTABLE
AS $$
    SELECT lpad(to_hex(hashtextextended(p_graph_id || p_columns || p_value COLLATE "C", 0)), 17)
$$;

-- Whether the transaction has pinned a value, and has found nothing saved under it.
CREATE OR REPLACE FUNCTION graphprune._has_pinned(p_graph_id text, p_targets text, p_value text)
RETURNS boolean
LANGUAGE sql STABLE
AS $$
    SELECT strpos(
        current_setting('graphprune.pins', true), graphprune._pin_entry(p_graph_id, p_targets, p_value) || '!') > 0
$$;

CREATE OR REPLACE FUNCTION graphprune._take_horizon(p_graph_id uuid)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_horizon integer := (SELECT coalesce(max(number), 0) FROM graphprune_private._notices WHERE graph_id = p_graph_id);
BEGIN
    -- The horizon is the second key of its lock, so that a batch can read it in pg_locks.
    PERFORM pg_advisory_xact_lock_shared(uuid_hash(p_graph_id), v_horizon);
    PERFORM pg_advisory_xact_lock_shared(graphprune._graph_lock(p_graph_id, 'bulk writer'));
    PERFORM graphprune._wait_for_announced(p_graph_id);
    PERFORM set_config('graphprune.horizons',
        concat(current_setting('graphprune.horizons', true), p_graph_id, CASE v_horizon WHEN 0 THEN '!' END), true);
END
$$;
CALL graphprune._give_settings('_take_horizon', 'by index');

-- Only an error can give up again the lock that was taken in order to wait.
CREATE OR REPLACE FUNCTION graphprune._wait_for_announced(p_graph_id uuid)
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(graphprune._graph_lock(p_graph_id, 'announcement'));
    RAISE SQLSTATE 'GP000';
EXCEPTION WHEN SQLSTATE 'GP000' THEN
    RETURN;
END
$$;

-- The batch's side.

-- Locks those of p_keys that no writer holds, and returns them, some perhaps twice. Nothing can come to use these
-- before the batch ends. A swept graph has no triggers, so there a writer holds an entity only by its foreign key's
-- lock.
CREATE OR REPLACE FUNCTION graphprune._lock(g graphprune._attached, p_keys text[])
RETURNS text[]
LANGUAGE plpgsql
AS $$
DECLARE
    -- Each key stands beside one of its digests.
    v_locked text[];
    v_digests bigint[];
    v_held bigint[];
BEGIN
    IF g.sweep IS NULL THEN
        PERFORM graphprune._trim_holds(g.id, 100 + 4 * cardinality(p_keys));
        IF NOT graphprune._announce_deletes_unless_busy(g.id) THEN
            RETURN '{}'::text[];
        END IF;
    END IF;

    EXECUTE format($sql$
        SELECT coalesce(array_agg(key), '{}'), array_agg(digest)
        FROM (SELECT %s, %s FROM %s WHERE %s FOR UPDATE SKIP LOCKED) locked (key, digests), unnest(digests) digest
        WHERE digest IS NOT NULL
    $sql$,
        (g.key).text_sql,
        CASE WHEN g.sweep IS NULL THEN graphprune._digests_of_row_sql(g, '$2', g.key || g.handles, 'e')
            ELSE 'ARRAY[0]' END,
        graphprune._entities_sql(g), g.among_sql)
    INTO v_locked, v_digests
    USING p_keys, g.id;

    IF g.sweep IS NULL THEN
        v_held := graphprune._held_in_bulk(g.id, v_digests);
        PERFORM graphprune._lay_tombstones(v_locked, v_digests);
        v_held := v_held || graphprune._pinned(v_digests);
    END IF;
    IF v_held <> '{}' THEN
        RETURN graphprune._minus(v_locked, ARRAY(
            SELECT key FROM unnest(v_locked, v_digests) locked (key, digest)
            WHERE (digest IN (SELECT unnest(v_held))) IS TRUE));
    END IF;
    RETURN v_locked;
END
$$;

-- Announces a batch, and returns false if it must not delete now because a bulk writer is waiting for other batches.
CREATE OR REPLACE FUNCTION graphprune._announce_deletes_unless_busy(p_graph_id uuid)
RETURNS boolean
LANGUAGE plpgsql
AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(graphprune._graph_lock(p_graph_id, 'announcement'));
    -- A batch may run in a writer's own transaction, whose holds do not keep it from deleting. That writer must then
    -- look for its entities again.
    IF current_setting('graphprune.pins', true) <> '' THEN
        PERFORM set_config('graphprune.pins', replace(current_setting('graphprune.pins'), '!', '?'), true);
    END IF;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END
$$;

CREATE OR REPLACE FUNCTION graphprune._pinned(p_digests bigint[])
RETURNS bigint[]
LANGUAGE plpgsql
AS $$
BEGIN
    RETURN ARRAY(SELECT digest FROM unnest(p_digests) digest WHERE graphprune._is_taken(digest));
END
$$;

-- Those of p_digests that a bulk writer may have named. It locks the notices of the others.
CREATE OR REPLACE FUNCTION graphprune._held_in_bulk(p_graph_id uuid, p_digests bigint[])
RETURNS bigint[]
LANGUAGE plpgsql
AS $$
DECLARE
    v_horizon bigint;
    v_number integer;
    v_free bigint[];
BEGIN
    -- Reading pg_locks stops every other lock for a moment, so it is read only beside a bulk writer.
    IF graphprune._is_taken(graphprune._graph_lock(p_graph_id, 'bulk writer')) THEN
        SELECT min(objid::bigint) INTO v_horizon
        FROM pg_locks
        WHERE (locktype, classid, objsubid) = ('advisory', uuid_hash(p_graph_id)::oid, 2)
          AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
          AND pid IS DISTINCT FROM pg_backend_pid();
    END IF;
    IF v_horizon IS NULL THEN
        RETURN '{}'::bigint[];
    END IF;

    v_free := ARRAY(
        SELECT digest FROM graphprune_private._notices
        WHERE digest = ANY (p_digests) AND (number <= v_horizon) IS TRUE
        FOR UPDATE SKIP LOCKED);
    -- One batch at a time gives notice, so that whoever sees a number sees all that are lower.
    IF pg_try_advisory_xact_lock(graphprune._graph_lock(p_graph_id, 'notices')) THEN
        v_number := nextval('graphprune_private._notice_numbers');
        INSERT INTO graphprune_private._notices (digest, graph_id, number)
        SELECT unnest(p_digests), p_graph_id, v_number
        ON CONFLICT DO NOTHING;
    END IF;
    RETURN ARRAY(SELECT unnest(p_digests) EXCEPT SELECT unnest(v_free));
END
$$;

CREATE OR REPLACE FUNCTION graphprune._lay_tombstones(p_keys text[], p_digests bigint[])
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
BEGIN
    INSERT INTO graphprune_private._tombstones (digest, key_hash, laid_at, laid_by)
    SELECT digest, CASE WHEN min(key_hash) = max(key_hash) THEN min(key_hash) END, v_now, pg_backend_pid()
    FROM unnest(p_keys, p_digests) locked (key, digest), hashtextextended(key COLLATE "C", 0) key_hash
    GROUP BY digest
    ON CONFLICT (digest)
    DO UPDATE SET (key_hash, laid_at, laid_by) = (excluded.key_hash, excluded.laid_at, excluded.laid_by);
END
$$;

-- Ends a batch that began at p_since and has deleted p_deleted. Its other entities have stayed, so a writer with an old
-- snapshot must not be told that they went.
CREATE OR REPLACE FUNCTION graphprune._lift_tombstones(p_since timestamptz, p_deleted text[])
RETURNS void
LANGUAGE plpgsql
AS $$
BEGIN
    DELETE FROM graphprune_private._tombstones
    WHERE laid_at >= p_since AND laid_by = pg_backend_pid() AND key_hash IS NOT NULL
      AND key_hash NOT IN (SELECT hashtextextended(key COLLATE "C", 0) FROM unnest(p_deleted) key);
END
$$;

-- Removes about p_most tombstones that every snapshot can see, and as many of a graph's notices that are a day old.
CREATE OR REPLACE FUNCTION graphprune._trim_holds(p_graph_id uuid, p_most integer)
RETURNS void
LANGUAGE plpgsql
AS $$
DECLARE
    v_now timestamptz := clock_timestamp();
BEGIN
    -- Asking for the oldest snapshot is not free, so both are left to gather for a while.
    IF (SELECT min(laid_at) FROM graphprune_private._tombstones) < v_now - interval '10 minutes' THEN
        DELETE FROM graphprune_private._tombstones
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM graphprune_private._tombstones
            WHERE laid_at < v_now - interval '1 minute'
            ORDER BY laid_at
            LIMIT p_most
            FOR UPDATE SKIP LOCKED
        )) AND age(xmin) > (SELECT max(age(backend_xmin)) FROM pg_stat_activity WHERE datname = current_database());
        DELETE FROM graphprune_private._notices
        WHERE ctid = ANY (ARRAY(
            SELECT ctid FROM graphprune_private._notices
            WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM graphprune_private._notices WHERE graph_id = p_graph_id ORDER BY number LIMIT p_most))
              AND given_at < v_now - interval '1 day'
            FOR UPDATE SKIP LOCKED
        ));
    END IF;
END
$$;

-- Both sides use these.

-- Whether another transaction has this advisory lock. It is released at once, so that nobody waits for the asker.
CREATE OR REPLACE FUNCTION graphprune._is_taken(p_lock bigint)
RETURNS boolean
LANGUAGE sql
AS $$
    SELECT CASE WHEN pg_try_advisory_lock(p_lock) THEN NOT pg_advisory_unlock(p_lock) ELSE true END
$$;
