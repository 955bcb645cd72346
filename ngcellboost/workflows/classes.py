"""From a score to a class, and from both to the detector's last word."""

import polars as pl

from ngcellboost.project.detections import CLASSES, UNSCORED
from ngcellboost.project.detectors import Choice

CLASS = pl.Enum([*CLASSES, UNSCORED])


def class_of(score: pl.Expr, chosen: Choice) -> pl.Expr:
    return (
        pl.when(score > chosen.positive_above)
        .then(pl.lit("positive", CLASS))
        .when(score < chosen.negative_below)
        .then(pl.lit("negative", CLASS))
        .when(score.is_not_null())
        .then(pl.lit("unsure", CLASS))
    )


def called_a_cell(kind: pl.Expr, score: pl.Expr) -> pl.Expr:
    return ((kind == "positive") | ((kind == "unsure") & (score > 0))).fill_null(False)
