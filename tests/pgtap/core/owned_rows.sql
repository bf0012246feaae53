-- An entity may own rows, which go and return with it.
\ir prelude.psql
SELECT plan(25);

SELECT for_each(variant, $$
    SELECT tags();
    CREATE TABLE translation (tag_id integer REFERENCES tag {action}, word text, PRIMARY KEY (tag_id, word));
    INSERT INTO translation VALUES (1, 'un'), (2, 'deux'), (2, 'zwei'), (4, 'quatre');
    SELECT graphprune.attach_table('tag', owns => '{translation.tag_id}');
    DELETE FROM post_tag WHERE post = 1;
    DELETE FROM translation WHERE word = 'quatre';
    SELECT is(left_in('tag'), 'a unused', 'an owned row keeps nothing, and its loss queues nothing');
    SELECT is(list('SELECT word FROM translation'), 'un', 'owned rows go with their entity');
    INSERT INTO translation VALUES (2, 'dos');
    SELECT is(list('SELECT word FROM translation'), 'deux dos un zwei', 'and return when another is written');
$$) FROM (VALUES
    (''), ('ON DELETE CASCADE'), ('ON DELETE RESTRICT'), ('DEFERRABLE INITIALLY DEFERRED')
) variant (action) \gexec

SELECT start_over(), tags();
CREATE TABLE see_also (source integer UNIQUE REFERENCES tag, target integer UNIQUE REFERENCES tag);
INSERT INTO see_also VALUES (2, 3);
SELECT graphprune.attach_table('tag', owns => '{see_also.source}');
DELETE FROM post_tag WHERE post = 1;
SELECT left_in('tag');
SELECT is(left_in('tag'), 'a unused', 'an owned row that goes releases what it used');

-- The tags a and b each own a state with no foreign key, a body that has an alert, and a remark that has their name.
CREATE FUNCTION t.owners() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    CREATE TABLE tag (id bigint PRIMARY KEY, name text NOT NULL UNIQUE);
    CREATE TABLE tagged (tag_id bigint PRIMARY KEY REFERENCES tag ON DELETE CASCADE);
    CREATE TABLE state (of bigint PRIMARY KEY);
    CREATE TABLE body (id integer PRIMARY KEY, version bigint UNIQUE REFERENCES tag);
    CREATE TABLE alert (body_id integer PRIMARY KEY REFERENCES body);
    CREATE TABLE remark (about text, word text, UNIQUE (word, about));
    PERFORM graphprune.attach_table(
        'tag', owns => ARRAY['alert.body_id', 'body.version', 'state.of', 'remark.word=name WHERE about = ''tag''']);
    INSERT INTO tag VALUES (65, 'a'), (66, 'b');
    INSERT INTO tagged VALUES (65), (66);
    INSERT INTO state VALUES (65), (66);
    INSERT INTO body VALUES (1, 65), (2, 66);
    INSERT INTO alert VALUES (1), (2);
    INSERT INTO remark VALUES ('tag', 'a'), ('tag', 'b'), ('post', 'a');
END $$;

CREATE FUNCTION t.owned() RETURNS text[] LANGUAGE sql
RETURN ARRAY[
    list('TABLE state'), list('SELECT id FROM body'), list('TABLE alert'), list('SELECT about || word FROM remark')];

SELECT for_each(variant, $$
    SELECT owners();
    DELETE FROM tagged WHERE tag_id = 65;
    SELECT left_in('tag');
    SELECT is(left_in('tag'), 'b', 'no kind of owned row keeps its entity');
    SELECT is(owned(), '{66, 2, 2, posta tagb}', 'every kind goes with it');
    {comeback};
    SELECT is(owned(), '{65 66, 1 2, 1 2, posta taga tagb}', 'and every kind comes back with it');
$$) FROM (VALUES
    ('INSERT INTO tagged VALUES (65)'), ($$SELECT graphprune.restore('public.tag', '{65}')$$)
) variant (comeback) \gexec

SELECT start_over(), owners();
DELETE FROM alert;
DELETE FROM body;
DELETE FROM tag;
SELECT left_in('tag');
SELECT is(
    left_in('tag') || owned(), '{"", 65 66, "", "", posta taga tagb}',
    'owned rows stay when the host deletes their entity');

SELECT start_over(), owners();
DELETE FROM state;
DELETE FROM alert;
DELETE FROM tagged WHERE tag_id = 65;
SELECT left_in('tag');
SELECT left_in('tag');
SELECT throws_ok('INSERT INTO alert VALUES (1)', '23503', NULL, 'a write to the second level rescues nothing');
INSERT INTO state VALUES (65);
SELECT lives_ok('INSERT INTO alert VALUES (1)', 'a write to the first level brings the other owned rows back');
SELECT is(list('SELECT name FROM tag'), 'a b', 'and their entity');

SELECT start_over(), owners();
CREATE TABLE seen (thing bigint PRIMARY KEY);
CREATE TABLE alias (id integer PRIMARY KEY, of bigint UNIQUE);
SELECT matches(
    refusal($$SELECT graphprune.attach_table('state', uses => '{seen.thing}')$$), 'an attached table cannot be owned',
    'an owned table cannot be attached');
SELECT graphprune.attach_table('alias', uses => '{seen.thing}');
SELECT matches(
    refusal($$SELECT graphprune.attach_table('tag', owns => '{alias.of}')$$), 'an attached table cannot be owned',
    'an attached table cannot be owned');
