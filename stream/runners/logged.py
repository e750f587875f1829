"""Scoring the suggestions that came with the posts."""

import numpy as np

from tagstream.models.answers import clean_ranking
from tagstream.models.logged import Logged
from tagstream.posts.errors import InputError
from tagstream.stream.engine.lane import RoundPlan
from tagstream.stream.runners.base import ModelRunner, RoundOutput, from_lists
from tagstream.stream.scoring.metrics import outcome_of


class LoggedRunner(ModelRunner):
    def __init__(self, model: Logged, top: int) -> None:
        self.model, self.top = model, top

    def run_round(self, plan: RoundPlan) -> RoundOutput:
        columns = plan.batch.columns
        recommended, outcomes = [], []
        if len(columns):
            if "suggested" not in columns.schema.names:
                raise InputError(
                    "the model logged needs each post's `suggested` field, which these posts lack; "
                    "name the field with --suggested-field"
                )
            recommended = [clean_ranking(s, self.top) for s in columns["suggested"].to_pylist()]
            outcomes = list(map(outcome_of, recommended, columns["tags"].to_pylist()))
        no_time = np.zeros(len(columns), np.int64)
        return RoundOutput(
            np.array(outcomes, np.int64), no_time, no_time[:0], from_lists(recommended)
        )
