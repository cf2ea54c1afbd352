"""What a person's answers have taught: a linear correction to the scores, and how sure it is."""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from kgalign.graph import Floats

# The precision of each Gaussian prior. A hundred answers can overfit where a feature's is 1.
_FEATURE, _BIAS = 2.0, 1.0


class Lesson(NamedTuple):
    """Bayesian logistic regression, in Laplace's approximation, so that it can be added to."""

    centre: Floats
    weights: Floats
    """For each feature from its centre, and last the bias."""
    precision: Floats

    @classmethod
    def blank(cls, centre: Floats, scale: Floats) -> Self:
        """`scale` is the size of a large value of each feature."""
        precision = np.diag(np.append(_FEATURE * scale.astype(float) ** 2, _BIAS))
        return cls(centre, np.zeros(len(precision)), precision)

    @property
    def line(self) -> tuple[Floats, float]:
        """The correction's slope for each feature, and its value where all are 0."""
        return self.weights[:-1], float(self.weights[-1] - self.centre @ self.weights[:-1])

    def updated(self, measured: Floats, log_odds: Floats, same: Floats) -> "Lesson":
        """With answers about pairs that have these [features, pairs], and these log-odds so far."""
        rows = np.column_stack([measured.T - self.centre, np.ones(len(same))])
        sign = 2.0 * same - 1

        def loss(step: Floats) -> tuple[float, Floats]:
            margin, pull = sign * (log_odds + rows @ step), self.precision @ step
            return step @ pull / 2 - log_expit(margin).sum(), pull - sign * expit(-margin) @ rows

        step = minimize(loss, np.zeros(len(self.weights)), jac=True, method="L-BFGS-B").x
        chance = expit(log_odds + rows @ step)
        precision = self.precision + (rows.T * (chance * (1 - chance))) @ rows
        return self._replace(weights=self.weights + step, precision=precision)
