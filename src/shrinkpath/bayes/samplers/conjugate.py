"""Gaussian noise under a normal or flat prior, where everything has a closed form."""

import numpy as np
import scipy
from numpy import ndarray
from numpy.random import Generator
from scipy import linalg

from ...kernels.sampling.gaussian import ROUNDING, System
from ...kernels.sampling.scale_mixtures import DISPERSION, SCALE, Mixture


class Conjugate:
    """One spectral decomposition serves every strength, which is n alpha."""

    def __init__(
        self, system: System, prior: Mixture, dof: float, dispersion: float | None
    ) -> None:
        self.system, self.prior, self.dof, self.dispersion = system, prior, dof, dispersion
        self.stretch = 1 / np.sqrt(prior.l2)
        if system.wide:
            stretched = system.matrix * self.stretch[:, None]
            vectors, singular, left = linalg.svd(stretched, full_matrices=False)
            values, linear = singular**2, singular * (left @ system.target)
        else:
            # The graded matrix keeps its small eigenvalues if it comes from an equilibrated root.
            size = np.sqrt(np.where(system.norms > 0, system.norms, 1.0))
            values, vectors = np.linalg.eigh(system.matrix / np.outer(size, size))
            kept = values > ROUNDING * values.max(initial=0.0)
            root, vectors = np.sqrt(values[kept]), vectors[:, kept]
            target = (system.target / size) @ vectors / root
            stretched = vectors * root * (size * self.stretch)[:, None]
            vectors, singular, left = np.linalg.svd(stretched, full_matrices=False)
            values, linear = singular**2, singular * (left @ target)
        kept = values > (ROUNDING**2 * values.max(initial=0.0) if system.wide else 0.0) * 1e4
        self.vectors, self.values, self.linear = vectors[:, kept], values[kept], linear[kept]
        self.explained = self.linear**2 / self.values
        self.unexplained = max(system.total - self.explained.sum(), ROUNDING * system.total)

    def log_evidence(self, strength: ndarray) -> ndarray:
        """The log marginal likelihood, up to a constant, with φ given or integrated out."""
        log_det = np.log1p(self.values / strength[..., None]).sum(axis=-1)
        least = self._least(strength)
        misfit = least / self.dispersion if self.dispersion else self.dof * np.log(least)
        return -(log_det + misfit) / 2

    def best_strength(self) -> float:
        """Where the evidence peaks, or the end of the range in which it changes."""
        grid = self._grid(1e-6, 1e6)
        best = int(self.log_evidence(np.exp(grid)).argmax())
        found = scipy.optimize.minimize_scalar(
            lambda log: -self.log_evidence(np.exp(np.asarray(log))),
            bounds=(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]),
            options={"xatol": 1e-9},
        )
        return float(np.exp(found.x))

    def draw(self, strength: float, rng: Generator, values: ndarray) -> None:
        """Fill rows with independent draws. A strength of 0 is drawn from its own posterior."""
        system, count, size = self.system, len(values), len(self.stretch)
        strengths = np.full(count, strength or 1.0)
        if size and not strength:
            strengths = self._strengths(rng.random(count))
        variance = np.full(count, self.dispersion or 0.0)
        if not self.dispersion:
            variance = self._least(strengths) / rng.chisquare(self.dof, count)
        sd, strengths = np.sqrt(variance)[:, None], strengths[:, None]

        # Start from the prior, and correct the directions that the data inform.
        noise = rng.standard_normal((count, size)) * sd
        precision = self.values + strengths
        rescale = 1 / np.sqrt(precision) - 1 / np.sqrt(strengths)
        change = self.linear / precision + rescale * (noise @ self.vectors)
        coef = (noise / np.sqrt(strengths) + change @ self.vectors.T) * self.stretch
        noise = rng.standard_normal((count, len(system.flat_start))) * sd
        flat = np.linalg.solve(system.flat_root, noise.T).T
        values[:, :size] = coef
        values[:, size:DISPERSION] = system.flat_start - coef @ system.flat_slope.T + flat
        values[:, DISPERSION] = np.log(variance)
        values[:, SCALE] = np.log(variance / strengths[:, 0]) / 2

    def _least(self, strength: ndarray) -> ndarray:
        shrunk = strength[..., None] / (self.values + strength[..., None])
        return self.unexplained + shrunk @ self.explained

    def _grid(self, below: float, above: float) -> ndarray:
        """Log strengths from `below` the least curvature to `above` the largest."""
        values = np.append(self.values, self.prior.reference**-2)
        return np.linspace(np.log(below * values.min()), np.log(above * values.max()), 2000)

    def _strengths(self, uniform: ndarray) -> ndarray:
        """Invert the strength's distribution function, on a grid refined to where its mass is."""
        grid = self._grid(1e-20, 1e20)
        for _ in range(2):
            middle = (grid[1:] + grid[:-1]) / 2
            distance = middle / 2 + np.log(self.prior.reference)  # t / σ is strength ** -0.5
            log_density = self.log_evidence(np.exp(middle)) - np.logaddexp(distance, -distance)
            held = np.flatnonzero(log_density > log_density.max() - 25)
            ends = grid[max(held[0] - 1, 0)], grid[min(held[-1] + 2, len(grid) - 1)]
            edges, grid = grid, np.linspace(*ends, len(grid))
        below = np.append(0, np.exp(log_density - log_density.max()).cumsum())
        return np.exp(np.interp(uniform * below[-1], below, edges))
