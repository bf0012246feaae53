-- A table may use itself.
\ir prelude.psql
SELECT plan(8);

SELECT for_each(variant, $$
    SELECT tags();
    ALTER TABLE tag ADD parent integer {foreign_key};
    CREATE INDEX ON tag (parent);
    UPDATE tag SET parent = ({'parents'}::integer[])[id];
    SELECT graphprune.attach_table('tag', uses => {'uses'});
    DELETE FROM post_tag WHERE post = 1;
    SELECT left_in('tag');
    SELECT is(left_in('tag'), '{survivors} unused', {'rule'});
$$) FROM (
    SELECT *
    FROM (VALUES ('REFERENCES tag', NULL), ('', '{tag.parent}')) use (foreign_key, uses), (VALUES
        ('{2, 3, NULL}', 'a b c', 'a used child keeps its line'),
        ('{NULL, 3, NULL}', 'a', 'a dead line goes'),
        ('{NULL, 2, 2}', 'a', 'a row does not keep itself'),
        ('{NULL, 3, 2}', 'a b c', 'a ring keeps itself')
    ) tree (parents, survivors, rule)
) variant \gexec
