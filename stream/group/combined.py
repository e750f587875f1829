"""A group's result: the scores of its partitions, added up."""

from collections import Counter
from typing import Any

from tagstream.posts.errors import InputError
from tagstream.posts.identity.versions import caveats_of
from tagstream.stream.findings.summary import tables
from tagstream.stream.findings.table import make_folder, save_tables
from tagstream.stream.group.log import GroupLog
from tagstream.stream.result import Result, counted, figures_of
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
    with GroupLog(spec.kafka.cluster, spec.group) as group_log:
        group_log.refresh()
        topic = spec.kafka.topic
        if group_log.config and topic not in (None, read := group_log.config.origin["topic"]):
            raise InputError(f"group {spec.group} reads {read}, not {topic}")
        result = combined(group_log)
    result.add_metrics(spec.metrics)
    if spec.save_tables:
        save_tables(tables(result), spec.save_tables, ())
    return result


def combined(group_log: GroupLog) -> Result:
    """Counts of outcomes add exactly. Rolling windows do not, so the result has none."""
    config, partitions = group_log.config, group_log.counted
    if config is None:
        raise InputError(
            f"group {group_log.group} has no results in Kafka at {group_log.cluster.address}"
        )
    boards = {name: Scoreboard(config.settings["top"], RollingWindow()) for name in config.models}
    for scores in partitions.values():
        for place, part in scores.boards.items():
            board = boards[config.models[place]]
            board.total.counts.update(part.total.counts)
            board.late.counts.update(part.late.counts)
            board.seconds += part.seconds
    figures = {name: figures_of(board) for name, board in boards.items()}
    for model in figures.values():
        del model["rolling"]
        model["errors"] = 0  # a group takes no model whose calls may fail

    source = list(partitions.values())[-1].source if partitions else {}
    counts = sum((Counter(scores.counts) for scores in partitions.values()), Counter[str]())
    caveats = [*source.get("caveats", ()), *caveats_of(counts, config.identity.get("--settle"))]
    ended = {p for p, scores in partitions.items() if scores.ended_at is not None}
    if going := len(set(range(config.partitions)) - ended):
        caveats.append(f"{going} of {config.partitions} partition(s) have not come to an end.")
    posts = {str(p): partitions[p].posts for p in sorted(partitions)}
    result = Result(
        data=source.get("name", f"topic {config.origin['topic']}"),
        posts=sum(posts.values()),
        rejected=source.get("rejected", 0) + sum(scores.rejected for scores in partitions.values()),
        late=sum(scores.late for scores in partitions.values()),
        synthetic=source.get("synthetic", False),
        interrupted=False,
        fingerprint=source.get("fingerprint"),
        caveats=caveats,
        settings=dict(config.settings),
        models=figures,
        scores={name: board.total for name, board in boards.items()},
        **counted(counts),
    )
    result.extras["group"] = {"name": group_log.group, "ended": not going, "posts": posts}
    return result
