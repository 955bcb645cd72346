"""Learn ten coordinates of cell shape without labels, and align them between brains."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngcellboost.cells.blocks import Floats
from ngcellboost.structures.patches import HAND_MADE, Measured

LEARNED = tuple(f"shape_{number}" for number in range(1, 11))
FEATURES = LEARNED + HAND_MADE
SAMPLE = 50_000
"""The somata that a shape space is learned from, however large the brain."""
FEWEST = 500
REPRESENTATIVES = 1000
COMPONENTS = 32
PERCENTILES = np.arange(1, 100)
BATCH = 256


class ShapeSpace(NamedTuple):
    mean: Floats
    basis: Floats
    """Patches are compared by their first principal components."""
    centres: Floats
    """The representative patches, in those components."""
    members: Floats
    """The share of the somata that each stands for."""
    bandwidth: Floats
    extension: Floats
    """Each representative's part in the Nystrom sums: ten numerators, and their denominator."""
    percentiles: Floats
    """Those of the 20 features in the sample, with the shape (20, 99)."""

    @property
    def representatives(self) -> Floats:
        return self.centres @ self.basis.T + self.mean

    def embed(self, patches: Floats) -> Floats:
        """Return the diffusion coordinates of any patches."""
        # The kernel's factor for a patch's own length cancels, which leaves one product.
        pull = np.ascontiguousarray(2 * self.centres.T / self.bandwidth)
        offset = np.square(self.centres).sum(axis=1) / self.bandwidth
        codes = patches @ self.basis - self.mean @ self.basis
        sums = np.empty((len(patches), len(LEARNED) + 1), np.float32)
        for start in range(0, len(patches), BATCH):
            kernel = codes[start : start + BATCH] @ pull
            kernel -= offset
            kernel -= kernel.max(axis=1, keepdims=True)
            # The floor keeps the products out of the denormal numbers, which are slow.
            np.exp(np.maximum(kernel, -50, out=kernel), out=kernel)
            sums[start : start + BATCH] = kernel @ self.extension
        return sums[:, :-1] / sums[:, -1:]

    def features(self, somata: Measured) -> Floats:
        return np.hstack([self.embed(somata.patches), somata.hand_made])


def learn_space(sample: Measured) -> ShapeSpace:
    """Stream at least `FEWEST` somata through k-means, and make the diffusion map of its centres."""
    from sklearn.cluster import MiniBatchKMeans

    mean = sample.patches.mean(axis=0)
    centred = sample.patches - mean
    basis = _signed(np.linalg.eigh((centred.T @ centred).astype(float))[1][:, : -COMPONENTS - 1 : -1])
    count = min(REPRESENTATIVES, len(centred) // 16)
    means = MiniBatchKMeans(
        count,
        batch_size=4096,
        max_iter=4,
        init_size=3 * count,
        n_init=1,
        reassignment_ratio=0,
        random_state=0,
    ).fit(centred @ basis)
    members = np.bincount(means.labels_, minlength=count)
    # Small clusters are oddities, and would take the first coordinates for themselves.
    kept = members >= min(6, np.sort(members)[-2 * len(LEARNED)])
    centres = means.cluster_centers_[kept]
    bandwidth, extension = _diffusion_map(centres.astype(float))
    shares = (members[kept] / members[kept].sum()).astype(np.float32)
    space = ShapeSpace(mean, basis, centres, shares, bandwidth, extension, np.empty(0, np.float32))
    percentiles = np.percentile(space.features(sample), PERCENTILES, axis=0, method="lower")
    return space._replace(percentiles=np.ascontiguousarray(percentiles.T))


def _diffusion_map(centres: NDArray[np.float64]) -> tuple[Floats, Floats]:
    from scipy.linalg import eigh
    from scipy.spatial.distance import cdist

    count = len(centres)
    squares = cdist(centres, centres, "sqeuclidean")
    # A narrower kernel spends the coordinates on rare clumps, which differ from brain to brain.
    bandwidth = max(np.median(squares), 1e-6)
    kernel = np.exp(-squares / bandwidth)
    # Alpha is 1: the map shows the shapes that there are, and not how common each is.
    density = kernel.sum(axis=1)
    kernel /= np.outer(density, density)
    root = np.sqrt(kernel.sum(axis=1))
    values, vectors = eigh(
        kernel / np.outer(root, root), subset_by_index=[count - len(LEARNED) - 1, count - 1]
    )
    coordinates = _signed(vectors[:, -2::-1] / root[:, None])
    coordinates /= coordinates.std(axis=0)
    extension = np.c_[coordinates / np.maximum(values[-2::-1], 1e-6), np.ones(count)] / density[:, None]
    return np.array(bandwidth, np.float32), extension.astype(np.float32)


def _signed(vectors: NDArray[np.floating]) -> Floats:
    """An eigenvector's sign is the library's whim, so make each column's skew positive."""
    return np.asarray(vectors * np.where((vectors**3).sum(axis=0) < 0, -1, 1), np.float32)


class Alignment(NamedTuple):
    matrix: Floats
    offset: Floats
    explained: float
    """The share of the reference coordinates' variance that the affine map accounts for."""

    def apply(self, coordinates: Floats) -> Floats:
        return coordinates @ self.matrix + self.offset


def align(space: ShapeSpace, reference: ShapeSpace) -> Alignment:
    """Return the least-squares map from `space` to `reference`, on the reference's representatives."""
    patches, weights = reference.representatives, np.sqrt(reference.members)[:, None]
    source, target = np.c_[space.embed(patches), np.ones(len(patches))], reference.embed(patches)
    solution = np.linalg.lstsq(weights * source, weights * target)[0]
    spread = np.square(weights * (target - reference.members @ target)).sum()
    explained = 1 - np.square(weights * (source @ solution - target)).sum() / spread
    return Alignment(solution[:-1].astype(np.float32), solution[-1].astype(np.float32), float(explained))
