"""How high a share may be, given a random sample. `audit` needs no extra, so SciPy is not used."""

from math import exp, lgamma, log, log1p

_RISK = 0.05
_HALVINGS = 50


def upper_bound(wrong: int, sampled: int) -> float:
    """Clopper and Pearson's one-sided 95% bound: the share at which so few mistakes have a chance of 5%."""
    if wrong == sampled:
        return 1.0
    log_choices = [lgamma(sampled + 1) - lgamma(k + 1) - lgamma(sampled - k + 1) for k in range(wrong + 1)]

    def chance_of_so_few(share: float) -> float:
        log_wrong, log_right = log(share), log1p(-share)
        return sum(
            exp(each + k * log_wrong + (sampled - k) * log_right) for k, each in enumerate(log_choices)
        )

    low, high = wrong / sampled, 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if chance_of_so_few(middle) > _RISK:
            low = middle
        else:
            high = middle
    return high
