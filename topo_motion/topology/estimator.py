"""A kernel density estimator whose support has the topology asked for."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from topo_motion.arrays import Array
from topo_motion.density.kernels import KERNELS
from topo_motion.density.mixture import Mixture, as_shares
from topo_motion.density.unbounded import kernel_density
from topo_motion.errors import InputError
from topo_motion.topology.bandwidth import Choice, choose_bandwidth
from topo_motion.topology.forbidden import Forbidden
from topo_motion.topology.intervals import Barcode, Interval
from topo_motion.topology.priors import Prior


class BoundedKDE:
    """f(x) = Σ wᵢ K((x − Xᵢ)/ε) / εᵈ, in any dimension, used like a scikit-learn estimator.

    With a bounded `kernel`, the support is the union of the open ε-balls round the samples.
    `bandwidth` is ε itself, or "top", "min", "mid" or "max" within the interval of radii where
    those balls have the Betti numbers `betti` (by default the first stable ones) and touch no
    `forbidden` region. The kernels "gaussian" and "laplace" are unbounded, for comparison.

    Methods that take `X` of shape (m, k) work on the first k of the d coordinates.
    """

    def __init__(
        self,
        kernel: str = "truncated_gaussian",
        bandwidth: float | str = "top",
        betti: Any = None,
        forbidden: Forbidden | None = None,
    ) -> None:
        self.kernel = kernel
        self.bandwidth = bandwidth
        self.betti = betti
        self.forbidden = forbidden

    def fit(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> BoundedKDE:
        """Fit to the samples `X` (n, d). Those of weight zero are left out; `y` is ignored."""
        named = not isinstance(self.bandwidth, str)
        radius: Any = self.bandwidth if named else 1  # a stand-in, while the rest is checked
        mixture = kernel_density(X, radius, self.kernel, sample_weight)
        prior = None if self.betti is None else Prior.parse(self.betti)
        cap = self._cap(mixture.points)
        choose = partial(choose_bandwidth, mixture.points, self.bandwidth, prior, self.forbidden)
        # A bandwidth that is named and allowed needs no barcode until someone asks for it.
        choice = None if named and mixture.bandwidth <= cap else choose()
        if choice:
            mixture = kernel_density(X, choice.bandwidth, self.kernel, sample_weight)
        self._mixture = mixture
        self._choice: Choice | Callable[[], Choice] = choice or choose
        self.bandwidth_, self.n_features_in_ = mixture.bandwidth, mixture.dimension
        return self

    def _cap(self, points: Array) -> float:
        if self.forbidden is None:
            return np.inf
        if not isinstance(self.forbidden, Forbidden):
            raise InputError("forbidden must be a Forbidden; build one, as by Forbidden.discs")
        if self.kernel not in KERNELS:
            raise InputError(f"the {self.kernel} kernel reaches every region; use a bounded one")
        return self.forbidden.cap(points)

    @property
    def interval_(self) -> Interval:
        """The interval of radii that holds `bandwidth_`, and the Betti numbers there."""
        return self._chosen().interval

    @property
    def barcode_(self) -> Barcode:
        """The barcode that the interval comes from."""
        return self._chosen().barcode

    def _chosen(self) -> Choice:
        self._fitted()
        if not isinstance(self._choice, Choice):
            self._choice = self._choice()
        return self._choice

    def _fitted(self) -> Mixture:
        if not hasattr(self, "_mixture"):
            raise NotFittedError("this BoundedKDE is not fitted yet; call fit(X) first")
        return self._mixture

    def pdf(self, X: ArrayLike) -> Array:
        """The density (m,) at `X` (m, d)."""
        return self._fitted().pdf(X)

    def logpdf(self, X: ArrayLike) -> Array:
        """Its logarithm (m,), which is minus infinity outside the support."""
        return self._fitted().logpdf(X)

    score_samples = logpdf

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The log-likelihood of `X` (m, d), with the weights scaled to a mean of 1."""
        logs = self.logpdf(X)
        shares = as_shares(sample_weight, len(logs))
        return float(len(logs) * shares[shares > 0] @ logs[shares > 0])

    def contains(self, X: ArrayLike) -> Array:
        """Whether each of `X` (m, k) is in the support."""
        return self._fitted().contains(X)

    def marginal_pdf(self, X: ArrayLike) -> Array:
        """The density (m,) of the first k coordinates at `X` (m, k)."""
        return self._fitted().marginal_pdf(X)

    def conditional_mean(self, X: ArrayLike) -> Array:
        """The mean (m, d − k) of the other coordinates given `X` (m, k); zero outside."""
        return self._fitted().conditional_mean(X)

    def conditional_covariance(self, X: ArrayLike) -> Array:
        """Their covariance (m, d − k, d − k); zero outside."""
        return self._fitted().conditional_covariance(X)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Exact draws (n_samples, d)."""
        return self._fitted().sample(n_samples, _generator(random_state))

    def sample_conditional(self, X: ArrayLike, random_state: Any = None) -> Array:
        """One exact draw (m, d − k) of the other coordinates for each of `X`; zero outside."""
        return self._fitted().sample_conditional(X, _generator(random_state))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> BoundedKDE:
        """Change the constructor's arguments, for the next `fit`."""
        known = self.get_params()
        if unknown := sorted(params.keys() - known):
            raise InputError(f"unknown parameter {unknown[0]!r}; use one of {', '.join(known)}")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        given = (
            f"{name}={value!r}" for name, value in self.get_params().items() if value is not None
        )
        return f"{type(self).__name__}({', '.join(given)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags  # only scikit-learn calls this

        return Tags(estimator_type="density_estimator", target_tags=TargetTags(required=False))


class NotFittedError(InputError, AttributeError):
    """An estimator used before `fit`. As in scikit-learn, `hasattr` is false for its results."""


def _generator(random_state: Any) -> np.random.Generator:
    if isinstance(random_state, np.random.RandomState):
        random_state = random_state.randint(2**31 - 1)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"random_state cannot be {random_state!r}; pass a seed from 0 up, or a Generator"
        ) from error
