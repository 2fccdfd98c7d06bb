import numpy as np
import pytest
from density.formulas import ALL, BOUNDED, integrated, kernel_at, volume
from scipy.integrate import quad
from scipy.special import gammainc
from scipy.stats import multivariate_normal

from topo_motion.density.amise import amise_bandwidth, kernel_moments
from topo_motion.density.kernels import heights, moment_profile, profile
from topo_motion.errors import InputError, LimitError

SQUARES = np.array([0, 1e-4, 0.2, 0.4999, 0.5, 0.8, 0.99])


@pytest.mark.parametrize("kernel", BOUNDED)
@pytest.mark.parametrize("d", [1, 2, 3, 4, 6, 25])
def test_marginals_and_moments_match_quadrature(kernel, d):
    for k in {1, (d + 1) // 2, max(d - 1, 1), d}:
        expected = [integrated(kernel, d, d - k, r) for r in np.sqrt(SQUARES)]
        np.testing.assert_allclose(heights(profile(kernel, d, k), SQUARES), expected, rtol=1e-11)
        if k < d:
            expected = [integrated(kernel, d, d - k, r, 2) / (d - k) for r in np.sqrt(SQUARES)]
            found = heights(moment_profile(kernel, d, k), SQUARES)
            np.testing.assert_allclose(found, expected, rtol=1e-11)


@pytest.mark.parametrize(("d", "k"), [(4, 2), (6, 3), (5, 1)])
def test_truncated_gaussian_marginal_is_the_papers_lemma(d, k):
    u = 1 - np.geomspace(1e-15, 1, 200)
    lemma = (np.pi / 2) ** (-k / 2) * np.exp(-2 * u) * gammainc((d - k) / 2, 2 * (1 - u))
    found = heights(profile("truncated_gaussian", d, k), u)
    np.testing.assert_allclose(found, lemma / gammainc(d / 2, 2), rtol=1e-13)


@pytest.mark.parametrize("kernel", BOUNDED)
@pytest.mark.parametrize(("d", "k"), [(1, 1), (4, 2), (6, 3), (200, 1), (200, 200)])
def test_height_is_above_zero_right_up_to_the_edge(kernel, d, k):
    found = heights(profile(kernel, d, k), np.array([0, 0.5, np.nextafter(1, 0), 1, 4]))
    assert list(found > 0) == [True, True, True, False, False]
    assert np.isfinite(found).all()


@pytest.mark.parametrize("kernel", ALL)
@pytest.mark.parametrize("d", [1, 2, 5])
def test_kernel_moments_match_quadrature(kernel, d):
    def squared(r):
        return d * volume(d) * r ** (d - 1) * kernel_at(kernel, d, r) ** 2

    roughness = quad(squared, 0, 1 if kernel in BOUNDED else 50)[0]
    assert integrated(kernel, d, d, 0.0) == pytest.approx(1)
    expected = roughness, integrated(kernel, d, d, 0.0, 2) / d
    assert kernel_moments(kernel, d) == pytest.approx(expected)


@pytest.mark.parametrize(("d", "tolerance"), [(1, 1e-4), (2, 1e-4), (3, 1e-2)])
def test_amise_of_a_normal_density_is_silvermans_rule(d, tolerance):
    found = amise_bandwidth(
        multivariate_normal(np.zeros(d), 4).pdf, [(-12, 12)] * d, 500, "gaussian"
    )
    assert found == pytest.approx(2 * (4 / (d + 2) / 500) ** (1 / (d + 4)), rel=tolerance)


def test_bad_kernels_and_densities_are_refused():
    with pytest.raises(InputError, match="choose from uniform"):
        profile("gaussian", 2)
    with pytest.raises(LimitError, match="201 dimensions"):
        profile("conic", 201)
    with pytest.raises(InputError, match="flat"):
        amise_bandwidth(lambda x: np.ones(len(x)), (0, 1), 10)
    with pytest.raises(InputError, match="enclose nothing"):
        amise_bandwidth(np.exp, (1, 0), 10)
    with pytest.raises(LimitError, match="5 dimensions"):
        amise_bandwidth(np.exp, [(0, 1)] * 5, 10)
