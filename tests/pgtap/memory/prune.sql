\ir prelude.psql
SELECT plan(25);
SAVEPOINT start;

SELECT t.unit('u1', 'A B'), t.unit('u2', 'B C'), t.drop('u1');
SELECT is(graphprune.prune_batch('public')::text, '(2,1,0,0,0,t)', 'a pair that goes with its orphan is not counted as stale');
SELECT is(t.graph(), 'B C | B-C', 'a queued orphan goes, and a queued entity that is referenced stays');
SELECT is((SELECT due FROM graphprune.status WHERE due > 0), NULL, 'and both are dequeued');

:next
SELECT t.unit('u1', 'A B'), t.unit('u2', 'A'), t.unit('u3', 'B'), t.drop('u1');
SELECT is(graphprune.prune_batch('public')::text, '(2,0,1,0,0,t)', 'a pair whose ends both survive is counted');
SELECT is(t.graph(), 'A B |', 'a pair with no witness goes');

:next
SELECT t.unit('u1', 'A B'), t.unit('u2', 'A B'), t.drop('u1'), t.collect();
SELECT is(t.graph(), 'A B | A-B', 'a pair with another witness stays');

:next
SELECT t.entity('A'), t.forget(), t.pass('2 hours'), t.collect();
SELECT is(t.graph(), 'A |', 'an orphan that is not queued is ignored');

:next
SELECT t.unit('u1', 'A B', 'one'), t.unit('u2', 'C D', 'two'), t.drop('u1', 'u2'), t.collect('one');
SELECT is(t.graph(), 'C D | C-D', 'other banks are untouched');
SELECT results_eq('SELECT bank, due FROM graphprune.status WHERE due > 0', $$VALUES ('two', 2::bigint)$$, 'and stay queued');
UPDATE entities SET bank_id = 'renamed';
SELECT t.collect();
SELECT is(t.graph(), '|', 'the bank on a queue row is only a label');

:next
SELECT t.unit('u1', 'A'), t.unit('u2', 'Z'), t.pair('A', 'Z'), t.forget();
SELECT is(graphprune.enqueue('public', ARRAY[t.id('Z'), t.id('Z'), t.id('unknown'), NULL]), 1::bigint, 'enqueue counts entities that exist');
SELECT t.collect();
SELECT is(t.graph(), 'A Z |', 'a pair whose only queued end is entity_id_2 goes');

:next
SELECT t.unit('u1', 'A'), t.unit('u2', 'A'), t.unit('u3', 'A'), t.drop('u1'), t.drop('u2'), graphprune.enqueue('public', ARRAY[t.id('A')]);
SELECT is((graphprune.prune_batch('public')).entities_examined, 1::bigint, 'duplicates are checked once a batch');

:next
SELECT t.unit('u1', 'A B'), t.unit('u2', 'A B'), t.unit('a', 'A'), t.unit('b', 'B'), t.drop('u1'), t.collect(), t.drop('u2'), t.collect();
SELECT is(t.graph(), 'A B |', 'overlapping deletes: the pair goes with its last witness');

:next
SELECT t.unit('u1', 'A B'), t.unit('a', 'A'), t.unit('b', 'B'), t.unpost('u1', 'A'), t.unpost('u1', 'B'), t.collect(size => 1);
SELECT is(t.graph(), 'A B |', 'a pair split between two deletes goes, even in two batches');

:next
SELECT t.unit('u1', 'E'), t.unit('u2'), t.unpost('u1', 'E'), t.post('u2', 'E'), t.collect();
SELECT is(t.graph(), 'E |', 'an entity that moves to another unit keeps its id');

:next
SELECT t.unit('u1', 'A B C');
DELETE FROM documents;
SELECT t.collect();
SELECT is(t.graph(), '|', 'a document with private entities and no links leaves nothing');

:next
SELECT t.unit('u1', 'A B'), t.unit('u2', 'C');
UPDATE unit_entities SET entity_id = t.id('C') WHERE entity_id = t.id('A');
SELECT t.pair('B', 'C'), t.collect();
SELECT is(t.graph(), 'B C | B-C', 'a merge leaves only the entity merged into');

:next
ALTER TABLE entity_cooccurrences DROP CONSTRAINT smaller_id_is_first;
SELECT t.unit('u1', 'A B'), t.pair('B', 'A'), t.pair('A', 'A'), t.pass('2 hours'), t.collect();
SELECT is(t.graph(), 'A B | A-A A-B B-A', 'witnessed pairs that are out of order are not lost');
SELECT is(t.garbage(), 0::bigint, 'nor counted by the audit');

:next
SELECT t.unit('u1', 'A B', 'one'), t.unit('u2', 'C', 'two'), t.entity('D', 'two'), t.unpost('u1', 'A');
SELECT results_eq($$SELECT * FROM graphprune.audit('public')$$, $$VALUES ('one', 1::bigint, 1::bigint, 0::bigint), ('two', 1, 0, 0)$$, 'the audit has a row a bank, and counts rows in their grace');

:next
SELECT graphprune.create_graph('Odd "name"; --');
SET LOCAL search_path = "Odd ""name""; --", tap;
SELECT t.unit('u1', 'A B', 'o''bank\'), t.drop('u1');
SET LOCAL search_path = public, tap;
SELECT t.unit('u1', 'A B'), t.drop('u1');
ALTER SCHEMA "Odd ""name""; --" RENAME TO "100% 'new'";
SELECT t.collect('o''bank\', graph => '100% ''new''');
SELECT is(t.garbage('100% ''new'''), 0::bigint, 'a graph survives odd names and a rename');
SELECT is(t.graph(), 'A B | A-B', 'other graphs are untouched');
SELECT is(current_setting('search_path') || current_setting('enable_seqscan'), 'public, tapon', 'no setting leaks to the caller');

:next
SELECT t.unit('u1', 'A');
CREATE TEMP TABLE unit_entities (LIKE public.unit_entities);
SELECT graphprune.enqueue('public', ARRAY[t.id('A')]), t.collect();
SELECT is(t.graph(), 'A |', 'a temporary table cannot stand in for the postings');

ROLLBACK;
