"""What a record says has happened to its post. Of two that are equally old, the lower is first."""

UNSTATED = 0
"""A plain record, which may be a new post or another version of one."""

SNAPSHOT = 1
"""The post was in the database when its changes began to be captured."""

CREATE = 2
UPDATE = 3
DELETE = 4
TOMBSTONE = 5
