\ir prelude.psql
SELECT plan(20);
SAVEPOINT start;

SELECT t.entity('A'), t.entity('B'), t.collect();
SELECT is(t.graph(), 'A B |', 'new entities wait');
SELECT results_eq('SELECT due, waiting FROM graphprune.status', 'VALUES (0::bigint, 2::bigint)', 'and count as waiting');
SELECT t.unit('u1', 'B'), t.pass('59 minutes'), t.collect();
SELECT is(t.graph(), 'A B |', 'for the whole grace');
SELECT t.pass('2 minutes'), t.collect();
SELECT is(t.graph(), 'B |', 'then the one that was never linked goes');
SELECT is(t.queue(), '', 'and the queue is empty');

:next
SELECT t.unit('a', 'A'), t.unit('b', 'B'), t.unit('u1'), t.post('u1', 'A'), t.post('u1', 'B'), t.drop('u1'), t.collect();
SELECT t.pair('A', 'B'), t.collect();
SELECT is(t.graph(), 'A B | A-B', 'a pair written after its unit was deleted waits');
SELECT t.pass('61 minutes'), t.collect();
SELECT is(t.graph(), 'A B |', 'and goes after the grace');

:next
SELECT t.unit('u1', 'A B');
TRUNCATE documents CASCADE;
SELECT t.collect();
SELECT is(t.graph(), 'A B | A-B', 'what TRUNCATE leaves waits');
SELECT t.pass('61 minutes'), t.collect();
SELECT is(t.graph(), '|', 'and goes after the grace');

:next
SELECT graphprune.detach('public'), t.star('e', 40, 'H'), t.entity('O'), t.pair('e1', 'e2');
SELECT ok(graphprune.attach('public'), 'the first attach says so');
SELECT ok(NOT graphprune.attach('public'), 'a second one does nothing');
SELECT t.pass('61 minutes');
SELECT is((graphprune.prune_batch('public')).entities_examined, 42::bigint, 'the first attach covers every entity');
SELECT t.collect();
SELECT is(ARRAY[t.garbage(), (SELECT count(*) FROM entity_cooccurrences)], '{0, 40}', 'and finds old garbage');

:next
SELECT t.star('e', 60, 'H'), t.entity('zzz'), t.pair('e8', 'e9'), t.forget(), graphprune.rescan('public'), t.pass('61 minutes');
SELECT cmp_ok(t.collect(size => 1), '>', 5, 'a rescan takes many small batches');
SELECT is(t.garbage(), 0::bigint, 'and reaches the last row');

:next
SELECT t.entity('O'), t.unit('a', 'A'), t.unit('b', 'B'), t.forget(), graphprune.rescan('public'), t.pass('61 minutes');
SELECT t.entity('N'), t.pair('A', 'B'), t.collect();
SELECT is(t.graph(), 'A B N | A-B', 'an old rescan does not cut short the grace of rows born since');
SELECT t.pass('61 minutes'), t.collect();
SELECT is(t.graph(), 'A B |', 'which go when their own has passed');

:next
SELECT t.entity('A'), t.unit('u1', 'B C'), graphprune._run_batch((graphprune._graph_named('public')).id, 'prune', NULL, 1000, p_turn => true), t.collect();
SELECT is(t.queue(), 'entity grace: A', 'a worker''s early look drops the living, and lets the dead wait');

:next
UPDATE graphprune.graphs SET grace = '0' WHERE schema_name = 'public';
SELECT t.entity('A'), t.collect();
SELECT is(t.graph(), '|', 'the grace is a setting of the graph');
SELECT throws_ok($$UPDATE graphprune.graphs SET grace = '-1 second'$$, '23514', NULL, 'and cannot be negative');

ROLLBACK;
