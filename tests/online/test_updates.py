"""The updates against the textbook's, step for step, and against scikit-learn's."""

import itertools

import numpy as np
import pytest
import scipy.sparse as sp
from samples import LAYOUTS, sample
from scipy.special import expit, softmax
from sklearn import linear_model as sk
from sklearn.multiclass import OneVsOneClassifier

import truefit as tf

IN_ORDER = {"shuffle": False, "tol": None, "max_iter": 3}
layouts = pytest.mark.parametrize("layout", ["dense", "csr"])
never_separated = pytest.mark.filterwarnings("ignore:.*never separated")


def against_rival(margin):
    def slope(z, y):
        rival = np.where(np.arange(len(z)) == y, -np.inf, z).argmax()
        return (np.eye(len(z))[rival] - np.eye(len(z))[y]) * (z[y] - z[rival] <= margin)

    return slope


def signs(z, y):
    return 2.0 * (np.arange(len(z)) == y if len(z) > 1 else y) - 1


# Each loss's model, its number of classes, and its derivative in the scores.
LOSSES = {
    "least mean squares": (tf.SGDRegressor(), 0, lambda z, y: z - y),
    "insensitive": (
        tf.SGDRegressor("epsilon_insensitive"),
        0,
        lambda z, y: np.sign(z - y) * (abs(z - y) > 0.1),
    ),
    "logistic": (tf.SGDClassifier("log_loss"), 2, lambda z, y: expit(z) - y),
    "hinge": (tf.SGDClassifier(), 3, lambda z, y: -signs(z, y) * (signs(z, y) * z < 1)),
    "squared hinge": (
        tf.SGDClassifier("squared_hinge"),
        2,
        lambda z, y: -2 * signs(z, y) * np.maximum(1 - signs(z, y) * z, 0),
    ),
    "softmax": (
        tf.SGDClassifier("log_loss", multiclass="argmax"),
        3,
        lambda z, y: softmax(z) - np.eye(3)[y],
    ),
    "joint hinge": (tf.SGDClassifier(multiclass="argmax"), 3, against_rival(1)),
}


def textbook(X, y, slope, outputs, step, passes, alpha=0.0, batch=1, weights=None):
    """The weights after every step, with the intercept last."""
    X, w, trail = np.c_[X, np.ones(len(X))], np.zeros((outputs, X.shape[1] + 1)), []
    weights = np.ones(len(X)) if weights is None else weights
    for _, start in itertools.product(range(passes), range(0, len(X), batch)):
        rows = range(start, min(start + batch, len(X)))
        gradient = np.mean([weights[i] * np.outer(slope(w @ X[i], y[i]), X[i]) for i in rows], 0)
        gradient[:, :-1] += alpha * w[:, :-1]
        w = w - step * gradient
        trail.append(w)
    return np.array(trail)


def weights_of(model):
    return np.c_[np.atleast_2d(model.coef_), model.intercept_]


@layouts
@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("batch", [1, 7, None])
@pytest.mark.parametrize("alpha", [0, 0.03, 9])  # the last shrinks the weights past rounding
def test_constant_steps_and_their_average_are_the_textbook_ones(layout, name, batch, alpha):
    model, classes, slope = LOSSES[name]
    X, y = sample(0, rows=60, classes=classes)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    trail = textbook(X, y, slope, 3 if classes == 3 else 1, 0.04, 3, alpha, batch or 60, weights)
    model.set_params(learning_rate="constant", eta0=0.04, alpha=alpha, batch_size=batch, **IN_ORDER)
    for average, expected in ((False, trail[-1]), (True, trail.mean(axis=0))):
        model.set_params(average=average).fit(LAYOUTS[layout](X), y, weights)
        assert weights_of(model) == pytest.approx(expected, abs=1e-9)


@layouts
def test_partial_fit_gives_every_step(layout):
    X, y = sample(1, rows=30)
    trail = textbook(X, y, lambda z, y: z - y, 1, 0.05, 1, alpha=0.1)
    plain, late = (
        tf.SGDRegressor(learning_rate="constant", eta0=0.05, alpha=0.1, average=average)
        for average in (False, 10)
    )
    for t, expected in enumerate(trail):
        row = LAYOUTS[layout](X[t : t + 1]), y[t : t + 1]
        assert weights_of(plain.partial_fit(*row)) == pytest.approx(expected, abs=1e-12)
        mean = trail[min(9, t) : t + 1].mean(axis=0)
        assert weights_of(late.partial_fit(*row)) == pytest.approx(mean, abs=1e-12)


@pytest.mark.parametrize("schedule", ["constant", "invscaling", "optimal"])
@pytest.mark.parametrize("penalty", [None, "l2", "l1", "elasticnet"])
@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
def test_scikit_learns_settings_give_its_weights(schedule, penalty, loss):
    X, y = sample(2, classes=3, density=1)
    X += 1e-3  # no zeros: there, scikit-learn's L1 depends on the storage
    settings = {"learning_rate": schedule, "eta0": 0.1, "penalty": penalty, "alpha": 0.02}
    ours, theirs = (m.SGDClassifier(loss, **settings, **IN_ORDER).fit(X, y) for m in (tf, sk))
    assert weights_of(ours) == pytest.approx(weights_of(theirs), abs=1e-9)
    assert ours.t_ == theirs.t_
    if loss == "log_loss":
        assert ours.predict_proba(X) == pytest.approx(theirs.predict_proba(X))


def test_a_step_given_alone_means_what_it_does_in_scikit_learn():
    X, y = sample(3)
    ours, theirs = (m.SGDRegressor(eta0=0.02, **IN_ORDER).fit(X, y) for m in (tf, sk))
    assert weights_of(ours) == pytest.approx(weights_of(theirs), abs=1e-10)
    assert (ours.coef_.shape, ours.intercept_.shape) == ((6,), (1,))


def test_the_loss_history_of_full_batches_is_the_falling_objective():
    X, y = sample(4)
    model = tf.SGDRegressor(batch_size=None, alpha=0.1, eta0=0.2, learning_rate="constant")
    history = model.set_params(max_iter=20, tol=None).fit(X, y).loss_history_
    trail = textbook(X, y, lambda z, y: z - y, 1, 0.2, 19, 0.1, len(y))[:, 0]
    expected = [
        0.5 * np.mean((X @ w[:-1] + w[-1] - y) ** 2) + 0.05 * w[:-1] @ w[:-1]
        for w in [np.zeros(7), *trail]
    ]
    assert history == pytest.approx(expected)
    assert (np.diff(history) < 0).all()


@never_separated
@layouts
@pytest.mark.parametrize(("classes", "scheme"), [(2, "ovr"), (4, "ovr"), (4, "argmax")])
def test_perceptrons_against_a_direct_computation(layout, classes, scheme):
    X, y = sample(5, classes=classes)
    counted = []

    def slope(z, y):
        push = -signs(z, y) * (signs(z, y) * z <= 0) if scheme == "ovr" else against_rival(0)(z, y)
        counted.append(np.count_nonzero(push) if scheme == "ovr" else push.any())
        return push

    trail = textbook(X, y, slope, 1 if classes == 2 else classes, 1.0, 3)
    for average, expected in ((False, trail[-1]), (True, trail.mean(axis=0))):
        model = tf.Perceptron(average=average, multiclass=scheme, **IN_ORDER)
        assert weights_of(model.fit(LAYOUTS[layout](X), y)) == pytest.approx(expected, abs=1e-10)
        assert model.mistakes_ == np.reshape(counted, (3, -1)).sum(axis=1).tolist()


@never_separated
@pytest.mark.parametrize(
    "model",
    [
        tf.Perceptron(**IN_ORDER),
        tf.Perceptron(average=True, **IN_ORDER),
        tf.SGDClassifier("log_loss", eta0=0.1, alpha=0.05, **IN_ORDER),
    ],
)
def test_one_against_one_is_a_model_for_each_pair(model):
    X, y = sample(6, classes=4)
    pairs = OneVsOneClassifier(model).fit(X, y)
    model.set_params(multiclass="ovo").fit(X, y)
    assert weights_of(model) == pytest.approx(-np.vstack([*map(weights_of, pairs.estimators_)]))
    assert model.decision_function(X) == pytest.approx(pairs.decision_function(X))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("classes", [2, 3])
def test_the_mistake_bound_holds_and_training_stops_at_none(seed, classes):
    random = np.random.default_rng(seed)
    X = np.c_[random.uniform(-1, 1, (300, 5)), np.ones(300)]
    truth = random.normal(size=(classes, 6)) * [1, 1, 1, 1, 1, 0.1]
    if classes == 2:
        truth[0] = 0
    scores = X @ truth.T / np.linalg.norm(truth)
    leads = np.diff(np.sort(scores)[:, -2:]).ravel()
    X, y, margin = X[leads > 0.03], scores.argmax(axis=1)[leads > 0.03], leads[leads > 0.03].min()
    # With many classes, an update changes two rows of the weights.
    bound = (classes - 1) * (np.linalg.norm(X, axis=1).max() / margin) ** 2
    model = tf.Perceptron(multiclass="argmax", random_state=seed).fit(X[:, :-1], y)
    assert 0 < sum(model.mistakes_) <= bound
    assert model.mistakes_.index(0) == model.n_iter_ - 1
    assert model.separated_
    assert model.score(X[:, :-1], y) == 1


def test_a_perceptron_says_when_the_classes_never_separate():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    with pytest.warns(tf.ConvergenceWarning, match="never separated: pass 30 still made"):
        model = tf.Perceptron(max_iter=30).fit(X, y)
    assert not model.separated_
    assert len(model.mistakes_) == 30


@never_separated
def test_points_far_from_the_origin_give_one_perceptron_dense_or_sparse():
    random = np.random.default_rng(0)
    X = 3 + random.standard_normal((200, 2))
    y = X.sum(axis=1) > 6
    dense, sparse = (tf.Perceptron().fit(stored, y) for stored in (X, sp.csr_array(X)))
    assert weights_of(sparse) == pytest.approx(weights_of(dense), abs=1e-9)
    assert sparse.score(X, y) > 0.9
    ours, theirs = (m.Perceptron(**IN_ORDER).fit(X, y) for m in (tf, sk))
    assert weights_of(ours) == pytest.approx(weights_of(theirs))
