"""Each formula against finite differences, linear algebra or Monte Carlo."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit

from examples import boltzmann, running_mean
from stream_rating import theory

H = np.array([[1.0, 0.3], [0.3, 0.6]])
G = np.array([[0.5, -0.2], [-0.2, 1.5]])
C = np.array([[1.5, 0.2], [-0.3, 2.5]])
RUNS = 10_000


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def near(found, expected, share=0.06):
    return np.linalg.norm(found - expected) < share * np.linalg.norm(expected)


def positive_definite(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T + np.eye(size)


def noise(rng, *shape):
    return rng.standard_normal((*shape, 2)) @ np.linalg.cholesky(G).T


@pytest.mark.parametrize("teams", [([0], [1]), ([0, 1], [2, 3])])
@pytest.mark.parametrize("own_metric", [False, True])
def test_c_a_is_c_b_and_projects_newtons_step(rng, teams, own_metric):
    hessian, (a, b) = positive_definite(rng, 6), theory.zero_sum_bases(6, *teams)
    metric = positive_definite(rng, 6) if own_metric else None
    c = theory.c_a(a, hessian, metric)
    assert c == pytest.approx(theory.c_b(b, hessian, metric))
    assert (c @ hessian) @ (c @ hessian) == pytest.approx(c @ hessian)
    assert np.trace(c @ hessian) == pytest.approx(2 * len(teams[0]) - 1)
    assert np.allclose(c, c.T) != own_metric
    gradient, root = rng.normal(size=6), np.linalg.cholesky(metric if own_metric else hessian).T
    nearest = a @ np.linalg.lstsq(root @ a, root @ np.linalg.solve(hessian, gradient))[0]
    assert c @ gradient == pytest.approx(nearest)


def test_g_and_h_against_finite_differences(rng):
    x, y, theta = rng.normal(size=(30, 3)), rng.integers(3, size=30) / 2, rng.normal(size=3)

    def losses(theta):
        return -y * np.log(expit(x @ theta)) - (1 - y) * np.log(expit(-x @ theta))

    g, hessian = theory.match_information(x, y, theta)
    gradients = approx_fprime(theta, losses)
    assert g == pytest.approx(gradients.T @ gradients / 30, abs=1e-5)
    assert hessian == pytest.approx(
        approx_fprime(theta, lambda at: approx_fprime(at, losses, 1e-5).mean(0), 1e-4), abs=1e-3
    )


def test_the_batch_estimates_covariance_and_losses_where_the_model_is_wrong(rng):
    """Draws make results less noisy than Bradley and Terry say, so G is not H."""
    t, designs, truth = 2000, np.array([[1.0, 0], [0, 1], [1, -1]]), np.array([0.5, -0.3])
    p = expit(designs @ truth)
    odds = np.column_stack([1 - p - 0.2, np.full(3, 0.4), p - 0.2]).ravel() / 3
    x, y = designs.repeat(3, axis=0), np.tile([0, 0.5, 1], 3)
    population = np.round(odds * 100_000).astype(int)
    g, hessian = theory.match_information(x.repeat(population, axis=0), y.repeat(population), truth)

    def losses(theta):
        return -y * np.log(expit(theta @ x.T)) - (1 - y) * np.log(expit(-theta @ x.T))

    shares, theta = rng.multinomial(t, odds, 4 * RUNS) / t, np.tile(truth, (4 * RUNS, 1))
    for _ in range(20):
        theta += (shares * (y - expit(theta @ x.T))) @ x @ np.linalg.inv(hessian)
    least = odds @ losses(truth)
    expected = theory.expected_losses(g, hessian, t, least, odds @ (losses(truth) - least) ** 2)
    general, training = losses(theta) @ odds, (shares * losses(theta)).sum(axis=1)
    luck = shares @ losses(truth) - least  # its mean is zero, and it is nearly all of the training loss's noise
    assert near(t * np.cov(theta.T), theory.sandwich(g, hessian))
    assert not near(t * np.cov(theta.T), np.linalg.inv(hessian), 0.3)
    assert near(general.mean() - least, expected.generalisation - least)
    assert near((training - luck).mean() - least, expected.training - least)
    assert near(general.var(), expected.generalisation_variance, 0.1)
    assert near(training.var(), expected.training_variance)
    assert near(theory.takeuchi((training - luck).mean(), g, hessian, t) - least, general.mean() - least)
    assert theory.akaike(0.5, 2, t) == pytest.approx(theory.takeuchi(0.5, hessian, hessian, t))


def test_bottou_and_le_cuns_step_misses_the_refit_by_one_over_t_squared(rng):
    x = rng.normal(size=(2001, 2))
    y = rng.random(2001) < expit(x @ [1, -0.5])

    def refit(t):
        theta = np.zeros(2)
        for _ in range(12):
            theta -= np.linalg.solve(
                theory.match_information(x[:t], y[:t], theta)[1], (expit(x[:t] @ theta) - y[:t]) @ x[:t] / t
            )
        return theta

    def miss(t):
        theta = refit(t - 1)
        gradient, hessian = (
            (expit(x[t - 1] @ theta) - y[t - 1]) * x[t - 1],
            theory.match_information(x[:t], y[:t], theta)[1],
        )
        return np.linalg.norm(theory.bottou_le_cun(theta, gradient, hessian, t) - refit(t))

    early, late = (np.median([miss(t - k) for k in range(60)]) for t in (230, 2001))
    assert 30 < early / late < 300


def test_the_spectrum_is_that_of_xi_and_omega():
    q, basis = C @ H, [np.array(each) for each in ([[1.0, 0], [0, 0]], [[0.0, 1], [1, 0]], [[0.0, 0], [0, 1]])]
    xi, omega = (
        np.array([operator(q, m)[np.triu_indices(2)] for m in basis]).T for operator in (theory.xi, theory.omega)
    )
    found = np.linalg.eigvals(np.linalg.solve(xi - np.eye(3), omega))
    assert np.sort_complex(found) == pytest.approx(
        np.sort_complex(theory.covariance_spectrum(C, H)[np.triu_indices(2)])
    )
    assert theory.covariance_spectrum(np.linalg.inv(H), H) == pytest.approx(np.ones((2, 2)))
    with pytest.raises(ValueError, match="above ½"):
        theory.asymptotic_covariance(0.1 * C, G, H)


def test_amaris_recursions_the_bias_and_the_limit_against_many_runs(rng):
    start, steps = np.array([30.0, -20.0]), 400
    path = theory.approximate(
        lambda theta, _: theta @ H + noise(rng, RUNS),
        np.tile(start, (RUNS, 1)),
        steps - 1,
        schedule=lambda t: 1 / (t + 1),
        gain=C,
    ).iterates
    bias, covariance = start, np.zeros((2, 2))
    for t in range(2, steps + 1):
        moment = G + theory.omega(H, covariance + np.outer(bias, bias))
        bias, covariance = theory.amari_step(bias, covariance, C / t, moment, H)
        if t in (5, 50, steps):
            assert near(path[t - 1].mean(axis=0), bias, 0.1)
            assert near(np.cov(path[t - 1].T), covariance)
            assert theory.bias_decay(C, H, t) @ start == pytest.approx(bias)
    assert near(steps * np.cov(path[-1].T), theory.asymptotic_covariance(C, G, H))
    assert theory.asymptotic_covariance(np.linalg.inv(H), G, H) == pytest.approx(theory.sandwich(G, H))


def test_markov_noise_counts_by_its_long_run_covariance(rng):
    chains, seen = np.zeros((RUNS, 2)), []

    def gradient(theta, _):
        chains[:] = 0.5 * chains + noise(rng, RUNS)
        seen.append(chains[:100].copy())
        return theta @ H + chains

    end = theory.approximate(gradient, np.zeros((RUNS, 2)), 600, gain=C).iterates[-1]
    long_run = theory.long_run_covariance(np.concatenate(np.swapaxes(seen, 0, 1)), lags=60)
    assert near(long_run, G / (1 - 0.5) ** 2, 0.1)
    assert near(600 * np.cov(end.T), theory.asymptotic_covariance(C, long_run, H), 0.1)


def test_averaging_reaches_the_sandwich_without_knowing_h(rng):
    options = {"schedule": lambda t: 0.5 * t**-0.3, "momentum": 0.3, "average_from": 101}
    path = theory.approximate(lambda theta, _: theta @ H + noise(rng, 4000), np.ones((4000, 2)), 1600, **options)
    assert near(1500 * np.cov(path.averages[-1].T), theory.sandwich(G, H), 0.1)


def test_momentum_and_a_subspace_by_hand():
    path = theory.approximate(lambda theta, _: theta, [8.0], 2, schedule=lambda _: 0.5, momentum=0.25)
    assert (path.iterates.ravel().tolist(), path.averages.ravel().tolist()) == ([8, 4, 1], [8, 4, 2.5])
    line = np.array([[1.0], [-1.0]])
    end = theory.approximate(lambda theta, _: theta @ H, [3.0, 1], 1, gain=np.linalg.inv(H), subspace=line).iterates[-1]
    assert (end.sum(), (end @ H @ line).item()) == pytest.approx((4, 0))


def test_the_running_mean():
    assert running_mean.exact == pytest.approx(running_mean.data.mean())
    assert running_mean.slow.averages[-1, 0] == pytest.approx(running_mean.exact, abs=0.02)


def test_the_boltzmann_machine_against_its_exact_likelihood(rng):
    data = boltzmann.noisy_patterns(rng)
    path = boltzmann.train(data, rng)

    def loss(flat):
        return -boltzmann.log_likelihood(flat.reshape(path[0].shape), data)

    theta, gradient = rng.normal(0, 0.5, path[0].shape), boltzmann.persistent_gradient(data, rng, 2000)
    sampled = np.mean([gradient(theta, t) for t in range(200)][20:], axis=0)
    assert sampled.ravel() == pytest.approx(approx_fprime(theta.ravel(), loss), abs=0.01)
    best = minimize(loss, path[-1].ravel(), options={"maxiter": 100}).fun
    assert loss(path[-1]) < best + 0.05 < loss(path[0]) - 0.5
