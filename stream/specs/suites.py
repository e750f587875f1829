"""Each paper's experiment: its models, measures and tests. Its protocol is the replayer's."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Suite:
    name: str
    models: Mapping[str, str]
    """Each model's description, and what the paper calls it."""

    metrics: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...]
    """The differences that the paper tests."""

    with_regulars: bool = False
    """Whether the table is repeated for users with 20 posts."""

    with_detector: bool = False


KOWALD = Suite(
    "kowald",
    {
        "mp": "MP",
        "lda": "LDA",
        "mp_u": "MP_u",
        "mp_r": "MP_r",
        "mp_ur": "MP_u,r",
        "cf": "CF",
        "apr": "APR",
        "folkrank": "FR",
        "fm": "FM",
        "pitf": "PITF",
        "girptm": "GIRPTM",
        "bll_c": "BLL+C",
        "3l": "3L",
        "3lt_topic": "3LT_topic",
        "3lt_tag": "3LT_tag",
    },
    metrics=("f1@5", "mrr@10", "map@10"),
    pairs=(("3lt_tag", "bll_c"), ("3lt_tag", "3l")),
    with_regulars=True,
)

YIN = Suite(
    "yin",
    {
        "mp_u": "Long-term model",
        "window": "Short-term model",
        "lz:kernel=uniform": "LZ (uniform)",
        "lz": "LZ (triangular)",
        "tim_user:fill=false": "TIM",
        "tim_user": "TIM, filled",
        "tim:fill=false": "User-tag TIM",
        "tim": "User-tag TIM, filled",
        "tim:kappa=0": "User-tag TIM, no sessions",
        "lhkm": "LHKM",
        "yxhd": "YXHD",
        "tim:fallback=lhkm": "LHKM w. TIM",
        "yxhd:prior=tim": "YXHD w. TIM",
    },
    metrics=("f1_breakeven", "f1@5"),
    pairs=(("tim:fill=false", "yxhd"), ("tim:fallback=lhkm", "yxhd"), ("yxhd:prior=tim", "yxhd")),
    with_detector=True,
)

SUITES = {suite.name: suite for suite in (KOWALD, YIN)}
