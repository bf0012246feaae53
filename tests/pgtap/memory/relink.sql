\ir prelude.psql
SELECT plan(12);
SAVEPOINT start;

SELECT t.timeline(9, 2), t.drop('u5');
SELECT is(graphprune.relink_batch('public')::text, '(0,0,0,2,2,t)', 'survivors and the links really added are counted');
SELECT is(t.links('u4') || ', ' || t.links('u6'), 'u2 u3, u4 u7', 'each gets its nearest missing neighbour');
SELECT is((SELECT round(weight::numeric, 2) FROM memory_links WHERE (from_unit_id, to_unit_id) = (t.id('u4'), t.id('u2'))), 0.92, 'weighted by the hours between');
SELECT graphprune._queue_thinned(id, 'b', ARRAY[t.id('u4'), t.id('u4')]) FROM graphprune._attached;
SELECT is(graphprune.relink_batch('public')::text, '(0,0,0,1,0,t)', 'a full unit gets none, and is looked at once');

:next
SELECT t.timeline(30, 1);
DELETE FROM memory_links WHERE from_unit_id = t.id('u1');
UPDATE graphprune.graphs SET temporal_cap = 40;
UPDATE memory_units SET fact_type = 'experience' WHERE id = t.id('u2');
UPDATE memory_units SET bank_id = 'other' WHERE id = t.id('u3');
SELECT graphprune.relink_batch('public');
SELECT results_eq($$SELECT count(*), min(weight) FROM memory_links WHERE from_unit_id = t.id('u1')$$, 'VALUES (21::bigint, 0.3::float8)', 'only within 24 hours, one bank and one fact type');

:next
SELECT t.timeline(9, 4);
UPDATE graphprune.graphs SET temporal_window = '90 minutes';
DELETE FROM memory_links;
SELECT graphprune.relink_batch('public', batch_size => 3);
SELECT is((SELECT count(DISTINCT from_unit_id) FROM memory_links), 3::bigint, 'a batch is bounded');
SELECT graphprune.relink_batch('public');
SELECT is(t.links('u5'), 'u4 u6', 'the window is a setting');

:next
SELECT t.timeline(4, 2);
UPDATE memory_units SET fact_type = 'observation' WHERE id IN (t.id('u1'), t.id('u2'));
UPDATE memory_units SET event_date = CASE id WHEN t.id('u3') THEN timestamptz 'infinity' END WHERE fact_type = 'world';
DELETE FROM memory_links;
SELECT is(graphprune.relink_batch('public')::text, '(0,0,0,2,0,t)', 'observations and units with no real date get no links');

:next
SELECT t.timeline(9, 2);
DELETE FROM memory_links;
SELECT is((graphprune.relink_batch('public', bank => 'other')).relink_units_processed, 0::bigint, 'other banks are untouched');
CREATE TRIGGER host BEFORE INSERT ON memory_links FOR EACH ROW WHEN (NEW.from_unit_id = t.id('u4')) EXECUTE FUNCTION t.refuse();
SELECT graphprune.relink_batch('public'), graphprune.relink_batch('public');
SELECT is((SELECT count(*) FROM memory_links), 16::bigint, 'a unit that fails does not hold up the others');
SELECT is((SELECT sum(failing) FROM graphprune.status), 1::numeric, 'and is backed off');

:next
SELECT t.timeline(3, 1), t.unit('x', 'A'), t.drop('u1', 'x');
DROP TABLE memory_links;
SELECT t.collect();
SELECT is(t.graph() || graphprune.relink_batch('public'), '|(0,0,0,0,0,t)', 'without memory_links, only that pass is off');

ROLLBACK;
