"""A model as an ONNX graph, in double precision."""

import os
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from truefit.errors import InputError
from truefit.model.export.answers import answers
from truefit.model.export.plan import plan_of
from truefit.model.export.scores import Scorer
from truefit.tables.files.atomic import replacing


def to_onnx(
    model: Any,
    path: str | os.PathLike | None = None,
    *,
    dates: str | None = None,
    missing: Sequence[str] = (),
) -> Any:
    """An `onnx.ModelProto` whose outputs are `prediction` and, for classes, `probabilities`.

    Parameters
    ----------
    model : What `truefit.fit` returns, or a fitted regressor or classifier.
    path : A file to write it to.
    dates, missing : How cells are spelled, if not as they were in the fit.
    """
    if find_spec("onnx") is None:
        raise InputError('Export to ONNX needs an extra: pip install ".[onnx]"')
    from truefit.model.export.onnx.cells import Reader

    plan = plan_of(model, dates=dates, missing=missing)
    graph = Reader(plan)
    proto = graph.finish(answers(graph, plan, Scorer(graph, plan).scores()))
    if path is not None:
        with replacing(path) as stream:
            stream.write(proto.SerializeToString())
    return proto
