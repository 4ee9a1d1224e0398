"""The scikit-learn pipelines that a user would have built.

The linear one is timed as a process too, so it pays for no imports but its own.
"""

import numpy as np
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV, RidgeCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

_NUMBERS = make_column_selector(dtype_include="number")
_OTHERS = make_column_selector(dtype_exclude="number")


def _logistic() -> LogisticRegressionCV:
    return LogisticRegressionCV(
        l1_ratios=(0,), scoring="neg_log_loss", max_iter=1000, use_legacy_attributes=False
    )


def linear(classify: bool) -> Pipeline:
    """Impute, scale, one-hot, and tune the penalty."""
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), _NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), _OTHERS),
    )
    return make_pipeline(columns, _logistic() if classify else RidgeCV(np.logspace(-3, 4, 15)))


def boosting(classify: bool, categories: int) -> Pipeline:
    """Histogram gradient boosting on default settings, with its own handling of categories."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    codes = OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=255
    )
    model = HistGradientBoostingClassifier if classify else HistGradientBoostingRegressor
    return make_pipeline(
        make_column_transformer((codes, _OTHERS), remainder="passthrough"),
        model(categorical_features=list(range(categories)) or None, random_state=0),
    )


def text(chinese: bool) -> Pipeline:
    """Tf-idf of words, or of one and two characters where there are no spaces."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    settings = {"analyzer": "char", "ngram_range": (1, 2)} if chinese else {}
    return make_pipeline(
        make_column_transformer((TfidfVectorizer(**settings), "text"), sparse_threshold=1),
        _logistic(),
    )
