"""The user's own tags and habits."""

from typing import Any

from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Candidate, Context
from tagstream.models.blend.sources.measures import faded
from tagstream.models.bll import BaseLevel, activation, decay
from tagstream.models.native import Float32, Int32, Scratch, Struct
from tagstream.models.parts.counts import Counts
from tagstream.models.parts.events import Query, TaggedPost
from tagstream.models.parts.ranking import Ranking
from tagstream.models.parts.sessions import PreviousPost
from tagstream.models.parts.tables import ByUser, Keyed, Map

PROPOSALS = 28
SETTLING = 10.0  # seconds added to a gap, so that the shortest ones do not stand out
FAST, SLOW, SLOWEST = 2.0, 12.0, 66.0  # the posts over which a use fades to 1/e
LATELY = 0.25  # the weight of the latest post in a recent habit


class TagUsage(Keyed):
    uses: Int32
    last_post: Int32
    fast: Float32  # as of `last_post`
    slow: Float32
    slowest: Float32


class Habit(Struct):
    """The mean of a share over a user's posts, and its moving average."""

    posts: Int32
    total: Float32
    lately: Float32

    def note(self, share: float) -> None:
        self.posts += 1
        self.total += share
        self.lately += LATELY * (share - self.lately)

    @property
    def mean(self) -> float:
        return (self.total + 0.3) / (self.posts + 1)


class Person(Struct):
    number: Int32  # in order of first posts, from 1. Unlike an id, it may be hashed and kept
    posts: Int32
    uses: Int32
    reuse: Habit
    staying: Habit
    imitation: Habit
    previous: PreviousPost
    tags: Map[TagUsage]

    def keep_only(self, keys: Any, terms: Any) -> None:
        self.tags.keep_only(keys, terms)


class UserSource(Struct):
    base_level: BaseLevel
    people: ByUser[Person]
    arrivals: int
    strongest: Scratch[Ranking]
    total: Scratch[float]

    trimmed = ("base_level", "people")

    def propose(self, query: Query, sheet: Sheet[Candidate]) -> None:
        self.strongest.open(query, PROPOSALS)
        self.base_level.rank(query, self.strongest)
        self.total = self.base_level.total(query)
        for ranked in self.strongest.best:
            sheet.at(ranked.tag).user.activation = ranked.score / self.total

    def describe(self, query: Query, tag: int, candidate: Candidate) -> None:
        person, signals = self.people.get(query.user), candidate.user
        usage = person.tags.get(tag)
        if usage.uses:
            trace, since = self.base_level.tags(query).get(tag).uses, person.posts - usage.last_post
            if signals.activation == 0:
                signals.activation = activation(trace, query.time, self.base_level.d) / self.total
            signals.uses, signals.share = usage.uses, usage.uses / person.posts
            signals.posts_ago = 1 / (since + 1)
            signals.seconds_ago = decay(query.time - trace.latest + SETTLING, self.base_level.d)
            signals.fast = faded(usage.fast, since / FAST)
            signals.slow = faded(usage.slow, since / SLOW)
            signals.slowest = faded(usage.slowest, since / SLOWEST)

    def set_scene(self, query: Query, given: Counts, context: Context) -> None:
        person = self.people.get(query.user)
        if person.posts:
            context.gap = decay(query.time - person.previous.time + SETTLING, self.base_level.d)
            context.posts, context.post_size = person.posts, person.uses / person.posts
            context.variety = len(person.tags.rows) / (person.uses + 1)
        context.reuse, context.reuse_lately = person.reuse.mean, person.reuse.lately
        context.staying, context.staying_lately = person.staying.mean, person.staying.lately
        context.imitation, context.imitation_lately = person.imitation.mean, person.imitation.lately
        for slot in range(min(len(given.rows), PROPOSALS)):
            if person.tags.get(given.rows[slot].key).uses:
                context.familiarity += given.rows[slot].count / given.total

    def enrol(self, post: TaggedPost) -> Person:
        person = self.people.at(post.user)
        if person.number == 0:
            self.arrivals += 1
            person.number = self.arrivals
        return person

    def learn(self, post: TaggedPost, given: Counts) -> None:
        """`given` is what the resource had before this post."""
        self.base_level.learn(post)
        person = self.enrol(post)
        person.posts += 1
        person.uses += len(post.tags)
        reused = imitated = 0
        for tag in post.tags:
            usage = person.tags.at(tag)
            reused += usage.uses > 0
            imitated += given.get(tag).count > 0
            since, usage.last_post = person.posts - usage.last_post, person.posts
            usage.uses += 1
            usage.fast = faded(usage.fast, since / FAST) + 1
            usage.slow = faded(usage.slow, since / SLOW) + 1
            usage.slowest = faded(usage.slowest, since / SLOWEST) + 1
        if person.previous.exists:
            person.reuse.note(reused / len(post.tags))
            person.staying.note(person.previous.similarity(post))
        if given.total:
            person.imitation.note(imitated / len(post.tags))
        person.previous.become(post)
