"""Filling a large graph in little time."""


def quickly(db, statement):
    """Runs it as a replica would, so that no foreign key is checked and no trigger fires."""
    db.superuser("SET session_replication_role = replica;" + statement)
