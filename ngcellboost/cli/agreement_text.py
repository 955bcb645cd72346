"""Agreement, in words."""

from collections.abc import Iterator

from ngcellboost.reports.page import p_value
from ngcellboost.workflows.counting.agreement import Agreement, Pair
from ngcellboost.workflows.counting.words import agreement_findings


def agreement_lines(agreement: Agreement) -> Iterator[str]:
    if not agreement.pairs:
        yield "No two people have judged the same things: give one quality control task to two annotators."
    yield from agreement_findings(agreement)
    for pair in agreement.pairs + agreement.machine_pairs:
        yield from _pair_lines(pair)


def _pair_lines(pair: Pair) -> Iterator[str]:
    kappa = "no kappa, as both always gave the one answer"
    if pair.kappa is not None:
        kappa = f"kappa {pair.kappa:.3f} (95% interval {pair.kappa_low:.3f} to {pair.kappa_high:.3f})"
    yield f"\n{' and '.join(pair.annotators)}: {kappa}"
    yield (
        f"  both yes {pair.both_yes:,}, both no {pair.both_no:,}, "
        f"only the first {pair.only_first:,}, only the second {pair.only_second:,}"
    )
    stricter = f"{pair.stricter} is stricter" if pair.stricter else "neither is clearly stricter"
    yield f"  {stricter} ({p_value(pair.stricter_p_corrected)})"
    if f1 := pair.marks_f1:
        yield f"  F1 of the marks {f1.value:.3f} ({f1.low:.3f} to {f1.high:.3f})"
