"""What tables call measures and data."""

_TITLES = {
    "f1": "F1",
    "mrr": "MRR",
    "map": "MAP",
    "ndcg": "nDCG",
    "first_hit_mrr": "First-hit MRR",
    "f1_breakeven": "Break-even F1",
    "f1_of_means": "F1 of means",
    "coverage": "Coverage",
}


def metric_title(metric: str) -> str:
    """A user's own measure keeps its name."""
    kind, at, k = metric.partition("@")
    return _TITLES.get(kind, kind.replace("_", " ").capitalize() if at else kind) + at + k


def data_title(name: str, synthetic: bool) -> str:
    return f"{name} (synthetic)" if synthetic and "synthetic" not in name else name
