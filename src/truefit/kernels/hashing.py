"""Features of tokens as 64-bit keys, and a table from keys to positions.

Saved taggers hold these keys, so the arithmetic here must never change.
"""

from enum import IntEnum

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import kernel
from truefit.kernels.lanes import prefetch

_ODD = np.uint64(0x9E3779B97F4A7C15)
_AHEAD = 16  # how many keys early a slot of the table is fetched


class View(IntEnum):
    TEXT = 0
    LOWER = 1
    SHAPE = 2
    PREFIX = 3
    SUFFIX = 4


@kernel
def _mix(key: np.uint64, value: np.uint64) -> np.uint64:
    key = (key ^ value) * _ODD
    key = (key ^ (key >> np.uint64(32))) * _ODD
    return key ^ (key >> np.uint64(29))


@kernel
def hash_views(
    characters: Array, lengths: Array, columns: int, views: Array, forms: Array
) -> Array:
    """A key for each view (its kind, length and column) of each token.

    `lengths` cuts `characters` into cells, row by row. `forms` gives each character's lower case
    and shape; its last entry serves all the characters beyond it.
    """
    out = np.empty((len(views), len(lengths) // columns), np.uint64)
    ends, last = np.cumsum(lengths), len(forms) - 1
    for token in range(out.shape[1]):
        for view in range(len(views)):
            kind, length, column = views[view, 0], views[view, 1], views[view, 2]
            cell = token * columns + column
            start, stop = ends[cell] - lengths[cell], ends[cell]
            if kind == View.PREFIX.value:
                stop = min(stop, start + length)
            elif kind == View.SUFFIX.value:
                start = max(start, stop - length)
            key, before = _ODD, -1
            for at in range(start, stop):
                character = characters[at]
                if kind == View.SHAPE.value:
                    character = forms[min(character, last), 1]
                    if character == before:
                        continue
                    before = character
                elif kind != View.TEXT.value and character < last:
                    character = forms[character, 0]
                key = _mix(key, np.uint64(character))
            out[view, token] = key
    return out


@kernel
def template_keys(hashes: Array, bounds: Array, parts: Array, first: int, stop: int) -> Array:
    """Each token's key under the templates from `first` up to `stop`, one template to a row.

    Each of `parts` is a template, a view and an offset. `bounds` cuts the tokens into sentences.
    """
    out = np.empty((stop - first, hashes.shape[1]), np.uint64)
    for template in range(first, stop):
        out[template - first] = _mix(_ODD, np.uint64(template))
    for part in range(len(parts)):
        template, view, offset = parts[part, 0], parts[part, 1], parts[part, 2]
        if not first <= template < stop:
            continue
        for sentence in range(len(bounds) - 1):
            start, end = bounds[sentence], bounds[sentence + 1]
            for token in range(start, end):
                inside = start <= token + offset < end
                seen = hashes[view, np.uint64(token + offset)] if inside else np.uint64(0)
                cell = np.uint64(template - first), np.uint64(token)
                out[cell] = _mix(out[cell], seen)
    return out


@kernel
def _slot(table: Array, known: Array, key: np.uint64) -> np.uint64:
    """Where the key's position is, or else the empty slot (−1) where it would go."""
    mask = np.uint64(len(table) - 1)
    slot = key & mask
    while table[slot] >= 0 and known[np.uint32(table[slot])] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def number_keys(keys: Array, codes: Array) -> tuple[Array, Array]:
    """The distinct keys in order of appearance, and their table. `codes` gets each position."""
    size = 2
    while size < 2 * len(keys):
        size *= 2
    table, known, count = np.full(size, -1, np.int32), np.empty_like(keys), 0
    for at in range(len(keys)):
        prefetch(table, (np.intp(keys[min(at + _AHEAD, len(keys) - 1)]) & (size - 1),))
        slot = _slot(table, known, keys[at])
        if table[slot] < 0:
            table[slot], known[count] = count, keys[at]
            count += 1
        codes[at] = table[slot]
    return known[:count].copy(), table


@kernel
def find_keys(keys: Array, known: Array, table: Array) -> Array:
    """The positions of `keys` among the `known` ones, or −1, transposed."""
    codes, flat = np.empty(keys.shape[::-1], np.int32), keys.reshape(-1)
    mask, last, at = np.uint64(len(table) - 1), len(flat) - 1, 0
    for row in range(len(keys)):
        for column in range(len(codes)):  # fetches run on into the next row, as rows may be short
            prefetch(table, (np.intp(flat[min(at + 2 * _AHEAD, last)] & mask),))
            prefetch(known, (table[flat[min(at + _AHEAD, last)] & mask],))
            codes[column, row] = table[_slot(table, known, flat[at])]
            at += 1
    return codes
