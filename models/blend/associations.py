"""Which tags go with which cues, in bounded space."""

import math

from tagstream.models.blend.cues import CueTable, key_of
from tagstream.models.blend.sheet import Sheet
from tagstream.models.blend.signals import Evidence
from tagstream.models.native import Float32, Int32, Scratch, Struct, Vec, compiled
from tagstream.models.parts.events import Weighted
from tagstream.models.parts.tables import ByTerm

SLOWING = 0.2  # of a link's steps, as its count grows
BASE_ODDS = 20.0  # against a tag of which the cues say nothing


class Link(Struct):
    tag: Int32
    count: Float32
    weight: Float32


class Finding(Struct):
    total: Float32
    best: Float32
    logit: Float32
    error: Float32
    is_given: bool


class Associations(Struct):
    """Set the cues of a post with `clear` and `cue`, then `recall` or `learn`."""

    smoothing: float  # posts added to each cue's own, so that a rare cue says less
    most_links: int
    is_picky: bool  # whether a cue that points nowhere in particular, such as "the", has less say
    bias_rate: float
    table: CueTable[Link]
    biases: ByTerm[Float32]
    cues: Scratch[Vec[Weighted]]
    found: Scratch[Sheet[Finding]]
    total_weight: Scratch[float]

    def clear(self) -> None:
        self.cues.clear()

    def cue(self, name: int, weight: float) -> None:
        """Add a cue, unless it is there already."""
        key = key_of(name)
        for cue in self.cues:
            if cue.key == key:
                return
        cue = self.cues.push()
        cue.key, cue.weight = key, weight

    def recall(self) -> int:
        """Fill `found` with the tags that the cues are linked to, and return their number."""
        self.found.clear()
        self.total_weight = 0.5  # so that weak cues do not add up to certainty
        for given in self.cues:
            cue = self.table.get(given.key)
            each, most = 1 / (cue.posts + self.smoothing), 0.0
            for link in cue.links:
                most = max(most, link.count)
            say = given.weight * (most * each if self.is_picky else min(most, 1.0))
            self.total_weight += say
            for link in cue.links:
                finding = self.found.at(link.tag)
                finding.total += say * link.count * each
                finding.best = max(finding.best, link.count * each)
                finding.logit += given.weight * link.weight
        return len(self.found.rows)

    def report(self, slot: int, evidence: Evidence) -> None:
        """Turn a row of `found` into signals."""
        finding = self.found.rows[slot]
        evidence.mean, evidence.best = finding.total / self.total_weight, finding.best
        evidence.chance = _chance(finding.logit + self.biases.get(self.found.tag(slot)))

    def learn(self, tags: Vec[Int32]) -> None:
        """Count the tags with each cue, and take a step of logistic regression."""
        if len(self.cues) == 0:
            return
        self.recall()
        for tag in tags:
            self.found.at(tag).is_given = True
        for slot in range(len(self.found.rows)):
            tag, finding = self.found.tag(slot), self.found.rows[slot]
            finding.error = finding.is_given - _chance(finding.logit + self.biases.get(tag))
            if self.bias_rate:
                self.biases.rows[tag] = self.biases.at(tag) + self.bias_rate * finding.error
        for given in self.cues:
            cue, step = self.table.at(given.key), given.weight
            cue.posts += 1
            for link in cue.links:
                finding = self.found.at(link.tag)
                link.count += finding.is_given
                link.weight += step * finding.error / math.sqrt(1 + link.count * SLOWING)
            for tag in tags:
                _admit(cue.links, tag, step * self.found.at(tag).error, self.most_links)


@compiled
def _chance(logit: float) -> float:
    return 1 / (1 + BASE_ODDS * math.exp(-logit))


@compiled
def _admit(links: Vec[Link], tag: int, weight: float, most: int) -> None:
    """Link a tag, unless it is linked. Once full, the rarest link wears down and gives way."""
    rarest, least = 0, math.inf
    for slot in range(len(links)):
        link = links[slot]
        if link.tag == tag:
            return
        if link.count < least:
            rarest, least = slot, link.count
    link = links.push() if len(links) < most else links[rarest]
    if link.count > 1:
        link.count -= 1
    else:
        link.tag, link.count, link.weight = tag, 1.0, weight
