"""The queue against a direct, slow statement of what a prediction may see."""

import math
import random

import pytest

from tagstream import models, stream
from tagstream.posts import Post
from tagstream.posts.batch import EMPTY, Batch
from tagstream.posts.role import BOTH, LATE, UNCONFIRMED
from tagstream.posts.source import Arrivals, Source
from tests.support.outcomes import figures
from tests.support.plain import PlainCounts

MONTHS = 1e7


def traffic(chance, count):
    """Posts with ties, disorder and leaps, each with a role and `sent` time as from a topic."""
    clock = 1e9
    for number in range(count):
        clock += chance.choice([0, 0, 1, 1, 7, 100])
        time, role, sent = clock, BOTH, clock + chance.choice([0, 3, 2 * MONTHS])
        if (odd := chance.random()) < 0.12:
            time -= chance.choice([1, 5, 300])
        elif odd < 0.17:
            time += chance.choice([50, MONTHS])
            role |= chance.choice([0, LATE, UNCONFIRMED])
        tags = tuple(sorted(chance.sample("abcdef", 2)))
        yield Post(f"u{chance.randrange(3)}", f"r{number}", time, tags), role, sent


class Live(Source):
    """Cuts batches anywhere, with pauses between."""

    def __init__(self, arrivals, chance):
        self.arrivals, self.chance = arrivals, chance

    def batches(self):
        rest = self.arrivals
        while rest:
            size = self.chance.choice([1, 2, 9, 60])
            posts, roles, sent = zip(*rest[:size], strict=True)
            yield Batch.of(posts).replace(role=roles, sent=sent)
            yield from [EMPTY] * self.chance.randrange(2)
            rest = rest[size:]


def by_the_rule(arrivals, delay, ties):
    """For each post: whether it is scored apart, and the posts that its prediction has seen."""

    def may_see(time, known):
        return time >= known if ties == "sequential" and not delay else time - known > delay

    known, learned, now, found = {}, set(), -math.inf, {}
    for post, role, sent in arrivals:
        is_late = not all(may_see(post.time, known[other]) for other in learned)
        if role & LATE:
            own = max(min(post.time, sent), now)
        elif is_late:
            own = max(post.time, now)
        else:
            learned = {other for other in known if may_see(post.time, known[other])}
            now = max(now, *map(known.get, learned), now if role & UNCONFIRMED else post.time)
            own = post.time
        known[post.resource] = own
        found[post.resource] = (bool(role & LATE) or is_late, frozenset(learned))
    return found


class Witness(stream.Observer):
    def __init__(self):
        self.learned, self.seen, self.apart, self.times = [], {}, {}, []

    def predict_one(self, x):
        self.seen[x["resource"]] = frozenset(self.learned)

    def learn_one(self, x, y):
        self.learned.append(x["resource"])
        self.times.append(x["time"])

    def observe(self, step):
        assert (step.scored != step.late).all()
        self.apart |= zip((post.resource for post in step.batch), step.late.tolist(), strict=True)


@pytest.mark.parametrize("seed", range(60))
def test_each_prediction_has_seen_exactly_the_posts_that_it_may(seed):
    chance = random.Random(seed)
    arrivals, warm = list(traffic(chance, 150)), chance.choice([0, 0, 1, 40])
    history = sorted((post for post, *_ in arrivals[:warm]), key=lambda post: post.time)
    arrivals[:warm] = [(p, BOTH | UNCONFIRMED * (p is history[-1]), p.time) for p in history]
    delay, ties = chance.choice([0, 0, 2, 150]), chance.choice(["together", "sequential"])

    witness = Witness()
    line_up = {"witness": witness, "compiled": models.MPU(), "plain": PlainCounts("user")}
    evaluation = stream.Evaluation(line_up, stream.Settings(ties, delay), [witness])
    evaluation.warm_start(Arrivals(history, 7))
    result = evaluation.run(Live(arrivals[warm:], chance))

    wanted = dict(list(by_the_rule(arrivals, delay, ties).items())[warm:])
    assert {name: (witness.apart[name], seen) for name, seen in witness.seen.items()} == wanted
    assert sorted(witness.learned) == sorted(post.resource for post, *_ in arrivals)
    assert witness.times == sorted(witness.times)
    assert result.posts == result["plain"]["scored"] + result.late == len(wanted)
    assert figures(result["compiled"]) == figures(result["plain"])

    times = {post.resource: min(post.time, sent) for post, _, sent in arrivals}
    for post, *_ in arrivals[warm:]:
        if not witness.apart[post.resource]:
            assert all(times[other] <= post.time - delay for other in witness.seen[post.resource])


@pytest.mark.parametrize("options", [{}, {"ties": "sequential"}, {"forget": "20d"}])
@pytest.mark.parametrize("role", [BOTH | UNCONFIRMED, BOTH | LATE, None])
def test_a_post_dated_months_ahead_changes_nothing_for_the_others(role, options):
    chance = random.Random(0)
    posts = [
        Post(f"u{n % 9}", f"r{n}", 1e9 + 600 * n, (f"t{n // 40 + chance.randrange(3)}",))
        for n in range(400)
    ]
    ahead = Post("early bird", "r", posts[199].time + MONTHS, ("t",))
    wanted = stream.recommendations(Arrivals(posts), models.BLL(), **options)[200:]

    found = []

    class Collector(stream.Observer):
        def observe(self, step):
            found.extend(step.outputs["bll"].recommended(slice(None)).to_pylist())

    settings = stream.Settings.of(**options)
    evaluation = stream.Evaluation({"bll": models.BLL()}, settings, [Collector()])
    arrivals = [(post, BOTH, 2e9) for post in posts]
    if role is None:
        evaluation.warm_start(Arrivals([*posts[:200], ahead]))
        arrivals = arrivals[200:]
    else:
        arrivals.insert(200, (ahead, role, 2e9))
    evaluation.run(Live(arrivals, chance))
    assert found[-200:] == wanted
    assert evaluation.late == (role == BOTH | LATE)
