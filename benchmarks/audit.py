"""How often the 95% intervals hold the truth, in simulated audits.

python benchmarks/audit.py [AUDITS]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from audit_simulation import Scenario, simulate
from measuring import report

from ngcellboost.workflows.jobs import core_count

PAPER = "the paper's first rates"
SCENARIOS = {
    PAPER: Scenario(),
    "no errors": Scenario(0, 0),
    "1% errors, early stopping": Scenario(0.01, 0.01, stops=True),
    "5% errors, early stopping": Scenario(0.05, 0.05, stops=True),
    "errors at the tolerances, early stopping": Scenario(0.10, 0.15, stops=True),
    "25% errors": Scenario(0.25, 0.25),
    "25% errors, early stopping": Scenario(0.25, 0.25, stops=True),
    "very patchy errors": Scenario(0.128, 0.083, patchy=1),
    "errors picked out and put right": Scenario(0.232, 0.09, picked=0.6),
    "a small brain, early stopping": Scenario(0.1, 0.15, 600, sections=20, fields_per_section=12, stops=True),
    "every fourth section": Scenario(every=4),
}

if __name__ == "__main__":
    audits = int(sys.argv[1]) if sys.argv[1:] else 1_000
    with ProcessPoolExecutor(core_count()) as pool:
        outcomes = pool.map(partial(simulate, audits=audits), SCENARIOS.values())
        for name, (coverage, margin) in zip(SCENARIOS, outcomes, strict=True):
            note = ", ".join(f"{figure} {held:.3f}" for figure, held in coverage.items())
            report(f"Lowest coverage: {name}", min(coverage.values()), at_least=0.93, note=note)
            if name == PAPER:
                report(f"Median margin of the count: {name}", margin, at_most=0.1)
