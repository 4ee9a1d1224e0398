"""Writing a file so that it is either complete or left as it was."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from truefit.errors import InputError


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[IO[bytes]]:
    """A stream whose contents take the place of `path` once the block has ended well."""
    try:
        given = Path(os.path.expanduser(path))
        if given.exists() and not given.is_file():  # a device or a pipe is written, not replaced
            with given.open("wb") as stream:
                yield stream
            return
        final = given.resolve()
        draft = final.with_name(f".{final.name[:100]}.{secrets.token_hex(4)}.part")
        try:
            with draft.open("xb") as stream:
                if final.exists():
                    shutil.copymode(final, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from None
