\ir prelude.psql
SELECT plan(17);
SAVEPOINT start;

SELECT t.star('e', 50);
DELETE FROM memory_units;
SELECT is(graphprune.prune_batch('public', batch_size => 10)::text, '(10,10,0,0,0,f)', 'a batch is bounded by count');

:next
SELECT t.unit('wide', t.names('e', 200));
SELECT count(t.unit('u' || i, 'e' || i)) FROM generate_series(1, 200) i;
SELECT t.forget(), t.drop('wide');
SELECT ok(stale_cooccurrences_pruned BETWEEN 1 AND 3000, 'a wide unit is bounded by its pairs') FROM graphprune.prune_batch('public');
SELECT t.collect();
SELECT is(ARRAY[(SELECT count(*) FROM entities), (SELECT count(*) FROM entity_cooccurrences)], '{200, 0}', 'and all 19,900 go in the end');

:next
SELECT t.star('e', 3000), t.unit('wide');
INSERT INTO unit_entities SELECT t.id('wide'), id FROM entities;
SELECT t.pair('e1', 'e999'), t.forget(), t.drop('wide');
SELECT cmp_ok(t.collect(), '<=', 4, 'a wide unit with few pairs costs few batches');
SELECT is(t.garbage(), 0::bigint, 'and those are found');

:next
SELECT t.star('e', 500, 'H'), t.forget();
DELETE FROM unit_entities WHERE entity_id = t.id('H');
SELECT graphprune.prune_batch('public', batch_size => 10);
SELECT ok((SELECT count(*) BETWEEN 370 AND 499 FROM entity_cooccurrences), 'a dead hub goes in several batches');
SELECT t.forget(), graphprune.enqueue('public', ARRAY[t.id('H')]), graphprune.prune_batch('public', batch_size => 10);
SELECT t.unit('back', 'H'), t.collect(size => 10);
SELECT is(ARRAY[(SELECT count(*) FROM entities), (SELECT count(*) FROM entity_cooccurrences)], '{501, 0}', 'revived halfway, it stays, and its stale pairs still go');

:next
SELECT t.star('e', 500, 'H');
DELETE FROM unit_entities WHERE entity_id = t.id('H') AND unit_id <> t.id('e7');
SELECT t.forget(), graphprune.enqueue('public', ARRAY[t.id('H')]);
SELECT ok(stale_cooccurrences_pruned BETWEEN 29 AND 30, 'a live hub''s pairs are checked in several batches') FROM graphprune.prune_batch('public', batch_size => 10);
SELECT t.collect(size => 10);
SELECT is((SELECT count(*) FROM entity_cooccurrences), 1::bigint, 'all of them');

:next
SELECT t.star('a', 2500, 'A'), t.star('b', 700, 'B'), t.unit('u1', 'A B'), t.unit('zlast', 'A B'), t.drop('u1'), t.collect();
SELECT is((SELECT count(*) FROM entity_cooccurrences), 3201::bigint, 'two hubs keep their pair when the witness is past the lists that were read');
SELECT t.drop('zlast'), t.collect();
SELECT is(ARRAY[(SELECT count(*) FROM entity_cooccurrences), t.garbage()], '{3200, 0}', 'and lose it with that witness');
SELECT t.unit('zz', 'A Z'), t.unit('u2', 'A Z'), t.drop('u2'), t.collect();
SELECT is((SELECT count(*) FROM entity_cooccurrences), 3201::bigint, 'so do a hub and a rare entity');

:next
SELECT t.star('a', 100, 'A'), t.star('b', 100, 'B'), t.star('c', 100, 'C');
SELECT results_eq(
    $$SELECT rarer IS NOT NULL FROM graphprune._compare_lists(ARRAY[(t.id('A'), t.id('B')), (t.id('A'), t.id('C'))]::graphprune._pair[], '-1 day')$$,
    'VALUES (true), (false)', 'out of time, the first pair is still judged, and the next handed back');

:next
SELECT t.star('e', 6000, 'H'), t.forget();
DELETE FROM memory_units WHERE id > t.id('e4500');
DELETE FROM unit_entities WHERE entity_id = t.id('H') AND unit_id > t.id('e1100');
SELECT ok(orphan_entities_pruned BETWEEN 1 AND 1000, 'a deep backlog is bounded too') FROM graphprune.prune_batch('public');
SELECT ok(EXISTS (SELECT FROM graphprune._doubted_pairs WHERE lot IS NOT NULL), 'its pairs are dealt into lots');
SELECT t.collect();
SELECT is(t.garbage(), 0::bigint, 'and nothing is missed');
SELECT is((SELECT count(*) FROM entity_cooccurrences), (SELECT count(*) FROM unit_entities WHERE entity_id = t.id('H')), 'or lost');

ROLLBACK;
