"""From chunks to the rows that solvers take, encoded alike wherever each chunk is."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.caching import cached_property
from truefit.design import Design
from truefit.design.outline import Outline
from truefit.errors import InputError
from truefit.estimators.reading import inputs
from truefit.estimators.reading.census import Census, Numbered
from truefit.estimators.reading.chunks import Chunk, source_of
from truefit.losses import Loss
from truefit.problem import Data
from truefit.problem.partitioned import Part, Partitioned
from truefit.selection import dealing

if TYPE_CHECKING:
    from truefit.estimators.linear import LinearModel


class ClassCodes(NamedTuple):
    """For each class, in the order first met: its target, and the factor of its weights."""

    places: dict[Any, int]
    targets: Array
    factors: Array | None


@dataclass(frozen=True)
class Encoder:
    """Travels to the chunks. `model` is unfitted, but knows the columns."""

    model: "LinearModel"
    codes: ClassCodes | None = None
    shift: Array | None = None
    target_shape: tuple[int, ...] | None = None
    tuning: bool = False

    def design(self, one: Numbered) -> Design:
        return self.model._read_new(one.X)

    def labels(self, one: Numbered) -> Array:
        if self.codes is None:
            return np.zeros(one.rows, np.uint8)
        classes, labels = inputs.read_labels(one.chunk.y, one.rows, view=True)
        try:
            places = [self.codes.places[name] for name in classes.tolist()]
            return np.array(places, np.min_scalar_type(len(self.codes.places))).take(labels)
        except KeyError:
            raise InputError("its loader gave other labels than it did before.") from None

    def __call__(self, one: Numbered, deal: dealing.Dealer | None) -> Part | None:
        with one.named():
            if not one.counts:
                return None
            design, labels, given = self.design(one), self.labels(one), one.weights
            if self.codes is None:
                y, weights = self.model._read_targets(one.chunk.y, given, one.rows)[:2]
                if self.target_shape and y.shape[:-1] != self.target_shape:
                    raise InputError("y has another number of columns than in the first chunk.")
            else:
                y, weights = self.codes.targets[labels], given
                if (factors := self.codes.factors) is not None:
                    weights = factors[labels] if given is None else factors[labels] * given
            data = Data.of(design, y, weights, self.model.fit_intercept, self.shift)
            folds = (
                deal(labels, _groups(one)) if deal else _given_folds(one) if self.tuning else None
            )
            return Part(data, folds, None if given is None else design.beside(given))


class First(NamedTuple):
    """What the first chunk with rows tells of them all."""

    model: "LinearModel"
    outline: Outline
    target_shape: tuple[int, ...]
    has_folds: bool
    has_groups: bool


class ChunkReader:
    """Reads chunks for `model`, and sets what that learns from X and y."""

    def __init__(self, model: "LinearModel", given: Chunk) -> None:
        self._model, self._classes = model, hasattr(model, "class_weight")
        self._source = source_of(given, Numbered.of)

    def read_columns(self, _: Any) -> Any:
        """Gives this reader, which can find an unusable cell as a design does."""
        model = self._model
        self._first = first = self._peek(_blank(model), learn=True)
        model._adopt(first.model)
        if model.categories_:
            model.categories_ = self._census.categories(model.categories_)
            self._first = self._peek(_blank(model), learn=False)
        return self

    def read_rows(self, cv: Any = None) -> tuple[Partitioned, Loss]:
        """With `cv`, each row is given its fold."""
        model, first, source = self._model, self._first, self._source
        encoder = Encoder(
            _blank(model), None, first.outline.shift, first.target_shape, cv is not None
        )
        if self._classes:
            codes, loss = self._class_codes()
            encoder = replace(encoder, codes=codes)
        else:
            loss = model._loss(*first.target_shape)  # type: ignore[attr-defined]
        dealers: Any = [None] * len(source)
        if cv is not None and not first.has_folds:
            counts = self._census.counts if dealing.needs_counts(cv) else np.empty(0)
            dealers = dealing.dealers(
                cv,
                len(source),
                first.has_groups,
                model._seed(),
                counts,
                lambda: self._labels(encoder),
            )
        parts = source.map(encoder, dealers)
        return Partitioned(parts, first.outline, model.fit_intercept, loss.quadratic), loss

    @property
    def outline(self) -> Outline:
        return self._first.outline

    @property
    def deals_itself(self) -> bool:
        return self._first.has_folds or self._first.has_groups

    def first_above(self, limit: float) -> tuple[int, int, float] | None:
        encoder = Encoder(_blank(self._model))

        def search(one: Numbered) -> list[Any]:
            cell = encoder.design(one).first_above(limit) if one.rows else None
            return [[(one.number, one.rows, cell)]]

        before = 0
        for _, rows, cell in sorted((self._source.total(search) or [[]])[0]):
            if cell:
                return before + cell[0], *cell[1:]
            before += rows
        return None

    @cached_property
    def _census(self) -> Census:
        return Census(self._source, self._classes, bool(self._model.categories_))

    def _peek(self, model: "LinearModel", learn: bool) -> First:
        classes = self._classes

        def peek(one: Numbered) -> First | None:
            with one.named():
                if not one.counts:
                    return None
                X, (_, y, _, fold, groups) = one.X, one.chunk
                design = model._read_first(X) if learn else model._read_new(X)
                y = np.empty(0) if classes else model._read_targets(y, None, one.rows)[0]
                features = Data.of(design, np.empty(0), one.weights, model.fit_intercept).features
            return First(
                model, Outline.like(features), y.shape[:-1], fold is not None, groups is not None
            )

        for number in range(len(self._source)):
            if first := self._source.one(number, peek):
                return first
        raise InputError("X has no rows with weight in any of its chunks.")

    def _class_codes(self) -> tuple[ClassCodes, Loss]:
        """The model reads one row for each class, which bears all that class's weight."""
        met, totals = self._census.met, self._census.weights
        targets, weights, loss = self._model._read_targets(met, totals, len(met))
        factors = None
        if weights is not None and getattr(self._model, "class_weight", None) is not None:
            factors = np.divide(weights, totals, out=np.zeros(len(met)), where=totals > 0)
        places = {label: at for at, label in enumerate(met.tolist())}
        return ClassCodes(places, targets, factors), loss

    def _labels(self, encoder: Encoder) -> Array:
        if not self._classes:
            return np.zeros(self._census.counts.sum(), np.uint8)
        found = self._source.total(
            lambda one: [[(one.number, encoder.labels(one))]] if one.rows else None
        )
        labels = np.concatenate([labels for _, labels in sorted((found or [[]])[0])])
        return np.argsort(np.argsort(self._census.met))[labels]


def _blank(model: "LinearModel") -> "LinearModel":
    """A copy that is small enough to travel: it has no coefficients, and no folds."""
    return model._like(
        type(model), **({"cv": None, "scoring": None} if hasattr(model, "cv") else {})
    )


def _groups(one: Numbered) -> Array | None:
    if one.chunk.groups is None:
        return None
    if (groups := np.asarray(one.chunk.groups)).shape != (one.rows,):
        raise InputError(f"groups has the shape {groups.shape}, but X has {one.rows} rows.")
    return groups


def _given_folds(one: Numbered) -> Array | None:
    if one.chunk.fold is None:
        return None
    folds = np.asarray(one.chunk.fold)
    if folds.shape != (one.rows,) or folds.dtype.kind not in "iu" or folds.min() < -1:
        raise InputError("fold must hold one whole number, −1 or above, for each row.")
    return folds
