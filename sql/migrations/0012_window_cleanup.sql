-- A row is now shown for as long as it is saved, so the views no longer read this one.
DROP VIEW IF EXISTS graphprune._window_starts;
