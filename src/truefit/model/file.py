"""The model file: a ZIP archive of one JSON document and raw arrays. See docs/model-format.md."""

import json
import math
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

import truefit
from truefit.errors import InputError
from truefit.model import classes
from truefit.tables.files.atomic import replacing

FORMAT, VERSION = "truefit", 1
_DOCUMENT = "model.json"
_PLAIN = "biufU"  # kinds of array whose bytes are all there is to them


def save(model: Any, path: str | os.PathLike) -> None:
    """Write a table model, or any truefit estimator or encoder, to `path`, atomically."""
    if not classes.is_model(type(model)):
        raise InputError(f"Cannot save a {type(model).__name__}: it is not a truefit model.")
    arrays: list[np.ndarray] = []
    document = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": truefit.__version__,
        "model": _encode(model, arrays),
    }
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        # A bare ZipInfo has a fixed date, so the same model gives the same bytes.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, allow_nan=False))
        for number, array in enumerate(arrays):
            archive.writestr(zipfile.ZipInfo(f"arrays/{number}"), array.tobytes())


def load(path: str | os.PathLike) -> Any:
    """Read what `save` wrote. Only listed classes are built, and nothing in the file is run."""
    try:
        with Path(os.path.expanduser(path)).open("rb") as stream:
            if stream.read(4) != b"PK\x03\x04":
                raise InputError("it is not a truefit model file")
            return _read(zipfile.ZipFile(stream), os.fstat(stream.fileno()).st_size)
    except InputError as error:
        problem = str(error).rstrip(".")
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        problem = str(error.strerror)
    except zipfile.BadZipFile:
        problem = "the file is truncated or damaged"
    except Exception as error:  # whatever else a malformed document provokes
        problem = f"the file is damaged ({type(error).__name__}: {str(error)[:100]})"
    raise InputError(f"Cannot load {path}: {problem}.")


def _read(archive: zipfile.ZipFile, size: int) -> Any:
    members = archive.infolist()
    if _DOCUMENT not in archive.namelist():
        raise InputError("it is not a truefit model file")
    # Members are stored as they are, so a file cannot take more memory than its size suggests.
    if any(m.compress_type for m in members) or sum(m.file_size for m in members) > size:
        raise InputError("the file has been repacked or damaged")
    document = json.loads(archive.read(_DOCUMENT))
    if document["format"] != FORMAT:
        raise InputError("it is not a truefit model file")
    if document["version"] > VERSION:
        raise InputError(
            f"it has format version {document['version']}, which is newer than the {VERSION} that "
            f"truefit {truefit.__version__} reads. Upgrade truefit"
        )
    unread = {member.filename: archive.read(member) for member in members}
    model = _decode(document["model"], unread)
    if not classes.is_model(type(model)):
        raise InputError("it holds no model")
    return model


def _encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """JSON's own values stand for themselves; anything else is an object with a `type`."""

    def each(values: Any) -> list[Any]:
        return [item if type(item) is str else _encode(item, arrays) for item in values]

    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "float", "value": repr(value)}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | range):
        return each(value)
    if type(value) is tuple:
        return {"type": "tuple", "items": each(value)}
    if isinstance(value, dict):
        return {"type": "dict", "keys": each(value), "values": each(value.values())}
    if isinstance(value, np.ndarray) and value.dtype == object:
        return {"type": "objects", "shape": value.shape, "items": each(value.ravel())}
    if isinstance(value, np.ndarray) and value.dtype.kind in _PLAIN:
        arrays.append(value)
        number = len(arrays) - 1
        return {"type": "array", "shape": value.shape, "dtype": value.dtype.str, "member": number}
    if getattr(value, "format", None) == "csr":
        parts = each([value.data, value.indices, value.indptr])
        return {"type": "csr", "shape": value.shape, "parts": parts}
    name, fields = classes.take_apart(value)
    return {"type": name, "fields": dict(zip(fields, each(fields.values()), strict=True))}


def _decode(node: Any, unread: dict[str, bytes]) -> Any:
    def each(nodes: Any) -> list[Any]:
        return [item if type(item) is str else _decode(item, unread) for item in nodes]

    if isinstance(node, list):
        return each(node)
    if not isinstance(node, dict):
        return node
    match node["type"]:
        case "float":
            return float(node["value"])
        case "tuple":
            return tuple(each(node["items"]))
        case "dict":
            return dict(zip(each(node["keys"]), each(node["values"]), strict=True))
        case "objects":
            return np.fromiter(each(node["items"]), object).reshape(node["shape"])
        case "array" if np.dtype(str(node["dtype"])).kind in _PLAIN:
            content = unread.pop(f"arrays/{node['member']}")  # once, so that it cannot multiply
            return np.frombuffer(content, node["dtype"]).reshape(node["shape"]).copy()
        case "csr":
            from scipy import sparse

            matrix = sparse.csr_array(tuple(each(node["parts"])), tuple(node["shape"]))
            matrix.check_format()
            return matrix
    fields = node["fields"]
    return classes.put_together(node["type"], dict(zip(fields, each(fields.values()), strict=True)))
