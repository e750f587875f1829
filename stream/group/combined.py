"""A group's result: the accounts of its partitions, added up."""

from typing import Any

from tagstream.posts.errors import InputError
from tagstream.stream.findings.summary import tables
from tagstream.stream.findings.table import make_folder, save_tables
from tagstream.stream.group.log import GroupLog
from tagstream.stream.result import Result, figures_of
from tagstream.stream.scoring.scoreboard import Scoreboard
from tagstream.stream.settings import RollingWindow
from tagstream.stream.specs.run import CombineSpec
from tagstream.transport.settings import LOCAL


def combine(**options: Any) -> Result:
    """What a group's workers have counted so far, with the options of `tagstream combine`."""
    return run_combine(CombineSpec.of(**options))


def run_combine(spec: CombineSpec) -> Result:
    """It only reads. The topic is checked if it is given."""
    if spec.group is None or spec.kafka.kafka in (None, LOCAL):
        raise InputError("name the workers' cluster and group with --kafka HOST:PORT --group NAME")
    make_folder(spec.save_tables)
    with GroupLog(spec.kafka.cluster, spec.group) as ledger:
        ledger.refresh()
        topic = spec.kafka.topic
        if ledger.charter and topic not in (None, read := ledger.charter.origin["topic"]):
            raise InputError(f"group {spec.group} reads {read}, not {topic}")
        result = combined(ledger)
    result.add_metrics(spec.metrics)
    if spec.save_tables:
        save_tables(tables(result), spec.save_tables, ())
    return result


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
        model["errors"] = 0  # a group takes no model whose calls may fail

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
        fingerprint=source.get("fingerprint"),
        caveats=caveats,
        settings=dict(charter.settings),
        models=figures,
        scores={name: board.total for name, board in boards.items()},
        extras={"group": {"name": ledger.group, "ended": not going, "posts": posts}},
    )
