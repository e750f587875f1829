"""A last correction to the network's scores, from a weight for each pair of a cue and a tag.

The network weighs a signal alike for every tag. This linear model learns what that gets wrong
about particular tags. Its cues are the words of the title and the link, the title's punctuation,
the resource's tags, the user, and the tags that the network likes best.
"""

import math

from tagstream.models.blend.candidates import Candidates
from tagstream.models.blend.examples import Example
from tagstream.models.blend.weights import HashedWeights
from tagstream.models.native import Scratch, Struct, Vec, bits_set
from tagstream.models.parts.events import Weighted
from tagstream.models.parts.names import scramble
from tagstream.models.parts.tally import keep_best

LEAST_ERROR = 0.02  # that is worth a step
SIGN_WEIGHT = 0.6
LEADER, USER, WORD, SIGN, TAG = range(5)  # the kinds of cues


class Pairs(Struct):
    corrected: int  # how many of the best candidates
    leading: int  # how many of them are cues too
    tag_weight: float  # of the resource's tags, against words
    user_weight: float
    weights: HashedWeights

    corrections: Scratch[Vec[float]]  # to the log-odds of each candidate
    best: Scratch[Vec[Weighted]]  # slots of candidates, with their shares
    tags: Scratch[Vec[int]]  # their numbers, which are small, so that a cue's weights lie together
    cues: Scratch[Vec[Weighted]]

    def correct(
        self, example: Example, sources: Candidates, person: int, shares: Vec[float]
    ) -> None:
        """Change the network's `shares`. `sources` have just read the example's post."""
        count, corrections, best = len(example.tags), self.corrections, self.best
        corrections.clear()
        corrections.pad(count)
        if len(self.weights.table) == 0:
            return
        self._read(example, sources, person, shares)
        for cue in self.cues:
            for place in range(len(best)):
                corrections[best[place].key] += cue.weight * self.weights.get(
                    cue.key + self.tags[place]
                )
        total = 1.0
        for one in best:
            shares[one.key] *= math.exp(min(max(corrections[one.key], -20.0), 20.0))
            total += shares[one.key] - one.weight
        for slot in range(count):
            shares[slot] /= total

    def learn(self, example: Example, sources: Candidates, person: int, shares: Vec[float]) -> None:
        if not self.corrected:
            return
        self.weights.make_room()
        self.correct(example, sources, person, shares)
        hits = bits_set(example.given)
        for place in range(len(self.best)):
            slot = self.best[place].key
            error = example.weight * ((example.given >> slot & 1) - hits * shares[slot])
            if abs(error) > LEAST_ERROR:
                for cue in self.cues:
                    self.weights.step(cue.key + self.tags[place], error * cue.weight)

    def _read(self, example: Example, sources: Candidates, person: int, shares: Vec[float]) -> None:
        self.best.clear()
        self.tags.clear()
        self.cues.clear()
        for slot in range(len(example.tags)):
            keep_best(self.best, self.corrected, slot, shares[slot])
        for best in self.best:
            self.tags.append(sources.popularity.number_of(example.tags[best.key]))
        for place in range(min(len(self.best), self.leading)):
            self._cue(LEADER, self.tags[place], math.sqrt(self.best[place].weight))
        self._cue(USER, person, self.user_weight)
        for cue in sources.text.words.cues:
            self._cue(WORD, cue.key, cue.weight)
        for sign in sources.text.signs:
            self._cue(SIGN, sign, SIGN_WEIGHT)
        for cue in sources.related.following.cues:
            self._cue(TAG, cue.key, self.tag_weight * cue.weight)

    def _cue(self, kind: int, name: int, weight: float) -> None:
        cue = self.cues.push()
        cue.key, cue.weight = scramble(8 * name + kind) & 0x3FFFFFFF, weight
