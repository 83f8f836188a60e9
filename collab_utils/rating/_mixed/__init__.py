"""The calibrated rating: a mixed model whose variances come from the data. Start at `calibration`.

`model` chooses the terms, `reml` estimates their variances, and `jackknife` gives the intervals.
"""
