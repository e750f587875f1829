"""Tag recommenders that learn one post at a time.

Each is a River estimator with `learn_one(x, tags)` and `predict_one(x)`. `x` holds `user`,
`resource` and `time`, and may hold `text` and `topics`.
"""

from typing import TYPE_CHECKING

from tagstream.posts.lazy import exports

if TYPE_CHECKING:
    from tagstream.models.base import Recommender
    from tagstream.models.blend import Blend
    from tagstream.models.bll import BLL, BLLC
    from tagstream.models.bll_ac import BLLAC
    from tagstream.models.cf import CF
    from tagstream.models.factors import FM, PITF
    from tagstream.models.folkrank import APR, FolkRank
    from tagstream.models.girp import GIRP, GIRPTM
    from tagstream.models.lda import LDA
    from tagstream.models.lhkm import LHKM
    from tagstream.models.lz import LZ, Window
    from tagstream.models.mp import MP, MPR, MPU, MPUR
    from tagstream.models.registry import builtin_models, create
    from tagstream.models.session_detector import SessionDetector
    from tagstream.models.storage import load, save
    from tagstream.models.three_layers import ThreeLayers, ThreeLayersTag, ThreeLayersTopic
    from tagstream.models.tim import TIM, TIMUser
    from tagstream.models.topic_model import TopicModel
    from tagstream.models.yxhd import YXHD

__all__ = [
    "APR",
    "BLL",
    "BLLAC",
    "BLLC",
    "CF",
    "FM",
    "GIRP",
    "GIRPTM",
    "LDA",
    "LHKM",
    "LZ",
    "MP",
    "MPR",
    "MPU",
    "MPUR",
    "PITF",
    "TIM",
    "YXHD",
    "Blend",
    "FolkRank",
    "Recommender",
    "SessionDetector",
    "TIMUser",
    "ThreeLayers",
    "ThreeLayersTag",
    "ThreeLayersTopic",
    "TopicModel",
    "Window",
    "builtin_models",
    "create",
    "load",
    "save",
]

__getattr__ = exports(
    __name__,
    {
        **dict.fromkeys(["BLL", "BLLC"], "bll"),
        **dict.fromkeys(["FM", "PITF"], "factors"),
        **dict.fromkeys(["APR", "FolkRank"], "folkrank"),
        **dict.fromkeys(["GIRP", "GIRPTM"], "girp"),
        **dict.fromkeys(["LZ", "Window"], "lz"),
        **dict.fromkeys(["MP", "MPR", "MPU", "MPUR"], "mp"),
        **dict.fromkeys(["builtin_models", "create"], "registry"),
        **dict.fromkeys(["load", "save"], "storage"),
        **dict.fromkeys(["ThreeLayers", "ThreeLayersTag", "ThreeLayersTopic"], "three_layers"),
        **dict.fromkeys(["TIM", "TIMUser"], "tim"),
        "Recommender": "base",
        "Blend": "blend",
        "BLLAC": "bll_ac",
        "CF": "cf",
        "LDA": "lda",
        "LHKM": "lhkm",
        "SessionDetector": "session_detector",
        "TopicModel": "topic_model",
        "YXHD": "yxhd",
    },
)
