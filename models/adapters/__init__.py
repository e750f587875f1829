"""Models that stand for others: a service, a pipeline, a model that is retrained, a combination."""

from typing import TYPE_CHECKING

from tagstream.posts.lazy import exports

if TYPE_CHECKING:
    from tagstream.models.adapters.combined import Backoff, Fusion
    from tagstream.models.adapters.pipelines import River, Sklearn
    from tagstream.models.adapters.retrained import Retrained
    from tagstream.models.adapters.service import Service

__all__ = ["Backoff", "Fusion", "Retrained", "River", "Service", "Sklearn"]

CLASS_NAMES = {
    "backoff": "Backoff",
    "fusion": "Fusion",
    "http": "Service",
    "retrained": "Retrained",
    "river": "River",
    "sklearn": "Sklearn",
}
"""By what `-m` calls them."""

__getattr__ = exports(
    __name__,
    {"Backoff": "combined", "Fusion": "combined", "Retrained": "retrained", "Service": "service"}
    | {"River": "pipelines", "Sklearn": "pipelines"},
)
