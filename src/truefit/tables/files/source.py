"""From a path or a stream to plain bytes, and from those to UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import IO, Any

from truefit.errors import InputError
from truefit.tables.table import listing

Source = str | os.PathLike | IO[Any]

MOST_BYTES = 8 << 30  # a small archive can claim any size
_STREAMS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda stored: _zstd().open(stored),
}
_DAMAGE = zlib.error, lzma.LZMAError, zipfile.BadZipFile
_LEGACY = ["cp1252", "gb18030", "big5", "cp932", "cp949", "cp1251"]
_WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def read_bytes(source: Source) -> bytes:
    """The contents of a file, of a stream or, for "-", of standard input, decompressed."""
    if isinstance(source, str | os.PathLike):
        with _reporting():
            raw = sys.stdin.buffer.read() if str(source) == "-" else _path(source).read_bytes()
    else:
        raw = source.read()
    if isinstance(raw, str):
        return raw.encode()
    packed = io.BytesIO(raw)
    with _reporting():
        plain = _unpacked(packed)
        return raw if plain is packed else _drain(plain)


@contextmanager
def opened(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """A file's decompressed contents as a stream, and the file itself, which may be the same."""
    with _reporting(), _path(path).open("rb") as stored:
        yield _unpacked(stored), stored


def _path(source: str | os.PathLike) -> Path:
    return Path(os.path.expanduser(source))


def _zstd() -> Any:
    return import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, *_DAMAGE, _zstd().ZstdError) as error:
        if cause := getattr(error, "strerror", None):
            raise InputError(f"{cause}.") from None
        raise InputError(f"the compressed file is damaged or cut short ({error}).") from None


def _unpacked(stored: IO[bytes]) -> Any:
    start = stored.read(16)
    stored.seek(0)
    for magic, opener in _STREAMS.items():
        if re.match(magic, start):
            return opener(stored)
    if not start.startswith(b"PK\x03\x04"):
        return stored
    archive = zipfile.ZipFile(stored)
    names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX|\.DS_Store$", n)]
    if "[Content_Types].xml" in names or "mimetype" in names:
        stored.seek(0)
        return stored  # a workbook
    if len(names) != 1:
        raise InputError(f"the archive holds {listing(names)}. Unpack it and name one file.")
    try:
        return archive.open(names[0])
    except ValueError as error:  # an offset before the start of the file
        raise zipfile.BadZipFile(error) from None


def _drain(stream: IO[bytes]) -> bytes:
    plain = io.BytesIO()
    while block := stream.read(1 << 24):
        if plain.tell() + plain.write(block) > MOST_BYTES:
            raise InputError(f"it unpacks to more than {MOST_BYTES >> 30} GiB.")
    return plain.getvalue()


def find_encoding(raw: bytes, notes: list[str]) -> str | None:
    """None for UTF-8."""
    if _is_utf8(raw):
        return None
    import chardet

    guess = chardet.detect(raw, max_bytes=len(raw), include_encodings=_LEGACY + _WIDE)
    if (encoding := guess["encoding"]) is None:
        raise InputError("this is not a table in a format that truefit reads.")
    notes.append(f"Read as {encoding}; --encoding names another encoding.")
    return encoding


def to_utf8(raw: bytes, encoding: str | None, notes: list[str], line: int = 1) -> bytes:
    """`line` is the number of the first."""
    if (encoding := encoding or find_encoding(raw, notes)) is None:
        return raw.removeprefix(codecs.BOM_UTF8)
    try:
        return raw.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"--encoding: {encoding!r} is not a known encoding.") from None
    except UnicodeError as error:
        line += raw.count(b"\n", 0, getattr(error, "start", 0))
        raise InputError(f"line {line} is not {encoding} text. Pass --encoding.") from None


def _is_utf8(raw: bytes) -> bool:
    try:
        return bool(raw.isascii() or raw.decode()) and b"\0" not in raw[:2]
    except UnicodeDecodeError:
        return False
