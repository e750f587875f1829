"""How posts are predicted, scored and learned."""

from dataclasses import dataclass
from typing import Any

from tagstream.posts.durations import format_duration, parse_duration
from tagstream.posts.errors import InputError
from tagstream.posts.fields.options import settle_option
from tagstream.posts.options import DURATION, FLAG, SPAN, Kind, Options, count, one_of, option
from tagstream.posts.post import MAX_TOP

TIES = one_of("together", "sequential")


@dataclass(frozen=True)
class RollingWindow:
    """What rolling figures cover: the last `size` scored posts, or seconds of event time."""

    size: float = 1000
    by_time: bool = False

    @classmethod
    def parse(cls, value: "RollingWindow | int | str") -> "RollingWindow":
        """A whole number is posts, and a duration such as `7d` is event time."""
        if isinstance(value, RollingWindow):
            return value
        text = str(value).strip()
        by_time = text[-1:].isalpha()
        size = parse_duration(text) if by_time else int(text) if text.isdecimal() else 0
        if size <= 0:
            raise InputError(f"{text!r} is not a window: give a number of posts, or a span like 7d")
        return cls(size, by_time)

    def __str__(self) -> str:
        return format_duration(self.size) if self.by_time else f"{self.size:,.0f} posts"

    def as_option(self) -> int | str:
        return f"{self.size!r}s" if self.by_time else int(self.size)


@dataclass(frozen=True)
class Settings(Options):
    heading = "What a model sees and answers"

    ties: str = option(
        "together",
        TIES,
        "Predict all posts with one timestamp before learning any, or learn each in turn.",
    )
    delay: float = option(0.0, DURATION, "Withhold each post's tags for this long.")
    settle: float | None = settle_option()
    top: int = option(10, count(1, MAX_TOP), "The most tags that a model may return.")
    window: RollingWindow = option(
        RollingWindow(),
        Kind("N|SPAN", RollingWindow.parse),
        "What rolling figures cover: a number of posts, or event time such as 7d.",
    )
    forget: float | None = option(
        None,
        SPAN,
        "Have built-in models forget users, resources and their tags once idle for this long.",
    )
    keep_hashtags: bool = option(
        False, FLAG, "Show models the hashtags in a post's text, which may give away its tags."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "delay", max(self.delay, self.settle or 0))
        if self.forget is not None and self.forget < 1:
            raise InputError("--forget must be at least a second")

    def summary(self) -> dict[str, Any]:
        """As results and checkpoints list them."""
        shown = {name: v for name, v in self.values().items() if v is not None and v is not False}
        return shown | {"window": str(self.window)}
