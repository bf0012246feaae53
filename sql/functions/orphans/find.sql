-- Finding orphans: the entities that nothing keeps. This is why no used entity is ever deleted: look, lock, look again.
--
-- A writer holds each entity that it names until it commits. One that came before our lock either holds it still, and
-- the entity is skipped, or has committed, and the second look sees its use. One that comes after our lock waits for
-- the batch, finds the entity missing, and rescues it.
--
-- runs/prune.sql calls this folder's files in their order: screen, claim, find, grace and delete.
--
-- rows/holds.sql says how a writer holds an entity, and how _lock can tell. The second look sees new commits because a
-- batch refuses to run above READ COMMITTED. An entity that was not saved cannot be rescued: its late writer finds it
-- gone.

-- Returns the orphans among the candidates, locked until the batch ends. Each other candidate has turned out to be
-- used or gone, and leaves the queue, or is a leftover, which the caller queues again.
CREATE OR REPLACE FUNCTION graphprune._find_orphans(
    g graphprune._attached, s graphprune._scope, p_candidates graphprune._candidate[], p_were_just_screened boolean,
    OUT orphans text[], OUT leftovers graphprune._leftover[]
)
LANGUAGE plpgsql
AS $$
DECLARE
    v_room integer := least(s.max_entities, graphprune._deletes_per_batch(g), graphprune._deletes_left(g));
    v_unused text[] := ARRAY(SELECT key FROM unnest(p_candidates));
    v_locked text[];
    v_rest record;
BEGIN
    -- Look first, so that no entity in use is ever locked against its writers. A batch that has just screened all its
    -- candidates has taken this look.
    IF NOT p_were_just_screened THEN
        v_unused := ARRAY(SELECT DISTINCT key FROM graphprune._unused(g, v_unused));
    END IF;
    IF v_unused = '{}' THEN
        RETURN;
    END IF;

    -- Lock, then look again: a statement that began before a writer committed would not see its use.
    v_locked := graphprune._lock(g, v_unused[:v_room]);
    orphans := graphprune._look_again(g, v_locked);
    IF v_locked <> v_unused THEN
        leftovers := graphprune._left_over(v_unused[v_room + 1:], 'unfinished')
            || graphprune._left_over(graphprune._minus(v_unused[:v_room], v_locked), 'busy');
    END IF;

    -- What no index can find is asked only now, so that a batch scans each such table once.
    v_rest := graphprune._without_the_kept(g, orphans);
    leftovers := leftovers || v_rest.leftovers;
    IF g.keep IS NOT NULL THEN
        v_rest := graphprune._without_those_the_rule_keeps(g, v_rest.keys);
        leftovers := leftovers || v_rest.leftovers;
    END IF;
    orphans := v_rest.keys;
END
$$;

-- Those of the locked entities p_keys that no probed reference keeps. This is the second look.
CREATE OR REPLACE FUNCTION graphprune._look_again(g graphprune._attached, p_keys text[])
RETURNS text[]
LANGUAGE plpgsql STABLE
AS $$
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT %s FROM %s WHERE %s AND %s)',
        (g.key).text_sql, graphprune._entities_sql(g), g.among_sql, graphprune._unused_sql(g))
    INTO p_keys
    USING p_keys;
    RETURN p_keys;
EXCEPTION WHEN data_exception THEN
    -- This raises the same error, without quoting a row.
    RETURN ARRAY(SELECT DISTINCT key FROM graphprune._unused(g, p_keys));
END
$$;
