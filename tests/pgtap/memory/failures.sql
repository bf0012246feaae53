\ir prelude.psql
SELECT plan(32);
SAVEPOINT start;

SELECT t.unit('u1', t.names('e', 50)), t.drop('u1');
CREATE TRIGGER host BEFORE DELETE ON entities FOR EACH ROW EXECUTE FUNCTION t.refuse('e17');
SELECT t.collect();
SELECT is(t.graph(), 'e17 |', 'a host trigger raises for one of 50 orphans, and 49 go');
SELECT results_eq('SELECT due, failing, error FROM graphprune.status WHERE bank = ''b''', $$VALUES (0::bigint, 1::bigint, 'the host says no (SQLSTATE P0001)')$$, 'the one is backed off, with its error');
SELECT matches((SELECT problem FROM graphprune.problems), '1 failing.*the host says no', 'which is a problem');
DROP TRIGGER host ON entities;
SELECT t.pass('1 second'), t.collect();
SELECT is(t.graph(), '|', 'it goes when the cause does');
SELECT is_empty('TABLE graphprune.problems', 'and so does the problem');

:next
SELECT t.unit('u1', 'A B C'), t.drop('u1');
CREATE CONSTRAINT TRIGGER host AFTER DELETE ON entities INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION t.refuse('B');
SELECT t.collect();
SELECT is(t.graph(), 'B |', 'a deferred check is isolated too');

:next
SELECT t.unit('u1', 'A B C D'), t.unit('a', 'A'), t.unit('b', 'B'), t.unit('c', 'C'), t.drop('u1');
CREATE TRIGGER host BEFORE DELETE ON entity_cooccurrences FOR EACH ROW EXECUTE FUNCTION t.refuse('A');
SELECT t.collect();
SELECT is(t.graph(), 'A B C D | A-B A-C A-D', 'so are pairs, and an orphan stays while one of its pairs does');
DROP TRIGGER host ON entity_cooccurrences;
SELECT t.pass('1 second'), t.collect();
SELECT is(t.graph(), 'A B C |', 'all are tried again');

:next
CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER host BEFORE DELETE ON entities FOR EACH ROW EXECUTE FUNCTION veto();
SELECT t.unit('u1', 'A'), t.forget(), t.drop('u1');
SELECT is((graphprune.prune_batch('public')).orphan_entities_pruned, 0::bigint, 'a silent veto is not counted');
SELECT is(t.queue(), 'entity retry: A', 'nor forgotten');

:next
SELECT t.unit('u1', 'A B'), t.drop('u1');
SAVEPOINT start;
PREPARE batch AS SELECT graphprune.prune_batch('public');

ALTER TABLE unit_entities DROP CONSTRAINT unit_entities_entity_id_fkey;
SELECT throws_like('batch', '%unit_entities.entity_id has no enforced%', 'refuses without the postings'' key');
SELECT matches((SELECT hint FROM graphprune.problems), 'ADD FOREIGN KEY', 'and status has the fix');

:next
ALTER TABLE entity_cooccurrences ALTER CONSTRAINT entity_cooccurrences_entity_id_2_fkey DEFERRABLE;
SELECT throws_like('batch', '%entity_id_2 has no enforced, non-deferrable%', 'with a deferrable key');

:next
CREATE TABLE labels (a uuid, b uuid, FOREIGN KEY (a, b) REFERENCES entity_cooccurrences);
SELECT throws_like('batch', '%of public.labels points at%', 'with a key into the pairs');

:next
DROP INDEX unit_entities_entity_id_unit_id_idx;
CREATE INDEX ON unit_entities (entity_id, unit_id) WHERE unit_id > t.id('x');
CREATE INDEX ON unit_entities (entity_id) INCLUDE (unit_id);
SELECT throws_like('batch', '%no index on (entity_id, unit_id)', 'without a whole index');

:next
DROP INDEX entity_cooccurrences_entity_id_2_idx;
CREATE INDEX ON entity_cooccurrences USING hash (entity_id_2);
SELECT throws_like('batch', '%no index on (entity_id_2)', 'without an ordered index');

:next
CREATE TABLE more_postings () INHERITS (unit_entities);
SELECT throws_like('batch', '%unit_entities takes part in inheritance%', 'with an inherited table');

:next
ALTER TABLE unit_entities ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT throws_like('batch', '%unit_entities has row-level security%', 'when postings could be hidden');

:next
CREATE TABLE notes (entity uuid REFERENCES entities ON DELETE CASCADE);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT throws_like('batch', 'public.notes has row-level security%', 'when rows that keep an entity could be hidden');

:next
DROP TABLE unit_entities;
SELECT throws_like('batch', 'public.unit_entities does not exist', 'without a table');

:next
SELECT throws_like($$SELECT graphprune.prune_batch('nowhere')$$, 'no graph is attached in schema ''nowhere''%', 'an unknown graph');
SELECT throws_ok($$SELECT graphprune.prune_batch('public', batch_size => 0)$$, '22023', NULL, 'an empty batch');

:next
ALTER TABLE unit_entities DISABLE TRIGGER graphprune_delete;
DROP TRIGGER graphprune_insert ON entities;
SELECT is((SELECT count(*) FROM graphprune.problems WHERE problem LIKE 'trigger%missing or disabled'), 2::bigint, 'a lost trigger is a problem');
SELECT t.forget(), graphprune.attach('public');
SELECT is_empty('TABLE graphprune.problems', 'that attach repairs');
SELECT is(t.queue(), 'rescan young entities; rescan young pairs', 'with a rescan');

:next
SELECT graphprune.create_graph('gone');
DROP SCHEMA gone CASCADE;
SELECT results_eq('SELECT graph, problem FROM graphprune.problems', $$VALUES ('gone', 'schema ''gone'' does not exist')$$, 'a vanished graph is a problem');
SELECT graphprune.detach('gone');
SELECT is_empty('TABLE graphprune.problems', 'until it is detached');

:next
SELECT t.pass('6 minutes');
SELECT matches((SELECT problem FROM graphprune.problems), '^nobody is draining', 'so is a backlog that nobody drains');
SELECT graphprune._announce('worker', 'public', NULL, gen_random_uuid(), 'prune.queued', 0, '{"entities_examined": 1}');
SELECT is_empty('TABLE graphprune.problems', 'but not one that is being drained');

:next
SELECT graphprune.pause('public');
SELECT is(graphprune.prune_batch('public')::text, '(0,0,0,0,0,f)', 'a paused graph is left undrained');
SELECT graphprune.resume('public'), t.collect();
SELECT is(t.graph(), '|', 'until it is resumed');

:next
SELECT count((graphprune._announce('run', 'public', NULL, run, 'x'), graphprune._record(run, 'x', 0, '{}', 'done'))::text)
FROM (SELECT gen_random_uuid() FROM generate_series(1, 1500)) runs (run);
SELECT ok((SELECT count(*) BETWEEN 980 AND 1000 FROM graphprune.runs), 'the history is bounded');

ROLLBACK;
