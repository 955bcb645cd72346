"""Made-up brains whose truth is known, audited with the tasks' samplers and the report's estimators.

The brains break what the estimators assume: error rates differ among regions, misses come in clusters
and are commoner among isolated cells, and people may pick out errors or stop when they like the answer.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from ngcellboost.audit import sampling
from ngcellboost.audit.counts import Evidence, corrected_counts, found_cells, scaled_counts
from ngcellboost.audit.decision import count_margin
from ngcellboost.audit.judged import Seen, Tally
from ngcellboost.audit.misses import Ground, Places, Search
from ngcellboost.audit.rates import (
    Answer,
    Checked,
    Missed,
    answer,
    false_positives,
    miss_rate,
    miss_rate_of_kind,
    wrong_positives,
)
from ngcellboost.project.settings import ToleranceSettings

POSITIVE, UNSURE, NEGATIVE, NO_CANDIDATE = range(4)
REGIONS = 30
SMALL_REGION = 100
AUDITS_PER_BRAIN = 20


@dataclass(frozen=True)
class Scenario:
    wrong: float = 0.044
    missed: float = 0.078
    cells: int = 10_000
    sections: int = 450
    fields_per_section: int = 600
    """A section of 60,000 x 30,000 pixels has as many."""
    patchy: float = 0.4
    """The spread of the log odds of an error, among regions and again among fields."""
    stops: bool = False
    """Each task ends as soon as its answer is clear."""
    picked: float = 0.0
    """The share of the errors that people seek out and put right: half before the draw, and half after."""
    every: int = 1
    """One section in so many is imaged."""


@dataclass(frozen=True)
class Brain:
    """One row for each cell, and for each positive or unsure candidate that is not one."""

    region: np.ndarray
    field: np.ndarray
    kind: np.ndarray
    is_cell: np.ndarray
    area: np.ndarray
    all_sections: np.ndarray
    """Each region's cells, in the sections that were not imaged too."""


def make_brain(scenario: Scenario, rng: np.random.Generator) -> Brain:
    """Nuclei of very different sizes hold most cells. Region 0 is the rest, with a tenth of them scattered."""
    per_section, fields = scenario.fields_per_section, scenario.sections * scenario.fields_per_section
    sizes = rng.lognormal(0, 1.4, REGIONS - 1)
    region = rng.choice(REGIONS, scenario.cells, p=np.r_[0.1, 0.9 * sizes / sizes.sum()])
    middle, first = rng.uniform(0.2, 0.8, REGIONS), rng.integers(per_section, size=REGIONS)
    depth, breadth = rng.uniform(0.01, 0.05, REGIONS), rng.integers(1, 6, REGIONS)
    section = (scenario.sections * rng.normal(middle[region], depth[region]).clip(0, 0.999)).astype(int)
    field = section * per_section + (first[region] + rng.integers(breadth[region])) % per_section
    field = np.where(region == 0, rng.integers(fields, size=len(field)), field)
    all_sections = np.bincount(region, minlength=REGIONS)
    imaged = field // per_section % scenario.every == rng.integers(scenario.every)
    region, field = region[imaged], field[imaged]
    field = field // per_section // scenario.every * per_section + field % per_section

    def chances(rate: float, isolated: float = 0) -> np.ndarray:
        if not rate:
            return np.zeros(len(region))
        odds = rng.normal(0, scenario.patchy, REGIONS)[region] + rng.normal(0, scenario.patchy, fields)[field]
        uneven = expit(logit(rate) + odds + isolated * (region == 0))
        return (uneven * rate / uneven.mean()).clip(0, 1)

    kind = np.where(rng.random(len(region)) < chances(0.15), UNSURE, POSITIVE)
    missed = rng.random(len(region)) < chances(scenario.missed, isolated=0.7)
    kind[missed] = rng.choice([NEGATIVE, NO_CANDIDATE], missed.sum())
    wrong = rng.poisson(chances(scenario.wrong) / (1 - scenario.wrong) * (kind == POSITIVE))
    doubtful = rng.poisson(chances(0.15))
    beside = np.concatenate([np.repeat(np.arange(len(region)), n) for n in (1, wrong, doubtful)])
    kind = np.r_[kind, [POSITIVE] * wrong.sum(), [UNSURE] * doubtful.sum()].astype(int)
    area = np.r_[fields, (4 * depth * scenario.sections * breadth)[1:]]
    return Brain(region[beside], field[beside], kind, np.arange(len(kind)) < len(region), area, all_sections)


class Audit:
    """Quality control of 250 positive and 250 unsure candidates, and five sections' worth of searching."""

    def __init__(self, brain: Brain, scenario: Scenario, rng: np.random.Generator) -> None:
        self.brain, self.scenario, self.rng = brain, scenario, rng
        self.tolerances = ToleranceSettings()
        error = brain.is_cell != (brain.kind == POSITIVE)
        picked = error & (rng.random(len(error)) < scenario.picked)
        self.seen = np.where(picked, rng.choice([Seen.EARLIER, Seen.LATER], len(error)), Seen.NEVER)

    def control_quality(self) -> Checked:
        brain = self.brain
        members = {name: np.flatnonzero(brain.kind == k) for name, k in (("p", POSITIVE), ("u", UNSURE))}
        sizes = {name: len(rows) for name, rows in members.items()}
        sample = sampling.draw(sizes, {"p": 250, "u": 250}, int(self.rng.integers(2**31)))
        rows = np.concatenate([*members.values()])[sample.rank + (sample.stratum == "u") * sizes["p"]]
        positive = brain.kind[rows] == POSITIVE
        judged, wrong = np.cumsum(positive), np.cumsum(positive & ~brain.is_cell[rows])
        for done in [*range(20, len(rows) * self.scenario.stops, 20), len(rows)]:
            checked = Checked(sizes["p"], judged[done - 1], wrong[done - 1])
            if answer(wrong_positives(checked), self.tolerances.wrong_positives) is not Answer.REVIEW:
                break
        self.seen[rows[:done][self.seen[rows[:done]] != Seen.EARLIER]] = Seen.SAMPLED
        return checked

    def draw_fields(self, strata: dict[str, np.ndarray], wanted: dict[str, int]) -> None:
        sizes = {name: len(fields) for name, fields in strata.items()}
        sample = sampling.draw(sizes, wanted, int(self.rng.integers(2**31)))
        self.strata = np.array([*sizes.values()], float)
        self.stratum, self.turn = np.zeros(len(sample.rank), int), np.full(sum(sizes.values()), 2**30)
        for index, (name, fields) in enumerate(strata.items()):
            own = np.flatnonzero(sample.stratum == name)
            self.stratum[own], self.turn[fields[sample.rank[own]]] = index, own

    def search(self, done: int, rows: np.ndarray) -> tuple[Search, np.ndarray, float]:
        """Return the search of the first `done` fields for the misses `rows`, its finds, and all that are known."""
        turn, seen = self.turn[self.brain.field[rows]], self.seen[rows]
        new = (turn < done) & (seen != Seen.EARLIER)
        later = (~new & (seen == Seen.LATER)).sum()
        search = Search(self.strata, self.stratum[:done], np.bincount(turn[new], minlength=done), later)
        return search, rows[new], (new | (seen != Seen.NEVER)).sum()

    def evidence(self, done: int) -> Evidence:
        brain, detected = self.brain, self.brain.kind <= UNSURE
        search, found, _ = self.search(done, np.flatnonzero(~detected))
        known = brain.is_cell & (self.seen != Seen.NEVER)
        known[found] = True
        field = np.where(self.turn[brain.field] < done, self.turn[brain.field], -1)
        places = [Places(brain.region[rows], field[rows], field[rows] >= 0) for rows in (detected, found)]
        tallies = [
            Tally.of(REGIONS, brain.region[r], self.seen[r], 1.0 * brain.is_cell[r], np.zeros(r.sum(), bool))
            for r in (brain.kind == POSITIVE, brain.kind == UNSURE)
        ]
        ground = Ground.of(REGIONS, search, *places, brain.area)
        return Evidence(
            np.bincount(brain.region, known, REGIONS), np.zeros(REGIONS), *tallies, search, ground
        )

    def outcome(self) -> dict[str, list[float]]:
        """Return, for each figure, whether its intervals held the truth; and the whole count's margin."""
        brain, kind = self.brain, self.brain.kind
        wrong, misses = wrong_positives(self.control_quality()), np.flatnonzero(kind >= NEGATIVE)
        total = len(self.stratum)
        confirmed = (brain.is_cell & (self.seen != Seen.NEVER) & (kind <= UNSURE)).sum()
        others = found_cells(self.evidence(total), confirmed, 0)
        for done in [*range(total // 25, total * self.scenario.stops, total // 25), total]:
            search, _, known = self.search(done, misses)
            missed = Missed(known, search, others)
            if answer(miss_rate(missed), self.tolerances.missed_cells) is not Answer.REVIEW:
                break
        search, _, known = self.search(done, np.flatnonzero(kind == NO_CANDIDATE))
        regions = np.vstack([np.ones(REGIONS), np.eye(REGIONS)])
        counts = corrected_counts(self.evidence(done), regions)
        truth = regions @ np.bincount(brain.region, brain.is_cell, REGIONS)
        if self.scenario.every > 1:
            called, section = kind == POSITIVE, brain.field // self.scenario.fields_per_section
            by_section = np.zeros((REGIONS, section.max() + 1))
            np.add.at(by_section, (brain.region[called], section[called]), 1)
            counts = scaled_counts(counts, regions @ by_section, self.scenario.every)
            truth = regions @ brain.all_sections
        held = (counts.low <= truth) & (truth <= counts.high)
        false, positives, rest = (
            (~brain.is_cell[kind == POSITIVE]).sum(),
            (kind == POSITIVE).sum(),
            50 * len(kind),
        )
        rates = {
            "wrong positives": (wrong, false / positives),
            "false positives": (false_positives(wrong, positives, rest), false / (false + rest)),
            "missed": (miss_rate(missed), len(misses) / brain.is_cell.sum()),
            "no candidate": (
                miss_rate_of_kind(missed, known, search),
                (kind == NO_CANDIDATE).sum() / brain.is_cell.sum(),
            ),
        }
        return {
            name: [rate.low - 1e-9 <= true <= rate.high + 1e-9] for name, (rate, true) in rates.items()
        } | {
            "brain": [held[0]],
            "large regions": [*held[1:][truth[1:] >= SMALL_REGION]],
            "small regions": [*held[1:][truth[1:] < SMALL_REGION]],
            "margin": [count_margin(counts.at(0))],
        }


def simulate(scenario: Scenario, audits: int, seed: int = 0) -> tuple[dict[str, float], float]:
    """Return how often each figure's interval held the truth, and the median margin of the brain's count."""
    rng, outcomes = np.random.default_rng(seed), defaultdict(list)
    for number in range(audits):
        if number % AUDITS_PER_BRAIN == 0:
            brain = make_brain(scenario, rng)
            fields = -(-scenario.sections // scenario.every) * scenario.fields_per_section
            detections = np.bincount(brain.field[brain.kind <= UNSURE], minlength=fields)
            strata = sampling.density_strata(detections)
            wanted = sampling.allocate(
                detections, strata, sampling.first_search(fields, fields // scenario.fields_per_section)
            )
        audit = Audit(brain, scenario, rng)
        audit.draw_fields(strata, wanted)
        for name, values in audit.outcome().items():
            outcomes[name] += values
    margin = float(np.median(outcomes.pop("margin")))
    return {name: float(np.mean(held)) for name, held in outcomes.items() if held}, margin
