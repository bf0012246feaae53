\ir prelude.psql
SELECT plan(20);
SAVEPOINT start;

SELECT t.unit('u1', 'A B'), t.unit('u2', 'C'), t.forget();
SAVEPOINT start;

SELECT t.unpost('u1', 'A');
SELECT is(t.queue(), 'postings fresh u1: A', 'a deleted posting');
SELECT is((SELECT bank FROM graphprune._queued), NULL, 'is queued with no look at its bank');

:next
UPDATE unit_entities SET entity_id = t.id('C') WHERE entity_id = t.id('A');
SELECT is(t.queue(), 'postings fresh u1: A', 'a posting moved to another entity');

:next
UPDATE unit_entities SET unit_id = t.id('u2') WHERE entity_id = t.id('A');
SELECT is(t.queue(), 'postings fresh u1: A', 'a posting moved to another unit');

:next
UPDATE unit_entities SET unit_id = unit_id;
DELETE FROM unit_entities WHERE false;
INSERT INTO entity_cooccurrences VALUES (t.id('A'), t.id('B'))
ON CONFLICT (entity_id_1, entity_id_2) DO UPDATE SET entity_id_1 = excluded.entity_id_1;
SELECT is(t.queue(), '', 'statements that change nothing queue nothing');

:next
SELECT t.drop('u1');
SELECT is(t.queue(), 'postings fresh u1: A B', 'a deleted unit');

:next
DELETE FROM chunks WHERE chunk_id = 'u1';
SELECT is(t.queue(), 'postings fresh u1: A B', 'a deleted chunk');

:next
DELETE FROM documents WHERE id = 'u1';
SELECT is(t.queue(), 'postings fresh u1: A B', 'a deleted document');

:next
DELETE FROM documents;
SELECT is(t.queue(), 'postings fresh u1: A B; postings fresh u2: C', 'a bulk delete');

:next
MERGE INTO unit_entities USING (SELECT t.id('C')) m (id) ON entity_id = m.id WHEN MATCHED THEN DELETE;
SELECT is(t.queue(), 'postings fresh u2: C', 'a MERGE');

:next
TRUNCATE unit_entities;
SELECT t.collect();
SELECT is(t.queue(), 'rescan young entities; rescan young pairs', 'TRUNCATE leads to a rescan');

:next
SELECT t.entity('D');
SELECT is(t.queue(), 'changes young: D', 'a new entity');

:next
SELECT t.entity('D'), t.forget();
UPDATE entities SET id = t.id('E') WHERE id = t.id('D');
SELECT is(t.queue(), 'changes young: E', 'an entity with a new id');

:next
SELECT t.pair('A', 'C');
SELECT is(t.queue(), 'pairs young: A-C', 'a new pair');

:next
UPDATE entity_cooccurrences SET entity_id_2 = t.id('C');
SELECT is(t.queue(), 'pairs young: A-C', 'a repointed pair');

:next
INSERT INTO memory_links VALUES (t.id('u1'), t.id('u2'), 'temporal', 1, 'b'), (t.id('u2'), t.id('u1'), 'causes', 1, 'b');
DELETE FROM memory_links;
SELECT is(t.queue(), 'units ready: u1', 'a deleted temporal link, and no other kind');

:next
TRUNCATE memory_links;
SELECT t.collect();
SELECT is(t.queue(), 'units ready: u1 u2', 'truncated links');

:next
ALTER TABLE entities RENAME bank_id TO tenant;
SELECT t.drop('u1');
SELECT is(t.queue(), 'postings fresh u1: A B', 'a delete goes through when the bank cannot be read');
ALTER TABLE entities RENAME tenant TO bank_id;
SELECT t.collect('b');
SELECT is(t.graph(), 'C |', 'and a run of that bank still finds it');

:next
CREATE FUNCTION public.cardinality(uuid[]) RETURNS integer LANGUAGE sql RETURN 1 / (random() * 0)::integer;
SELECT lives_ok('TRUNCATE memory_links; DELETE FROM documents', 'triggers call none of the host''s functions');

ROLLBACK;
