"""Install graphprune, or upgrade it to 0.4.0.

This folder is for a host's own yoyo, as the source package:graphprune:migrations. yoyo applies a file once, so each
release adds one like this. It has no __init__.py, which yoyo would take for a migration.
"""

from yoyo import step

from graphprune.db.migrate import script

# yoyo would never come back to finish an upgrade that it has recorded.
step(script(unfinished_is_an_error=True))
