"""Tag recommenders that learn one post at a time.

Each is a River estimator with `learn_one(x, tags)` and `predict_one(x)`. `x` holds `user`,
`resource` and `time`, and may hold `text` and `topics`.
"""

from tagstream.models.base import Recommender
from tagstream.models.bll import BLL, BLLC
from tagstream.models.lz import LZ, Window
from tagstream.models.mp import MP, MPR, MPU, MPUR
from tagstream.models.registry import builtin_models, create
from tagstream.models.session_detector import SessionDetector
from tagstream.models.tim import TIM, TIMUser

__all__ = [
    "BLL",
    "BLLC",
    "LZ",
    "MP",
    "MPR",
    "MPU",
    "MPUR",
    "TIM",
    "Recommender",
    "SessionDetector",
    "TIMUser",
    "Window",
    "builtin_models",
    "create",
]
