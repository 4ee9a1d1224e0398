"""Tags that mark phrases: which scheme they follow, and which sequences it allows.

A tag has a role (it begins a phrase, is inside one, ends one, is a single-token one, or is
outside) and a kind, such as PER.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from truefit.arrays import Array

BEGIN, INSIDE, END, SINGLE, OUTSIDE = range(5)

# The letters of the first four roles. In IOB1, B serves only to part two phrases of one kind.
SCHEMES = {"BIO": "BIIB", "IOB1": "BIIB", "BIOES": "BIES", "BMES": "BMES", "BILOU": "BILU"}

COMMON = 100  # the examples that each state needs for a tag to be worth two

_ROLES = dict(zip("BIMELSU", (BEGIN, INSIDE, INSIDE, END, END, SINGLE, SINGLE), strict=True))
_TAG = re.compile(r"([BIMELSU])([-_].+)?", re.IGNORECASE | re.DOTALL)
_STRAYS = 0.05  # the share of bare letters that may break a scheme which they are taken to follow


class Parts(NamedTuple):
    """For each tag, its role and the number of its kind."""

    role: Array
    kind: Array

    @classmethod
    def of(cls, tags: Sequence[Any]) -> "Parts":
        split = [_split(tag) for tag in tags]
        role = [_ROLES.get(letter, OUTSIDE) for letter, _ in split]
        kinds: dict[str, int] = {}
        kind = [kinds.setdefault(rest, len(kinds)) for _, rest in split]
        return cls(np.array(role, np.int8), np.array(kind, np.int32))


def _split(tag: Any) -> tuple[str, str]:
    """The role's letter and the rest, or nothing for a tag outside phrases."""
    match = _TAG.fullmatch(tag) if isinstance(tag, str) else None
    return (match[1].upper(), match[2] or "") if match else ("", "")


def phrase_kind(tag: Any) -> str:
    return _split(tag)[1][1:]


class Phrases(NamedTuple):
    """For each token, whether a phrase opens or closes there, and whether it `abuts` its like.

    As in conlleval, a token that cannot continue the phrase before it opens a new one.
    """

    opens: Array
    closes: Array
    abuts: Array

    @classmethod
    def of(cls, tags: Sequence[Any], codes: Array, bounds: Array) -> "Phrases":
        role, kind = (part[codes] for part in Parts.of(tags))
        within = role != OUTSIDE
        abuts = np.zeros(len(codes) + 1, bool)
        abuts[1:-1] = within[1:] & within[:-1] & (kind[1:] == kind[:-1])
        abuts[bounds] = False
        continues = abuts.copy()
        continues[1:-1] &= (role[:-1] <= INSIDE) & ((role[1:] == INSIDE) | (role[1:] == END))
        return cls(within & ~continues[:-1], within & ~continues[1:], abuts[:-1])

    def roles(self, scheme: str) -> Array:
        """The role that the scheme gives to each token within a phrase."""
        if scheme == "IOB1":
            return np.where(self.opens & self.abuts, BEGIN, INSIDE)
        return np.array([INSIDE, END, BEGIN, SINGLE])[2 * self.opens + self.closes]


def respelled(tags: Sequence[Any], scheme: str) -> Array:
    """Each tag as it would be written in each of the four roles."""

    def spell(tag: Any, letter: str) -> Any:
        if not _split(tag)[0]:
            return tag
        return (letter if tag[0].isupper() else letter.lower()) + tag[1:]

    return np.array([[spell(tag, letter) for letter in SCHEMES[scheme]] for tag in tags], object)


def strays(tags: Sequence[Any], codes: Array, phrases: Phrases, scheme: str) -> Array:
    """The positions of the tags that the scheme would write otherwise."""
    wrong = respelled(tags, scheme) != np.array(tags, object)[:, None]
    return np.flatnonzero(wrong[codes, phrases.roles(scheme)])


def recognise(tags: Sequence[Any], codes: Array, bounds: Array) -> str | None:
    """The scheme that the fewest tags break, unless the tags only happen to look like one."""
    letters, rests = zip(*map(_split, tags), strict=True)
    used = set(letters) - {""}
    named = any(rests)
    if not used or not (named or ("B" in used and len(used) > 1)):
        return None
    fitting = [name for name, spelling in SCHEMES.items() if used <= set(spelling)]
    phrases = Phrases.of(tags, codes, bounds)
    broken = {name: len(strays(tags, codes, phrases, name)) for name in fitting}
    best = min(broken, key=broken.__getitem__, default=None)
    plain = named and "B" in used  # tags such as B-PER are no accident
    return best if best and (plain or broken[best] <= _STRAYS * phrases.opens.sum()) else None


class States(NamedTuple):
    """What the decoder chooses among: a tag for each state, and the moves that are allowed.

    The last row and column of `allowed` are the edge of a sentence.
    """

    tags: list[Any]
    allowed: Array


def to_states(
    tags: list[Any], codes: Array, bounds: Array, scheme: str | None
) -> tuple[States, Array, Array]:
    """The states, each token's right one, and the positions of the tags that were mended.

    A common BIO tag gets a second state for where its phrase goes on, so that the features of a
    phrase's last token can say that it is the last.
    """
    if scheme is None:
        return States(tags, np.ones((len(tags) + 1,) * 2, bool)), codes, np.empty(0, np.intp)
    phrases = Phrases.of(tags, codes, bounds)
    mended = strays(tags, codes, phrases, scheme)
    tags, gold = _rewritten(tags, codes, phrases, scheme)
    role, kind = Parts.of(tags)
    may_go_on = role <= INSIDE
    may_close = ~may_go_on | (scheme in ("BIO", "IOB1"))
    if scheme == "BIO":
        counts = np.bincount(2 * gold + phrases.closes, minlength=2 * len(tags)).reshape(-1, 2)
        split = np.flatnonzero(counts.min(axis=1) >= COMMON)
        second = np.arange(len(tags))
        second[split] = len(tags) + np.arange(len(split))
        gold = np.where(phrases.closes, gold, second[gold])
        tags = tags + [tags[at] for at in split]
        role, kind, may_go_on = (np.append(part, part[split]) for part in (role, kind, may_go_on))
        may_go_on[split], may_close = False, np.append(may_close, np.zeros(len(split), bool))
    role, kind = np.append(role, OUTSIDE), np.append(kind, -1)
    continuing = role == BEGIN if scheme == "IOB1" else (role == INSIDE) | (role == END)
    going_on = np.append(may_go_on, False)[:, None] & (kind[:, None] == kind)
    allowed = np.where(continuing, going_on, np.append(may_close, True)[:, None])
    return States(tags, allowed), gold, mended


def _rewritten(
    tags: list[Any], codes: Array, phrases: Phrases, scheme: str
) -> tuple[list[Any], Array]:
    """The same phrases, spelled strictly in the scheme."""
    spellings, cells = respelled(tags, scheme), 4 * codes + phrases.roles(scheme)
    written = set(spellings.ravel()[np.bincount(cells, minlength=spellings.size) > 0])
    if scheme != "IOB1" and written.isdisjoint(spellings[:, SINGLE]):
        written.update(spellings[:, SINGLE])  # or one token alone could not be tagged
    place = {tag: at for at, tag in enumerate(sorted(written))}
    return list(place), np.array([place.get(tag, -1) for tag in spellings.ravel()])[cells]
