-- Dequeues one batch of the prune lane, as entities (a, NULL) and pairs (a, b), with duplicates.
-- An entity is `bare` when its pairs were left out because it had no posting. A pair is `fanned`
-- when it came with many others of the same entity.
CREATE OR REPLACE FUNCTION graphprune._claim(s graphprune._scope, p_banks text[], p_units_only boolean)
RETURNS TABLE (a uuid, b uuid, bare boolean, fanned boolean, tries integer)
LANGUAGE plpgsql
AS $$
DECLARE
    v_entity_room integer := s.max_entities;
    v_pair_room bigint := s.max_pairs;
    v_emptied tid[] := '{}'::tid[];
    v_bank text;
    v_row record;
    v_taken integer;
    v_count bigint;
    v_entity uuid;
    v_pairs graphprune._pair[];
BEGIN
    <<batch>>
    FOREACH v_bank IN ARRAY p_banks LOOP
        FOR v_row IN
            -- A unit's members are what it has now and what all its queue rows lost, claimed or not,
            -- in one snapshot. Without the other rows, a pair split between two deletes would be missed.
            SELECT q.ctid, q.kind, q.subject_id, q.ids, q.partner_ids, q.tries, CASE q.kind WHEN 'unit' THEN ARRAY(
                SELECT entity_id FROM graphprune._entities_of(q.subject_id)
                UNION ALL
                SELECT unnest(r.ids) FROM graphprune._rows_about(s.graph_id, 'prune', 'unit', q.subject_id) r
            ) END AS members
            FROM graphprune._queue q
            WHERE (q.graph_id, q.lane, q.bank) = (s.graph_id, 'prune', v_bank)
              AND q.due_at <= s.due_by
              AND (q.tried_at IS NULL OR q.tried_at < s.tried_before)
            ORDER BY q.due_at
            FOR UPDATE OF q SKIP LOCKED
        LOOP
            EXIT batch WHEN p_units_only AND v_row.kind <> 'unit';
            v_taken := cardinality(v_row.ids);
            v_count := v_taken * (cardinality(v_row.members) - (v_taken + 1) / 2.0);

            IF v_row.kind = 'suspects' THEN
                IF v_row.partner_ids IS NULL THEN
                    v_taken := least(v_taken, v_entity_room);
                    v_entity_room := v_entity_room - v_taken;
                ELSE
                    v_taken := least(v_taken, v_pair_room);
                    v_pair_room := v_pair_room - v_taken;
                END IF;
                RETURN QUERY
                SELECT x, y, false, true, v_row.tries
                FROM unnest(v_row.ids[:v_taken], v_row.partner_ids[:v_taken]) t (x, y);

                IF v_row.subject_id IS NOT NULL AND v_pair_room > 0 THEN
                    RETURN QUERY
                    SELECT p.a, p.b, false, true, 0
                    FROM graphprune._claim_same_end(s.graph_id, v_row.subject_id, v_row.ctid, v_pair_room) p;
                    GET DIAGNOSTICS v_count = ROW_COUNT;
                    v_pair_room := v_pair_room - v_count;
                END IF;

            ELSIF v_taken <= v_entity_room AND v_count <= v_pair_room THEN
                v_entity_room := v_entity_room - v_taken;
                v_pair_room := v_pair_room - v_count;
                RETURN QUERY
                SELECT least(lost, member), CASE WHEN lost <> member THEN greatest(lost, member) END, false, false, 0
                FROM unnest(v_row.ids) lost, unnest(v_row.members) member;

            ELSE
                -- Whole entities, and a unit that is too wide for this batch: an entity at a time.
                v_taken := 0;
                FOREACH v_entity IN ARRAY v_row.ids LOOP
                    v_pairs := graphprune._pairs_at_risk(v_entity, v_row.members);
                    RETURN QUERY
                    SELECT v_entity, NULL, v_pairs IS NULL, false, v_row.tries
                    UNION ALL
                    SELECT p.a, p.b, false, true, 0 FROM unnest(v_pairs[:v_pair_room]) p;

                    IF cardinality(v_pairs) > v_pair_room THEN
                        PERFORM graphprune._queue_pairs(s.graph_id, v_bank, v_pairs[v_pair_room + 1:]);
                    END IF;
                    v_taken := v_taken + 1;
                    v_entity_room := v_entity_room - 1;
                    v_pair_room := v_pair_room - coalesce(cardinality(v_pairs), 0);
                    EXIT WHEN v_entity_room <= 0 OR v_pair_room <= 0;
                END LOOP;
            END IF;

            IF v_taken < cardinality(v_row.ids) THEN
                UPDATE graphprune._queue q
                SET ids = q.ids[v_taken + 1:], partner_ids = q.partner_ids[v_taken + 1:]
                WHERE q.ctid = v_row.ctid;
            ELSE
                v_emptied := v_emptied || v_row.ctid;
            END IF;
            EXIT batch WHEN v_entity_room <= 0 OR v_pair_room <= 0;
        END LOOP;
    END LOOP;

    DELETE FROM graphprune._queue WHERE ctid = ANY (v_emptied);
END
$$;

-- The entity's pairs, or the pairs it could have within its unit if those are fewer.
-- NULL for an entity with no posting, whose pairs need no witness check.
CREATE OR REPLACE FUNCTION graphprune._pairs_at_risk(p_entity uuid, p_members uuid[])
RETURNS graphprune._pair[]
LANGUAGE plpgsql STABLE
AS $$
DECLARE
    v_pairs graphprune._pair[];
BEGIN
    SELECT ARRAY(SELECT p FROM graphprune._pairs_of(p_entity) p LIMIT cardinality(p_members)) INTO v_pairs
    WHERE EXISTS (SELECT FROM graphprune._postings_of(p_entity));

    IF cardinality(v_pairs) = cardinality(p_members) THEN
        RETURN ARRAY(
            SELECT ROW(least(p_entity, member), greatest(p_entity, member))::graphprune._pair
            FROM unnest(p_members) member
            WHERE member <> p_entity
        );
    END IF;
    RETURN v_pairs;
END
$$;
