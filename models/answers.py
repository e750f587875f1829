"""Taking a recommendation from code that we did not write."""

from collections.abc import Iterable, Mapping, Set

from tagstream.posts.post import clean_name, normalize_tag


def clean_ranking(answer: object, top: int) -> list[str]:
    """The first `top` distinct, normalised tags of a list, or the best of a dict of scores."""
    if answer is None:
        return []
    if isinstance(answer, Mapping):
        scores = {tag: score for tag, score in answer.items() if score > 0}
        answer = sorted(scores, key=lambda tag: (-scores[tag], str(tag)))
    if isinstance(answer, str | bytes | Set) or not isinstance(answer, Iterable):
        raise TypeError(f"expected a list of tags, best first, but got a {type(answer).__name__}")
    tags: dict[str, None] = {}
    for tag in answer:
        if text := normalize_tag(tag if isinstance(tag, str) else clean_name(tag, "a tag")):
            tags[text] = None
            if len(tags) == top:
                break
    return list(tags)
