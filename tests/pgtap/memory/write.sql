\ir prelude.psql
SELECT plan(38);
SAVEPOINT start;

CREATE FUNCTION chunk(text text, VARIADIC names text[]) RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('text', text, 'units', jsonb_build_array(jsonb_build_object('text', text, 'entities', names)));
CREATE FUNCTION write(VARIADIC chunks jsonb[]) RETURNS text LANGUAGE sql
RETURN graphprune.write_document('public', 'b', 'd', to_jsonb(chunks));
CREATE VIEW names AS SELECT string_agg(canonical_name, ' ' ORDER BY lower(canonical_name)) FROM entities;
SAVEPOINT start;

CREATE TABLE resolved AS
SELECT * FROM graphprune.resolve_entities('public', 'b', ARRAY['Bob', ' ada', E'ADA\t', U&'bob\00a0']) WITH ORDINALITY;
SELECT results_eq(
    'SELECT name, canonical_name FROM resolved JOIN entities ON id = entity_id ORDER BY ordinality',
    $$VALUES ('Bob', 'Bob'), (' ada', 'ada'), (E'ADA\t', 'ada'), (U&'bob\00a0', 'Bob')$$,
    'every name comes back, as given and in order');
SELECT is((TABLE names), 'ada Bob', 'case and surrounding space are ignored');
SELECT is((SELECT entity_id FROM graphprune.resolve_entities('public', 'b', '{BOB}')), (SELECT id FROM entities WHERE canonical_name = 'Bob'), 'an existing entity is found');
SELECT isnt((SELECT entity_id FROM graphprune.resolve_entities('public', 'c', '{BOB}')), (SELECT id FROM entities WHERE canonical_name = 'Bob'), 'in its own bank only');
SELECT is((SELECT count(entity_id) FROM graphprune.resolve_entities('public', 'b', '{İzmir, izmir, İZMİR, ß, SS}')), 5::bigint, 'the database decides what is the same name');
SELECT is_empty($$SELECT * FROM graphprune.resolve_entities('public', 'b', '{}')$$, 'no names, no rows');
SELECT throws_ok($$SELECT graphprune.resolve_entities('public', 'b', '{" "}')$$, '22023', NULL, 'a blank name is refused');
SELECT throws_ok($$SELECT graphprune.resolve_entities('public', 'b', ARRAY[repeat('x', 513)])$$, '22023', NULL, 'and one that is too long');
DROP INDEX entities_bank_id_lower_idx;
SELECT throws_like($$SELECT graphprune.resolve_entities('public', 'b', '{new}')$$, '%needs%unique index%', 'it needs the unique index');

:next
SELECT is(write(chunk('one', 'Ada', 'Bob', 'ada'), chunk('two', 'Cy'), chunk('two', 'Cy')), '(3,0,0,3)', 'a document is written');
SELECT is(ARRAY[(SELECT count(*) FROM unit_entities), (SELECT count(*) FROM entity_cooccurrences)], '{4, 1}', 'with its postings and pairs');
CREATE TABLE before AS SELECT id, text FROM memory_units;
SELECT is(graphprune.missing_chunks('public', 'b', 'd', '{two, new, two, two}'), '{2, 4}', 'repeated chunks match one for one');
SELECT is(write('{"text": "two"}', chunk('new', 'Di')), '(1,1,2,1)', 'writing it again replaces only what changed');
SELECT results_eq('SELECT u.text, chunk_index FROM memory_units u JOIN before USING (id) JOIN chunks USING (chunk_id)', $$VALUES ('two', 0)$$, 'the unchanged unit keeps its id, in its new place');
SELECT t.collect();
SELECT is((TABLE names), 'Cy Di', 'what it dropped is collected');
SELECT throws_ok($$SELECT write(chunk('other', 'Eve'), chunk('bad', ''))$$, '22023', NULL, 'a failure');
SELECT is((SELECT string_agg(text, ' ' ORDER BY text) FROM memory_units), 'new two', 'leaves the old version whole');
SELECT throws_ok($$SELECT write('{"text": "unknown"}')$$, '40001', NULL, 'a new chunk needs its units');
SELECT throws_like($$SELECT write(chunk('wide', VARIADIC string_to_array(t.names('e', 1001), ' ')))$$, '%at most 1000 entities', 'a unit has a limit');
SELECT is(graphprune.write_document('public', 'b', 'd', '[]')::text, '(0,0,2,0)', 'no chunks empties it');

:next
SELECT write('{"text": "a", "units": [{"text": "x", "event_date": "2026-01-01T00:00"}, {"text": "y", "event_date": "2026-01-01T06:00Z"}]}');
SELECT results_eq('SELECT link_type, weight FROM memory_links', $$VALUES ('temporal', 0.75::float8), ('temporal', 0.75)$$, 'new units are linked');

:next
SELECT write('{"text": "a", "units": [{"text": "x", "fact_type": "experience"}, {"text": "y", "fact_type": null}]}');
SELECT results_eq('SELECT fact_type FROM memory_units ORDER BY text', $$VALUES ('experience'), ('world')$$, 'a unit''s type is stored');
SELECT throws_like($$SELECT write('{"text": "b", "units": [{"text": "x", "fact_type": ""}]}')$$, 'fact_type must be%', 'and cannot be empty');

:next
CREATE FUNCTION many(n integer, unit jsonb) RETURNS jsonb LANGUAGE sql
RETURN jsonb_build_object('text', 'many', 'units', array_fill(unit, ARRAY[n]));
SELECT throws_like($$SELECT write(many(100001, '{"text": "x"}'))$$, '%100,000 units%', 'a document''s units have a limit');
SELECT throws_like(
    $$SELECT write(many(11, chunk('x', VARIADIC string_to_array(t.names('e', 1000), ' ')) -> 'units' -> 0))$$,
    '%5,000,000 pairs%', 'and so have its pairs');

:next
SELECT write(chunk('one', 'Ada', 'Bob')), graphprune.write_document('public', 'c', 'd', jsonb_build_array(chunk('one', 'Cy')));
SELECT is(graphprune.delete_document('public', 'b', 'd'), true, 'a document is deleted');
SELECT is(graphprune.delete_document('public', 'b', 'd'), false, 'once');
SELECT t.collect();
SELECT is((TABLE names), 'Cy', 'in its own bank only, and its entities are collected');

:next
CREATE FUNCTION embed(bank text, document text, VARIADIC embeddings jsonb[]) RETURNS integer LANGUAGE sql
RETURN (graphprune.write_document('public', bank, document, (
    SELECT jsonb_agg(jsonb_build_object('text', e::text, 'units', jsonb_build_array(jsonb_build_object('text', 'x', 'embedding', e))))
    FROM unnest(embeddings) e
))).units_written;
SELECT throws_like($$SELECT embed('b', 'd', '[1, 2]', '[1, 2, 3]')$$, '%one length%', 'a document cannot mix lengths of embedding');
SELECT is(embed('b', 'd', '[1, 2]', 'null'), 2, 'though it may leave one out');
SELECT throws_like($$SELECT embed('b', 'e', '[1, 2, 3]')$$, '%not both 2 and 3', 'nor can a bank');
SELECT is(embed('c', 'e', '[1, 2, 3]'), 1, 'another bank has its own length');
SELECT is(embed('b', 'd', '[1, 2, 3]'), 1, 'and the length goes with its last embedding');

:next
SELECT throws_like($$SELECT graphprune.create_graph('wide', 2001)$$, 'dimensions must be 1 to 2000%', 'pgvector''s limit is named');
SELECT throws_like($$SELECT graphprune.create_graph('flat', 0)$$, 'dimensions must be 1 to 2000%', 'at either end');

:next
ALTER TABLE documents RENAME CONSTRAINT graphprune_documents_pkey TO hosts_own;
SELECT throws_like($$SELECT write(chunk('one', 'Ada'))$$, '%belong to a host application%', 'a host''s tables are refused');
SELECT throws_like($$SELECT graphprune.delete_document('public', 'b', 'd')$$, '%belong to a host application%', 'for a delete too');
SELECT throws_like($$SELECT graphprune.create_graph('public')$$, '%already exists, and is not a built-in table', 'and not made over');

ROLLBACK;
