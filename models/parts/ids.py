"""Fields that hold a user's or a resource's id say so, because forgetting renumbers those ids."""

from typing import Annotated

import numpy as np

UserId = Annotated[int, np.int32, "user"]
ResourceId = Annotated[int, np.int32, "resource"]
