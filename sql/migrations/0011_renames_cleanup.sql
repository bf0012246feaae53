-- A row whose key or name changes while it waits is no longer followed. Writers that began before the upgrade have
-- gone on noting renames until now.
DROP TABLE graphprune_private._renames;
DELETE FROM graphprune._changed_entities WHERE reason = 'renamed';
