"""Seeded damage to every kind of file that truefit reads, through the command line.

Each command must end in time and within a cap on memory, with a result or with a message.
The tests run the first seeds. To run many: `python tests/fuzz.py 0 20000`.
"""

import bz2
import contextlib
import faulthandler
import gzip
import io
import json
import lzma
import os
import resource
import sys
import tempfile
import traceback
import zipfile
from collections import Counter
from pathlib import Path
from random import Random

import polars as pl

from truefit.cli import app
from truefit.errors import InputError

MOST_BYTES, MOST_SECONDS = 4 << 30, 120  # the first use of a solver compiles it

PIECES = [bytes([byte]) for byte in b"\0\t\n\r \"'#,-./:;=[\\]{|}0eE9\x1a\x85\xa0\xff"]
PIECES += [b"\r\n", b"\n\n", b'""', b"sep=", b"qid:", b"-DOCSTART-", b"B-", b"I-", b"null", b"NA"]
PIECES += [b"\xef\xbb\xbf", b"\xff\xfe", b"\\ud800", b"\\u0000", b"Total", b"y", b"^.*$", b"*"]
PIECES += [piece.encode() for piece in ("，", "\u2028", "\x85", "٣", "²", "年", "😀", "İ", "ß")]
CELLS = ["", "1e308", "-1e-320", "1e60", "inf", "9" * 30, "0x10", "1_0", "(1)", "1,5", "1.234,5"]
CELLS += ["0000-00-00", "9999-12-31", "0001-01-01 24:59:60+99:99", "31/02/2024", "1/2/3", "24:00"]
CELLS += ["٢٠٢٤-٠١-٠١", "99999999999999", "١٢:٣٠", "true", "{}", "[[]]", "1:1", "9" * 19 + ":1"]
CELLS += ["a" * 5000, "1" * 5000, "1:1e999", "2:nan", '{"a":{}}', "prediction", "#"]
VALUES = [
    None,
    -1,
    0,
    1,
    10**12,
    1e308,
    0.0,
    -2.5,
    "",
    "x",
    "ovo",
    "<i8",
    "<U2",
    "town",
    [],
    [0],
    [[]],
    {},
    True,
]
VALUES += [{"type": "float", "value": "nan"}, {"type": "tuple", "items": []}]


def table():
    n = pl.int_range(24, eager=True)
    return pl.DataFrame(
        {
            "size": (n * 7 % 11) / 4,
            "town": pl.Series(["Bern", "Köln, Süd", None]).gather(n % 3),
            "day": (19_000 + 37 * n).cast(pl.Date),
            "hour": pl.Series(["6:30 pm", "07:15", "23:59:01"]).gather(n // 2 % 3),
            "note": [f'a "{"dull" if i % 2 else "fine"}" day {i % 17}' for i in n],
            "y": n % 2 * 1.5 + n % 5 / 3,
        }
    )


def binary(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def zipped(members):
    def write(stream):
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in members.items():
                archive.writestr(name, content)

    return binary(write)


def samples():
    """For each name, a sound file and the options that fit it."""
    rows, target = table(), ["-t", "y", "--linear"]
    csv = rows.write_csv().encode()
    european = rows.write_csv(separator=";", decimal_comma=True, date_format="%d.%m.%Y")
    pairs = "".join(f"{n % 2} 1:{n % 5}.5 {n % 3 + 2}:-1e-2 # c\n" for n in range(24))
    wide = "".join(f"{n % 2} {n % 2 + 1}:1 {n + 3}:2 {n + 30}:1 {n + 60}:1\n" for n in range(24))
    conll = "# c\nThe DT B-NP\ncat NN I-NP\nsat VB O\n\nA DT B-NP\n# # O\n\n" * 4
    numbers = rows.select("size", pl.col("day").to_physical(), "y")
    return {
        "csv": (csv, target),
        "european": (f"Title\n\n{european}".encode("cp1252"), target),
        "tsv": (rows.write_csv(separator="\t").encode("utf-16"), target),
        "blanks": (numbers.write_csv(separator=" ", include_header=False).encode(), ["-t", "3"]),
        "jsonl": (rows.write_ndjson().encode(), target),
        "json": (rows.write_json().encode(), target),
        "libsvm": (pairs.encode(), ["--linear"]),
        "sparse": (wide.encode(), []),
        "conll": (conll.encode(), ["--task", "tagging"]),
        "parquet": (binary(rows.write_parquet), target),
        "arrow": (binary(rows.write_ipc), target),
        "xlsx": (binary(rows.write_excel), target),
        "gz": (gzip.compress(csv, mtime=0), target),
        "bz2": (bz2.compress(csv), target),
        "xz": (lzma.compress(csv), target),
        "zip": (zipped({"t.csv": csv}), target),
    }


def damaged(content, random):
    for _ in range(random.choice([1, 1, 2, 4, 12])):
        at = random.randrange(min(len(content), random.choice([40, 10**9])) + 1)
        end = at + random.choice([0, 1, 1, 3, 30])
        lines = content.split(b"\n")
        match random.randrange(9):
            case 0 | 1 | 2:
                content = content[:at] + random.choice(PIECES) + content[end:]
            case 3:
                content = content[:at] + random.randbytes(end - at) + content[end:]
            case 4:
                content = random.choice([content[:at], content[at:], content[:at] + content[end:]])
            case 5:
                content = content[:at] + content[at:end] * random.choice([2, 3000]) + content[end:]
            case 6:
                content = content.replace(content[at : at + 1] or b"y", random.choice(PIECES))
            case 7:
                content = b"\n".join(random.choices(lines, k=random.choice([1, 2, 5, 30])))
            case 8:
                mark = max((b",", b";", b" "), key=content.count)
                place, share = random.randrange(6), random.choice([0.05, 0.5, 1])
                for row, cells in enumerate(line.split(mark) for line in lines):
                    if row and random.random() < share:
                        cells[place % len(cells)] = random.choice(CELLS).encode()
                        lines[row] = mark.join(cells)
                content = b"\n".join(lines)
        content = content[:200_000]
    return content


def places(node, key, path, found):
    """Where a document has values, grouped by field so that long lists do not crowd out others."""
    found.setdefault(path, []).append((node, key))
    if isinstance(inner := node[key], dict):
        for name in sorted(inner.keys() - {"type"}):
            places(inner, name, f"{path}/{inner.get('type')}.{name}", found)
    elif isinstance(inner, list):
        for position in range(len(inner)):
            places(inner, position, f"{path}/", found)
    return found


def damaged_model(content, random):
    """With sound checksums, so that the damage gets past them."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if random.random() < 0.2:
        name = random.choice(list(members))
        cells = bytearray(members[name])
        for at in random.choices(range(len(cells)), k=8) if cells else ():
            cells[at] = random.choice([0, 0x7F, 0xFF])
        return zipped(members | {name: bytes(cells)})
    document = json.loads(members["model.json"])
    node, key = random.choice(random.choice(list(places(document, "model", "", {}).values())))
    old = node[key]
    alike = [value for value in VALUES if type(value) is type(old)]
    if isinstance(old, list):
        alike += [old[1:], old * 2, old[::-1]]
    node[key] = random.choice(alike if alike and random.random() < 0.7 else VALUES)
    if random.random() < 0.1:
        del node[key]
    return zipped(members | {"model.json": json.dumps(document)})


def run(*arguments):
    """Whether the command gave a result. Any error but one with a message for users is raised."""
    silence = io.TextIOWrapper(io.BytesIO(), errors="backslashreplace")
    faulthandler.dump_traceback_later(MOST_SECONDS, exit=True, file=sys.__stderr__)
    try:
        with contextlib.redirect_stdout(silence), contextlib.redirect_stderr(silence):
            app(list(arguments), standalone_mode=False)
    except InputError:
        return False
    finally:
        faulthandler.cancel_dump_traceback_later()
    return True


def trial(seed, files):
    """What was done, for the log, and the commands that do it."""
    random = Random(seed)
    name = random.choice(list(files))
    content, options = files[name]
    if seed % 4 == 3:
        damage = damaged if random.random() < 0.1 else damaged_model
        Path("damaged").write_bytes(damage(Path(f"{name}.truefit").read_bytes(), random))
        uses = [["predict", name], ["predict", name, "--explain"], ["evaluate", name]]
        command, *rest = random.choice([*uses, ["export", "--table", "t"], ["report", "-o", "r"]])
        return f"a model of {name}", [command, "damaged", *rest]
    Path("damaged").write_bytes(damaged(content, random))
    if seed % 4 == 0:
        return name, ["fit", "damaged", "-o", "fitted", *options]
    return name, ["predict" if seed % 4 == 1 else "evaluate", f"{name}.truefit", "damaged"]


def main(first, last, step=1):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    files, counts = samples(), Counter()
    for name, (content, options) in files.items():
        Path(name).write_bytes(content)
        assert run("fit", name, "-o", f"{name}.truefit", *options), name
    for seed in range(first, last, step):
        Path("seed").write_text(str(seed))  # for when the process dies
        what, command = trial(seed, files)
        try:
            counts[command[0], "result" if run(*command) else "message"] += 1
        except (Exception, pl.exceptions.PanicException) as error:
            counts["crash"] += 1
            frames = traceback.extract_tb(error.__traceback__)
            own = [frame for frame in frames if "truefit" in Path(frame.filename).parts][-1]
            place = f"{Path(own.filename).name}:{own.lineno}"
            print(f"Seed {seed}, {command[0]} {what}: {place} {error!r:.150}", flush=True)
    print(dict(counts))
    return counts["crash"] > 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="truefit-fuzz-") as folder:
        os.chdir(folder)
        sys.exit(main(*map(int, sys.argv[1:])))
