"""Looking at a consumer group from outside."""

from contextlib import closing, suppress

from kafka.errors import RetriableError

from tagstream.transport import clients


def members(cluster, group):
    """How many members the group has, or 0 unless it is stable."""
    with closing(clients.admin(cluster)) as admin, suppress(RetriableError):
        found = admin.describe_groups([group])[group]
        if found["group_state"] == "Stable":
            return len(found["members"])
    return 0
