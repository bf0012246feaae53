-- The type itself stays as it is, because a writer that runs a trigger would wait for a change of it.
COMMENT ON COLUMN graphprune._ref.form IS
    'foreign key, key, text (which spells an integer or uuid), array, json, or expression for any other terms.';
COMMENT ON COLUMN graphprune._ref.path IS
    'How its values are found: a JSON path, or a JSON object of expressions (see describe/terms.sql).';
