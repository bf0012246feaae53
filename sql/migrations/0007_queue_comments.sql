-- Comments on the tables of 0002, so that sql/schema.sql and \d+ explain them. No writer waits for a comment.

COMMENT ON TABLE graphprune._queued IS
    'What all queued work has in common. It has no rows of its own: each kind is a table that inherits from it. '
    'Writers only append. No key is unique, or they would wait for each other, and there is no foreign key, or every '
    'transaction would lock its graph''s row.';
COMMENT ON COLUMN graphprune._queued.counted_from IS 'When its grace began or, for a retry, when it is due.';
COMMENT ON COLUMN graphprune._queued.size IS 'How many entities, pairs or units the row stands for.';
COMMENT ON COLUMN graphprune._queued.kind IS 'Names the inheriting table that the row is in.';
COMMENT ON COLUMN graphprune._queued.state IS
    'With no bank yet: fresh (due at once) or young (due after the grace). With its bank: ready (due at once), '
    'grace (due after the grace) or retry (due at counted_from).';
COMMENT ON COLUMN graphprune._queued.reason IS
    'Why it was queued, which decides whether it waits for the grace, and whether what is deleted is saved.';
COMMENT ON COLUMN graphprune._queued.bank IS
    'A label for taking turns, never a filter on host tables. NULL while unknown, and empty for a table graph.';
COMMENT ON COLUMN graphprune._queued.setback IS 'Why the last batch that tried it could not settle it.';

COMMENT ON TABLE graphprune._changed_entities IS 'These entities are new, lost a use, or were named by an operator.';
COMMENT ON COLUMN graphprune._changed_entities.targets IS 'The columns that `keys` holds values of. NULL: the key.';

COMMENT ON TABLE graphprune._unused_entities IS 'This entity was seen with no use.';

COMMENT ON TABLE graphprune._lost_postings IS
    'These entities lost their postings in this unit or, where it is NULL, in units unknown.';

COMMENT ON TABLE graphprune._doubted_pairs IS 'These pairs may have lost the last unit that names both ends.';
COMMENT ON COLUMN graphprune._doubted_pairs.lot IS 'Rows of one lot share their first ends, and are judged together.';

COMMENT ON TABLE graphprune._thinned_units IS 'These units lost links.';

COMMENT ON TABLE graphprune._rescans IS 'A whole table is to be read again.';
COMMENT ON COLUMN graphprune._rescans.next_key IS 'Where to go on from. Empty: from the start.';

COMMENT ON TABLE graphprune._gaps IS 'Uses went that a trigger could not name.';
COMMENT ON COLUMN graphprune._gaps.file IS
    'After a TRUNCATE, the table''s new data file. With the reason new_partition, that partition''s.';

COMMENT ON TABLE graphprune._run IS
    'A run, in flight or ended. A running row is a lease, on which only scheduling rests, and never safety.';
COMMENT ON COLUMN graphprune._run.number IS 'It is only shown, because a restore can wind a sequence back.';
COMMENT ON COLUMN graphprune._run.heard_at IS 'When it last reported. A run that stays silent is taken to have died.';

COMMENT ON TABLE graphprune._returns IS 'How many entities came back. Writers append, and collectors add the rows up.';

COMMENT ON TYPE graphprune._pair IS 'Two entities that occur together.';
COMMENT ON DOMAIN graphprune._ids IS 'Lets an array hold lists of different lengths.';
