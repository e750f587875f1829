"""`blend`: a ranker that learns from the stream how to weigh every other model's signals.

`sources` propose tags and measure their `signals`, the `network` scores them, and the `ranker`
ties the two together.
"""

from tagstream.models.blend.model import Blend

__all__ = ["Blend"]
