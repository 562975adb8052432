"""Between U without the labeled positives, and U with them put back, which is the population."""


def prior_with_positives(prior: float, positives: int, unlabeled: int) -> float:
    """The share of positives once P is put back into a U that lacked it."""
    return (positives + prior * unlabeled) / (positives + unlabeled)
