\ir prelude.psql
SELECT plan(15);
SAVEPOINT start;

CREATE TABLE notes (entity uuid REFERENCES entities ON DELETE CASCADE);
SELECT t.unit('u1', 'E F'), t.unit('u2', 'F');
INSERT INTO notes VALUES (t.id('E'));
SELECT t.drop('u1'), t.collect();
SELECT is(t.graph(), 'E F |', 'a key made after the install keeps an entity, but not its pairs');
SELECT is((SELECT count(*) FROM notes), 1::bigint, 'and its row stays');
SELECT results_eq($$SELECT orphan_entities, kept_entities FROM graphprune.audit('public')$$, 'VALUES (0::bigint, 1::bigint)', 'the audit lists it apart');
SELECT matches((SELECT problem FROM graphprune.problems), 'public.notes \(entity\).*no index', 'status says that the key has no index');
CREATE INDEX ON notes (entity);
SELECT is_empty('TABLE graphprune.problems', 'until it has one');
SELECT t.unit('u3', 'E'), t.drop('u3'), t.collect(), t.pass('2 hours'), t.collect(), t.pass('1 second'), t.collect();
SELECT is(t.queue(), 'entity retry: E', 'it waits in one row, however often it is queued');
SELECT is((SELECT tries FROM graphprune._queued), 3, 'and the backoff grows');
DELETE FROM notes;
SELECT t.pass('1 minute'), t.collect();
SELECT is(t.graph(), 'F |', 'it goes once the row does');

:next
ALTER TABLE entities ADD parent uuid REFERENCES entities ON DELETE SET NULL;
SELECT t.unit('u1', 'P'), t.unit('u2', 'C');
UPDATE entities SET parent = t.id('P') WHERE id = t.id('C');
SELECT t.drop('u1'), t.collect();
SELECT is(t.graph(), 'C P |', 'a parent key keeps the parent');
SELECT t.drop('u2'), t.collect(), t.pass('1 minute'), t.collect();
SELECT is(t.graph(), '|', 'which goes after its child');

:next
ALTER TABLE entities ADD UNIQUE (canonical_name, bank_id);
CREATE TABLE "Alias es" (bank text, "Name" text, FOREIGN KEY ("Name", bank) REFERENCES entities (canonical_name, bank_id) ON DELETE CASCADE)
PARTITION BY LIST (bank);
CREATE TABLE aliases PARTITION OF "Alias es" DEFAULT;
SELECT t.unit('u1', 'A B');
INSERT INTO aliases VALUES ('b', 'A');
SELECT t.drop('u1'), t.collect();
SELECT is(t.graph(), 'A |', 'so does a composite key to other columns, from a partitioned table');

:next
ALTER TABLE unit_entities ADD via uuid REFERENCES entities ON DELETE CASCADE;
SELECT t.unit('u1', 'A'), t.unit('u2', 'B');
UPDATE unit_entities SET via = t.id('A');
SELECT t.drop('u1'), t.collect();
SELECT is(t.graph(), 'A B |', 'and a second key of the postings');

:next
ALTER TABLE memory_links ADD entity_id uuid REFERENCES entities;
SELECT t.unit('u1', 'A'), t.unit('u2');
INSERT INTO memory_links VALUES (t.id('u1'), t.id('u2'), 'entity', 1, 'b', t.id('A'));
SELECT t.unpost('u1', 'A'), t.collect();
SELECT is(t.graph() || (SELECT count(*) FROM memory_links), '|0', 'a link does not keep its entity, and goes with it');

:next
CREATE TABLE invalidated_memory_units (entity_ids uuid[]);
SELECT t.unit('u1', 'A B');
INSERT INTO invalidated_memory_units VALUES (ARRAY[t.id('A'), NULL]), (NULL);
SELECT graphprune.attach('public'), t.drop('u1'), t.collect();
SELECT is(t.graph(), 'A |', 'an archived memory keeps what it names');
DELETE FROM invalidated_memory_units;
SELECT t.collect();
SELECT is(t.graph(), '|', 'until it goes');

ROLLBACK;
