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
}
_LEGACY = ["cp1252", "gb18030", "big5", "cp932", "cp949", "cp1251"]
_WIDE = ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]


def read_bytes(source: Source) -> bytes:
    """The contents of a file, of a stream or, for "-", of standard input, decompressed."""
    if isinstance(source, str | os.PathLike):
        raw = sys.stdin.buffer.read() if str(source) == "-" else _read_file(Path(source))
    else:
        raw = source.read()
    try:
        return raw.encode() if isinstance(raw, str) else _decompress(raw)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as e:
        raise InputError(f"the compressed file is damaged or cut short ({e}).") from None


def _read_file(path: Path) -> bytes:
    try:
        return path.expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"{error.strerror}.") from None


def _decompress(raw: bytes) -> bytes:
    for magic, opener in _STREAMS.items():
        if re.match(magic, raw):
            return _drain(opener(io.BytesIO(raw)))
    if raw.startswith(b"\x28\xb5\x2f\xfd"):
        zstd = import_module(
            "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
        )

        try:
            return _drain(zstd.open(io.BytesIO(raw)))
        except zstd.ZstdError as error:
            raise OSError(error) from None
    if not raw.startswith(b"PK\x03\x04"):
        return raw
    archive = zipfile.ZipFile(io.BytesIO(raw))
    names = [n for n in archive.namelist() if not re.search(r"/$|^__MACOSX|\.DS_Store$", n)]
    if "[Content_Types].xml" in names or "mimetype" in names:
        return raw  # a workbook
    if len(names) != 1:
        raise InputError(f"the archive holds {listing(names)}. Unpack it and name one file.")
    return _drain(archive.open(names[0]))


def _drain(stream: IO[bytes]) -> bytes:
    plain = io.BytesIO()
    while block := stream.read(1 << 24):
        if plain.tell() + plain.write(block) > MOST_BYTES:
            raise InputError(f"it unpacks to more than {MOST_BYTES >> 30} GiB.")
    return plain.getvalue()


def to_utf8(raw: bytes, encoding: str | None, notes: list[str]) -> bytes:
    if encoding is None:
        if _is_utf8(raw):
            return raw.removeprefix(codecs.BOM_UTF8)
        import chardet

        guess = chardet.detect(raw, max_bytes=len(raw), include_encodings=_LEGACY + _WIDE)
        if (encoding := guess["encoding"]) is None:
            raise InputError("this is not a table in a format that truefit reads.")
        notes.append(f"Read as {encoding}; --encoding names another encoding.")
    try:
        return raw.decode(encoding).removeprefix("\ufeff").encode()
    except LookupError:
        raise InputError(f"--encoding: {encoding!r} is not a known encoding.") from None
    except UnicodeError as error:
        line = raw.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"line {line} is not {encoding} text. Pass --encoding.") from None


def _is_utf8(raw: bytes) -> bool:
    try:
        return bool(raw.isascii() or raw.decode()) and b"\0" not in raw[:2]
    except UnicodeDecodeError:
        return False
