import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from samples import LAYOUTS, base, sample
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_svmlight_file, make_blobs, make_circles
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import laplacian_kernel, pairwise_kernels, rbf_kernel
from threadpoolctl import threadpool_limits

import truefit as tf
from truefit.design import as_design
from truefit.design.similarity import Kernel

KERNELS = [{}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1.0}, {"gamma": "auto", "C": 20}]


def assert_same_machine(model, expected, close=1e-4):
    assert model.support_.tolist() == expected.support_.tolist()
    assert model.n_support_.tolist() == expected.n_support_.tolist()
    assert model.dual_coef_ == pytest.approx(expected.dual_coef_, abs=20 * close)
    assert model.intercept_ == pytest.approx(expected.intercept_, abs=close)


@pytest.mark.parametrize("options", KERNELS)
@pytest.mark.parametrize("classes", [0, 2, 4])
def test_it_means_what_it_means_in_libsvm(options, classes):
    (X, y), (new, _) = sample(0, 150, 5, classes, density=1), sample(1, 50, 5)
    name, method = ("SVC", "decision_function") if classes else ("SVR", "predict")
    shape = {"decision_function_shape": "ovo"} if classes else {}
    model = getattr(tf, name)(**options, **shape).fit(X, y)
    expected = getattr(svm, name)(**options, **shape, tol=1e-9).fit(X, y)
    assert_same_machine(model, expected)
    assert model.support_vectors_ == pytest.approx(expected.support_vectors_)
    assert getattr(model, method)(new) == pytest.approx(getattr(expected, method)(new), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "options", "layout"),
    [
        ("dna.scale", {"C": 8, "gamma": 2**-6}, "dense"),
        ("svmguide1", {}, "dense"),
        ("a9a", {}, "csr"),
    ],
)
def test_libsvms_results_on_its_own_data(data, name, options, layout):
    X, y = load_svmlight_file(data / "libsvm" / name)
    new, truth = load_svmlight_file(data / "libsvm" / f"{name}.t", n_features=X.shape[1])
    X, y, new, truth = X[:6000].toarray(), y[:6000], new[:2000].toarray(), truth[:2000]
    expected = svm.SVC(**options).fit(X, y)
    model = tf.SVC(**options).fit(LAYOUTS[layout](X), y)
    assert model.certificate_.gap <= 1e-4
    assert np.mean(model.predict(new) == expected.predict(new)) > 0.998
    assert len(model.support_) == pytest.approx(len(expected.support_), rel=0.02)


@pytest.mark.parametrize("options", [{"kernel": "linear", "C": 100}, {"C": 100}, {"C": np.inf}])
def test_the_watermelons_have_libsvms_support_vectors(data, options):
    table = pd.read_csv(data / "tables" / "watermelon_3.0_alpha.csv")
    X, y = table.iloc[:, :2], table.iloc[:, 2]
    expected = svm.SVC(**options | {"C": min(options["C"], 1e9)}, tol=1e-9).fit(X, y)
    model = tf.SVC(**options).fit(X, y)
    assert model.support_.tolist() == expected.support_.tolist()
    assert model.decision_function(X) == pytest.approx(expected.decision_function(X), abs=2e-3)


@pytest.mark.filterwarnings("ignore::truefit.errors.ConvergenceWarning")
@pytest.mark.parametrize("max_iter", [5, 60, None])
@pytest.mark.parametrize("classes", [0, 2])
def test_the_gap_bounds_the_distance_from_cvxpys_optimum(max_iter, classes):
    X, y = sample(2, 80, 3, classes)
    model = (tf.SVC if classes else tf.SVR)(C=5, gamma=0.7, max_iter=max_iter).fit(X, y)
    root = np.linalg.cholesky(rbf_kernel(X, gamma=0.7) + 1e-12 * np.eye(80))

    def objective(coef, intercept):
        scores = root @ coef + intercept
        errors = 1 - cp.multiply(2 * y - 1, scores) if classes else cp.abs(scores - y) - 0.1
        return 5 * cp.sum(cp.pos(errors)) + cp.sum_squares(coef) / 2

    found = objective(model.dual_coef_[0] @ root[model.support_], model.intercept_).value
    best = cp.Problem(cp.Minimize(objective(cp.Variable(80), cp.Variable()))).solve(cp.CLARABEL)
    assert 1 - best / found <= model.certificate_.gap + 1e-7
    assert model.certificate_.converged == (max_iter is None)


@pytest.mark.parametrize("scheme", ["ovo", "ovr", "argmax"])
@pytest.mark.parametrize("layout", ["dense", "csr"])
def test_laplacian_and_precomputed_kernels(scheme, layout):
    (X, y), (new, _) = sample(3, 90, 40, 3, density=0.1), sample(4, 20, 40, density=0.1)
    model = tf.SVC(kernel="laplacian", gamma=0.2, multiclass=scheme).fit(LAYOUTS[layout](X), y)
    given = tf.SVC(kernel="precomputed", multiclass=scheme).fit(laplacian_kernel(X, gamma=0.2), y)
    expected = given.decision_function(laplacian_kernel(new, X, gamma=0.2))
    assert model.decision_function(new) == pytest.approx(expected, abs=1e-5)
    assert given.certificate_.measure == "duality gap"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("rbf", {"gamma": 0.05}),
        ("rbf", {"gamma": 300.0}),
        ("sigmoid", {"gamma": 0.3, "coef0": -1.0}),
        *(("poly", {"gamma": 0.1, "coef0": 1.0, "degree": degree}) for degree in (2, 7, 9)),
    ],
)
@pytest.mark.parametrize("shape", [(2100, 7, 1), (150, 90, 1), (150, 40, 0.1), (150, 3000, 0.01)])
def test_kernel_values_by_every_route(name, options, shape):
    X = sample(0, *shape[:2], density=shape[2])[0]
    kernel, design = Kernel(name, **options), as_design(X)
    points, some = kernel.points(design, kernel.frame(design)), np.arange(140, 0, -2)
    expected = pairwise_kernels(X[some], X, name, **options)
    close = {"rtol": 1e-10, "atol": 1e-13}
    np.testing.assert_allclose(kernel.between(points[some], points), expected, **close)
    for coefs in (np.eye(70)[:2] + 1, np.eye(70)[:11] + 1):
        error = kernel.times(coefs, points[some], points) - coefs @ expected
        assert (np.abs(error) <= 1e-10 * (1 + coefs @ np.abs(expected))).all()


@pytest.mark.parametrize("layout", ["dense", "csr"])
def test_small_linear_pairs_are_libsvms_also_beside_a_timestamp(layout):
    X, y = (part[:500] for part in load_digits(return_X_y=True))
    expected = svm.SVC(kernel="linear", decision_function_shape="ovo", tol=1e-9).fit(X, y)
    moved = LAYOUTS[layout](X + 1.7e9 * (np.arange(64) == 20))
    model = tf.SVC(kernel="linear", decision_function_shape="ovo").fit(moved, y)
    assert model.certificate_.method == "working-set SMO"
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-6)
    assert model.decision_function(moved) == pytest.approx(expected.decision_function(X), abs=1e-4)


def test_kernel_crammer_singer_with_a_linear_matrix_is_the_linear_one():
    X, y = sample(5, 90, 4, 3)
    expected = tf.LinearSVC(multiclass="argmax").fit(X, y).decision_function(X)
    model = tf.SVC(kernel="precomputed", multiclass="argmax").fit(X @ X.T, y)
    assert model.decision_function(X @ X.T) == pytest.approx(expected, abs=1e-4)


def test_an_indefinite_kernel_reports_its_kkt_violation():
    X, y = base()
    model, expected = (library.SVC(kernel="sigmoid", gamma=0.05).fit(X, y) for library in (tf, svm))
    assert model.certificate_.measure == "KKT violation"
    assert model.decision_function(X) == pytest.approx(expected.decision_function(X), abs=1e-2)
    assert (
        tf.SVC(kernel="precomputed").fit(np.tanh(X @ X.T), y).certificate_.measure
        == "KKT violation"
    )


def test_a_kernel_that_rounding_has_blurred_is_not_certified():
    X, y = sample(0, 60, 2)
    with pytest.warns(tf.ConvergenceWarning, match="centre and scale"):
        assert tf.SVR(kernel="poly", C=0.1).fit(X + 200, y).certificate_.gap > 1e-2
    with pytest.raises(tf.InputError, match="symmetric"):
        tf.SVR(kernel="precomputed").fit(np.tri(60), y)


def test_the_hard_margin_exists_or_is_refused():
    X, y = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    margins = (2 * y - 1) * tf.SVC(C=np.inf).fit(X, y).decision_function(X)
    assert margins.min() == pytest.approx(1, abs=1e-6)
    for model, rows, labels in [
        (tf.SVC(C=np.inf, kernel="linear"), X, y),
        (tf.SVC(C=np.inf, kernel="poly", degree=2), *base()),
        (tf.SVC(C=np.inf), np.vstack([X, X[:1]]), np.append(y, 1 - y[0])),
    ]:
        with pytest.raises(tf.InputError, match="cannot be separated"):
            model.fit(rows, labels)


def scores(model, X):
    return model.decision_function(X) if isinstance(model, tf.SVC) else model.predict(X)


LAWFUL = [(tf.SVC(gamma=0.3), 3), (tf.SVC(kernel="linear"), 2), (tf.SVR(gamma=0.3), 0)]


@pytest.mark.parametrize(("model", "classes"), LAWFUL)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("size", [(6, 0.7), (60, 0.05)])
def test_shifts_and_storage_change_nothing(model, classes, layout, size):
    X, y = sample(6, 80, size[0], classes, size[1])
    moved = X + 1.7e9 * (np.arange(size[0]) == 1)
    found = scores(clone(model).fit(LAYOUTS[layout](moved), y), LAYOUTS[layout](moved))
    assert found == pytest.approx(scores(clone(model).fit(X, y), X), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "classes"), [(tf.SVC(class_weight="balanced"), 3), (tf.SVR(), 0)]
)
def test_integer_weights_equal_repeated_rows_with_gamma_from_the_data(model, classes):
    X, y = sample(7, classes=classes)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert scores(clone(model).fit(X, y, counts), X) == pytest.approx(scores(repeated, X), abs=1e-7)


def test_scaling_the_target_scales_the_regression():
    X, y = sample(8)
    scaled = tf.SVR(C=1e-6, epsilon=1e-7).fit(X, 1e-6 * y).predict(X)
    assert 1e6 * scaled == pytest.approx(tf.SVR().fit(X, y).predict(X), abs=1e-7)


@pytest.mark.parametrize("scheme", ["ovo", "ovr"])
@pytest.mark.parametrize("megabytes", [0.5, 15])  # both too few to hold a whole matrix
def test_threads_and_the_cache_change_nothing_beyond_the_tolerance(scheme, megabytes):
    X, y = sample(9, 1500, 60, 3)
    with threadpool_limits(2):
        expected = tf.SVC(multiclass=scheme, decision_function_shape="ovo", tol=1e-9).fit(X, y)
    with threadpool_limits(1):
        model = clone(expected).set_params(cache_size=megabytes).fit(X, y)
    assert model.decision_function(X) == pytest.approx(expected.decision_function(X), abs=1e-6)
    assert model.decision_function(X[:3]) == pytest.approx(model.decision_function(X)[:3])


def test_a_class_with_no_weight_is_as_good_as_deleted():
    X, y = make_blobs(90, centers=3, random_state=0)
    expected = tf.SVC().fit(X[y > 0], y[y > 0]).predict(X)
    assert np.array_equal(tf.SVC().fit(X, y, y > 0).predict(X), expected)
    assert 0 not in tf.SVC(class_weight={0: 0}).fit(X, y).predict(X)


@pytest.mark.parametrize(
    "options", [{"kernel": "linear"}, {"kernel": "poly", "degree": 1, "gamma": 1}, {"C": 1e6}]
)
@pytest.mark.parametrize("rows", [40, 1500, 2100])
def test_badly_conditioned_problems_finish(options, rows):
    X, y = base(rows=rows)
    assert tf.SVC(**options).fit(1000 * X, y).certificate_.gap <= 1e-4


@pytest.mark.parametrize("scheme", ["ovo", "ovr", "argmax"])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("seed", range(3))
def test_the_likeliest_class_is_the_prediction(scheme, classes, seed):
    random = np.random.default_rng(seed)
    X, new = random.standard_normal((30, 2)), 2 * random.standard_normal((500, 2))
    y = np.r_[
        np.arange(classes),
        random.choice(classes, 30 - classes, p=[0.8] + [0.2 / (classes - 1)] * (classes - 1)),
    ]
    model = tf.SVC(C=10, probability=True, multiclass=scheme).fit(X, y)
    assert np.array_equal(model.predict_proba(new).argmax(axis=1), model.predict(new))
    assert np.array_equal(
        model.predict(new), clone(model).set_params(probability=False).fit(X, y).predict(new)
    )


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_as_good_as_platts(classes):
    X, y = sample(10, 3000, 4, classes)
    X, y, new, truth = X[:800], y[:800], X[800:], y[800:]
    platt = CalibratedClassifierCV(svm.SVC(), ensemble=False).fit(X, y)
    found = log_loss(truth, tf.SVC(probability=True).fit(X, y).predict_proba(new))
    assert found <= 1.02 * log_loss(truth, platt.predict_proba(new))
    assert not hasattr(tf.SVC(), "predict_proba")


@pytest.mark.parametrize(
    ("model", "classes"), [(tf.SVC(), 2), (tf.SVC(decision_function_shape="ovo"), 3), (tf.SVR(), 0)]
)
def test_nystrom_is_exact_with_every_row_and_close_with_a_few(model, classes):
    X, y = sample(11, 300, 2, classes)
    exact = clone(model).fit(X, y)
    whole, few = (clone(model).set_params(nystrom=n).fit(sp.csr_array(X), y) for n in (300, 80))
    assert scores(whole, X) == pytest.approx(scores(exact, X), abs=0.02)
    assert len(few.support_) <= 80
    assert few.score(X, y) == pytest.approx(exact.score(X, y), abs=0.02)


def test_a_new_fit_forgets_the_last_calibration():
    X, y = base()
    model = tf.SVC(probability=True).fit(X, y).set_params(probability=False).fit(X, 1 - y)
    with pytest.raises(tf.InputError, match="probability=True"):
        model.set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize("options", [{"nystrom": 5}, {"multiclass": "argmax"}])
def test_a_kernel_that_is_all_zeros_gives_the_commonest_class(options):
    X, y = np.zeros((40, 3)), np.minimum(np.arange(40) % 10, 2)
    assert (tf.SVC(kernel="poly", **options).fit(X, y).predict(X) == 2).all()


def test_too_many_rows_are_refused_at_once():
    X = np.random.default_rng(0).standard_normal((250_001, 1))
    with pytest.raises(tf.InputError, match=r"at most 250,000 rows.*nystrom"):
        tf.SVC().fit(X, X[:, 0] > 0)
