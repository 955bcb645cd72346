"""From verdicts to numbers: regions, error rates, agreement, counts and the report."""
