"""A group's result: the accounts of its partitions, added up."""

from tagstream.posts.errors import InputError
from tagstream.stream.group.log import GroupLog
from tagstream.stream.result import Result, figures_of
from tagstream.stream.scoring.scoreboard import RollingWindow, Scoreboard
from tagstream.transport.settings import Cluster


def combine(cluster: Cluster, group: str, topic: str | None = None) -> Result:
    """What a group's workers have counted so far. It only reads. `topic` is checked if given."""
    with GroupLog(cluster, group) as ledger:
        ledger.refresh()
        if ledger.charter and topic not in (None, ledger.charter.origin["topic"]):
            raise InputError(f"group {group} reads {ledger.charter.origin['topic']}, not {topic}")
        return combined(ledger)


def combined(ledger: GroupLog) -> Result:
    """Counts of outcomes add exactly. Rolling windows do not, so the result has none."""
    charter, accounts = ledger.charter, ledger.accounts
    if charter is None:
        raise InputError(
            f"group {ledger.group} has no results in Kafka at {ledger.cluster.address}"
        )
    boards = {name: Scoreboard(charter.settings["top"], RollingWindow()) for name in charter.models}
    for account in accounts.values():
        for place, part in account.boards.items():
            board = boards[charter.models[place]]
            board.total.counts.update(part.total.counts)
            board.late.counts.update(part.late.counts)
            board.seconds += part.seconds
    figures = {name: figures_of(board) for name, board in boards.items()}
    for model in figures.values():
        del model["rolling"]

    source = list(accounts.values())[-1].source if accounts else {}
    caveats = list(source.get("caveats", ()))
    ended = {p for p, account in accounts.items() if account.ended_at is not None}
    if going := len(set(range(charter.partitions)) - ended):
        caveats.append(f"{going} of {charter.partitions} partition(s) have not come to an end.")
    posts = {str(p): accounts[p].posts for p in sorted(accounts)}
    return Result(
        data=source.get("name", f"topic {charter.origin['topic']}"),
        posts=sum(posts.values()),
        rejected=source.get("rejected", 0) + sum(a.rejected for a in accounts.values()),
        late=sum(account.late for account in accounts.values()),
        synthetic=source.get("synthetic", False),
        interrupted=False,
        caveats=caveats,
        settings=dict(charter.settings),
        models=figures,
        scores={name: board.total for name, board in boards.items()},
        extras={"group": {"name": ledger.group, "ended": not going, "posts": posts}},
    )
