-- Listing and counting unused entities by a full read, for `audit`, `unused` and a plan. It changes nothing.

-- Every unused entity of a described graph, under one snapshot, with what keeps it all the same, if anything does.
CREATE OR REPLACE FUNCTION graphprune._all_unused(g graphprune._attached)
RETURNS TABLE (key text, bank text, kept_by text)
LANGUAGE plpgsql STABLE
SET search_path = pg_catalog, pg_temp
SET row_security = off
SET lock_timeout = '30 s'
AS $$
#variable_conflict use_column
BEGIN
    IF g.keep IS NOT NULL THEN
        PERFORM graphprune._try_rule(g, 0);
    END IF;
    RETURN QUERY
    WITH unused AS MATERIALIZED (
        SELECT * FROM graphprune._kept_by_none(g, ARRAY(
            -- Where an extra has a role of its own for uses, an entity that only other references keep is called kept.
            SELECT r FROM graphprune._keeping(g) r WHERE graphprune._use_role(g) IN ('use', r.role)
        ))
    )
    SELECT key, min(bank), string_agg(kept_by, ', ' ORDER BY kept_by)
    FROM (
        SELECT key, bank, NULL AS kept_by FROM unused
        UNION ALL
        SELECT key, NULL, graphprune._spell(r) COLLATE "default"
        FROM (
            SELECT r FROM graphprune._keeping(g) r WHERE graphprune._use_role(g) NOT IN ('use', r.role) OFFSET 0
        ) other,
            graphprune._used_by(g, r, ARRAY(SELECT key FROM unused)) key
        UNION ALL
        SELECT key, NULL, 'the keep rule' FROM graphprune._ruled(g, ARRAY(SELECT key FROM unused)) key
    ) facts
    GROUP BY key;
END
$$;
CALL graphprune._give_settings('_all_unused', 'whole tables');
