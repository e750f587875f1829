"""Scoring the suggestions that came with the posts."""

import numpy as np
import pyarrow as pa

from tagstream.models.answers import clean_ranking
from tagstream.models.logged import Logged
from tagstream.posts.errors import InputError
from tagstream.stream.engine.lane import RoundPlan
from tagstream.stream.runners.base import ModelRunner, RoundOutput
from tagstream.stream.runners.spans import SpanRunner
from tagstream.stream.scoring.metrics import outcome_of


class LoggedRunner(ModelRunner):
    most_posts = SpanRunner.most_posts

    @staticmethod
    def accepts(model: object) -> bool:
        return isinstance(model, Logged)

    def run_round(self, plan: RoundPlan) -> RoundOutput:
        columns, top = plan.batch.columns, self.settings.top
        recommended, outcomes = [], []
        if len(columns):
            if "suggested" not in columns.schema.names:
                raise InputError(
                    "the model logged needs each post's `suggested` field, which these posts lack; "
                    "name the field with --suggested-field"
                )
            recommended = [clean_ranking(tags, top) for tags in columns["suggested"].to_pylist()]
            outcomes = list(map(outcome_of, recommended, columns["tags"].to_pylist()))
        no_time = np.zeros(len(columns), np.int64)
        return RoundOutput(
            np.array(outcomes, np.int64),
            no_time,
            no_time[:0],
            lambda rows: pa.array(recommended[rows], pa.list_(pa.string())),
            lambda: pa.nulls(len(columns), pa.list_(pa.float64())),
        )
