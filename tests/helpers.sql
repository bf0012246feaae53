-- Little graphs in a line or two, for pgTAP and pytest. Tables are found through the search path.
CREATE SCHEMA t;

-- Ids sort as their names do.
CREATE FUNCTION t.id(name text) RETURNS uuid LANGUAGE sql IMMUTABLE
RETURN rpad(encode(convert_to(name, 'UTF8'), 'hex'), 32, '0')::uuid;

CREATE FUNCTION t.name(id uuid) RETURNS text LANGUAGE sql IMMUTABLE
RETURN convert_from(rtrim(uuid_send(id), '\x00'), 'UTF8');

CREATE FUNCTION t.entity(name text, bank text DEFAULT 'b') RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO entities (id, bank_id, canonical_name) VALUES (t.id(name), bank, name) ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION t.pair(a text, b text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO entity_cooccurrences VALUES (t.id(a), t.id(b)) ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION t.post(unit text, entity text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO unit_entities VALUES (t.id(unit), t.id(entity));
END $$;

CREATE FUNCTION t.unpost(unit text, entity text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM unit_entities WHERE (unit_id, entity_id) = (t.id(unit), t.id(entity));
END $$;

-- A document, a chunk and a unit of that name, with the entities (space-separated) and their pairs.
CREATE FUNCTION t.unit(name text, names text DEFAULT '', bank text DEFAULT 'b') RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ids uuid[] := ARRAY(SELECT DISTINCT t.id(n) FROM string_to_table(names, ' ') n ORDER BY 1);
BEGIN
    INSERT INTO documents (id, bank_id) VALUES (name, bank);
    INSERT INTO chunks (chunk_id, document_id, bank_id) VALUES (name, name, bank);
    INSERT INTO memory_units (id, bank_id, document_id, chunk_id, text) VALUES (t.id(name), bank, name, name, name);
    INSERT INTO entities (id, bank_id, canonical_name) SELECT e, bank, t.name(e) FROM unnest(ids) e ON CONFLICT DO NOTHING;
    INSERT INTO unit_entities SELECT t.id(name), unnest(ids);
    INSERT INTO entity_cooccurrences SELECT a, b FROM unnest(ids) a, unnest(ids) b WHERE a < b ON CONFLICT DO NOTHING;
END $$;

-- 'e1 e2 ... en'
CREATE FUNCTION t.names(prefix text, n integer) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(prefix || i, ' ') FROM generate_series(1, n) i);

-- n units, each with an entity of its own and, if one is named, the hub. Both are called prefix1, prefix2, ...
CREATE FUNCTION t.star(prefix text, n integer, hub text DEFAULT NULL, bank text DEFAULT 'b') RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    ids uuid[] := ARRAY(SELECT t.id(prefix || i) FROM generate_series(1, n) i);
BEGIN
    INSERT INTO memory_units (id, bank_id, text) SELECT unnest(ids), bank, prefix;
    INSERT INTO entities (id, bank_id, canonical_name) SELECT e, bank, t.name(e) FROM unnest(ids) e;
    INSERT INTO unit_entities SELECT e, e FROM unnest(ids) e;
    IF hub IS NOT NULL THEN
        PERFORM t.entity(hub, bank);
        INSERT INTO unit_entities SELECT unnest(ids), t.id(hub);
        INSERT INTO entity_cooccurrences SELECT least(e, t.id(hub)), greatest(e, t.id(hub)) FROM unnest(ids) e;
    END IF;
END $$;

CREATE FUNCTION t.drop(VARIADIC names text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM memory_units WHERE id = ANY (ARRAY(SELECT t.id(unnest(names))));
END $$;

-- 'A B C | A-B'
CREATE FUNCTION t.graph() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN trim(concat(
        (SELECT string_agg(t.name(id), ' ' ORDER BY id) FROM entities), ' | ',
        (SELECT string_agg(t.name(entity_id_1) || '-' || t.name(entity_id_2), ' ' ORDER BY entity_id_1, entity_id_2)
         FROM entity_cooccurrences)));
END $$;

CREATE FUNCTION t.garbage(graph text DEFAULT 'public') RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT coalesce(sum(orphan_entities + stale_cooccurrences), 0) FROM graphprune.audit(graph));
END $$;

-- Prunes until nothing is due. Returns how many batches that took.
CREATE FUNCTION t.collect(bank text DEFAULT NULL, size integer DEFAULT 1000, graph text DEFAULT 'public') RETURNS integer
LANGUAGE plpgsql AS $$
BEGIN
    FOR batches IN 1 .. 10000 LOOP
        IF (graphprune.prune_batch(graph, bank, size)).queues_drained THEN
            RETURN batches;
        END IF;
    END LOOP;
    RAISE 'the queue never drained';
END $$;

-- Makes what is queued and saved as it will be once this much time has passed.
CREATE FUNCTION t.pass(span interval) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE graphprune._queued SET queued_at = queued_at - span, counted_from = counted_from - span, tried_at = tried_at - span;
    UPDATE graphprune._attached SET reloaded_at = reloaded_at - span WHERE reloaded_at IS NOT NULL;
    UPDATE graphprune_private._saved_rows SET deleted_at = deleted_at - span;
    UPDATE graphprune_private._wanted SET root_deleted_at = root_deleted_at - span, looked_at = looked_at - span;
    UPDATE graphprune_private._reused_keys SET deleted_at = deleted_at - span;
    UPDATE graphprune_private._tombstones SET laid_at = laid_at - span;
    UPDATE graphprune._rounds
    SET due_at = due_at - span, began_at = began_at - span, looked_until = looked_until - span, gap_at = gap_at - span,
        rests_until = rests_until - span;
    UPDATE graphprune._recent_deletes SET minute = minute - span, last_at = last_at - span;
END $$;

CREATE FUNCTION t.forget() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM graphprune._queued;
END $$;

-- 'pairs young: A-B; postings fresh u1: A B'
CREATE FUNCTION t.queue() RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rows_queued text := '
        SELECT kind, state, NULL::text, keys, NULL::uuid[] FROM graphprune._changed_entities
        UNION ALL SELECT kind, state, NULL, ARRAY[key COLLATE "default"], NULL FROM graphprune._unused_entities
        UNION ALL SELECT kind, state, rows_of, NULL, NULL FROM graphprune._rescans
        UNION ALL SELECT kind, state, NULL, NULL, NULL FROM graphprune._gaps';
    result text;
BEGIN
    IF to_regclass('graphprune._lost_postings') IS NOT NULL THEN
        rows_queued := rows_queued || '
            UNION ALL SELECT kind, state, t.name(unit_id), entity_ids::text[], NULL FROM graphprune._lost_postings
            UNION ALL SELECT kind, state, NULL, firsts::text[], seconds FROM graphprune._doubted_pairs
            UNION ALL SELECT kind, state, NULL, unit_ids::text[], NULL FROM graphprune._thinned_units';
    END IF;
    EXECUTE format($sql$
        SELECT coalesce(string_agg(line, '; ' ORDER BY line COLLATE "C"), '')
        FROM (
            SELECT concat_ws(' ', kind, state, about) || coalesce(': ' || (
                SELECT string_agg(name, ' ' ORDER BY name COLLATE "C")
                FROM unnest(firsts, seconds) i (a, b),
                    concat_ws('-', CASE WHEN length(a) = 36 THEN t.name(a::uuid) ELSE a END, t.name(b)) name), '') AS line
            FROM (%s) queued (kind, state, about, firsts, seconds)
        ) lines
    $sql$, rows_queued) INTO result;
    RETURN result;
END $$;

-- n units u1, u2, ..., an hour apart, each linked to its nearest neighbours in time.
CREATE FUNCTION t.timeline(n integer, cap integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    UPDATE graphprune.graphs SET temporal_cap = cap;
    INSERT INTO memory_units (id, bank_id, text, event_date)
    -- The extra seconds break ties, in favour of the earlier neighbour.
    SELECT t.id('u' || i), 'b', '', timestamptz '2026-01-01Z' + i * interval '1 hour' + i * i * interval '1 second'
    FROM generate_series(1, n) i;
    INSERT INTO memory_links (from_unit_id, to_unit_id, link_type, bank_id)
    SELECT u.id, near.id, 'temporal', 'b'
    FROM memory_units u, LATERAL (
        SELECT id FROM memory_units WHERE id <> u.id ORDER BY abs(extract(epoch FROM event_date - u.event_date)) LIMIT cap
    ) near;
END $$;

CREATE FUNCTION t.links(unit text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN (SELECT string_agg(t.name(to_unit_id), ' ' ORDER BY to_unit_id) FROM memory_links WHERE from_unit_id = t.id(unit));
END $$;

-- For host triggers: refuses the row with the id in its argument, or every row.
CREATE FUNCTION t.refuse() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_NARGS = 0 OR strpos(coalesce(OLD, NEW)::text, t.id(TG_ARGV[0])::text) > 0 THEN
        RAISE 'the host says no';
    END IF;
    RETURN coalesce(OLD, NEW);
END $$;

-- Waits for as long as a test holds advisory lock 1.
CREATE FUNCTION t.gate() RETURNS void LANGUAGE sql SET lock_timeout = 0
BEGIN ATOMIC
    SELECT pg_advisory_xact_lock_shared(1);
END;

CREATE FUNCTION t.at_gate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM t.gate();
    RETURN OLD;
END $$;
