"""How posts are predicted, scored and learned."""

from dataclasses import dataclass, field
from typing import Any

from tagstream.models.base import TOP
from tagstream.models.parameters import choice, number, whole
from tagstream.stream.scoring.metrics import MAX_TOP
from tagstream.stream.scoring.scoreboard import RollingWindow


@dataclass(frozen=True)
class Settings:
    ties: str = "together"
    """Posts with one timestamp are all predicted first (`together`), or not (`sequential`)."""

    delay: float = 0.0
    """A post's tags are withheld until more than this many seconds later."""

    top: int = TOP
    window: RollingWindow = field(default_factory=RollingWindow)

    forget: float | None = None
    """Built-in models forget users, resources and their tags after this many idle seconds."""

    def __post_init__(self) -> None:
        choice("ties", self.ties, "together", "sequential")
        number("delay", self.delay)
        whole("top", self.top, 1, MAX_TOP)
        if self.forget is not None:
            number("forget", self.forget, 1)

    def to_dict(self) -> dict[str, Any]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return given | {"window": str(self.window)}
