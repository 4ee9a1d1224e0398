"""Dates as arithmetic. A date is days since 1970, in UTC."""

from typing import NamedTuple

import numpy as np

from truefit.model.export.algebra import Algebra, Value
from truefit.tables.terms.inputs import DAYS_A_YEAR

# Years are counted from March, so that a leap day comes last. 1970 begins this long after year 0.
_EPOCH = 719_468
_SECONDS_A_DAY = 86_400


class Field(NamedTuple):
    """One of a date's three parts."""

    number: Value  # a named month's too
    digits: Value  # 0 for a named month, or for no part


class Clock(NamedTuple):
    hour: Value
    minute: Value
    second: Value
    half: Value  # 0 for am, 12 for pm, and missing for a clock of 24 hours
    offset: Value  # from UTC, in minutes


def part_of(ops: Algebra, part: str, x: Value) -> Value:
    """As `PARTS`, but a month, weekday or hour is its position in that type's names."""
    if part.endswith("sine"):
        turns = x * (2 * np.pi / (DAYS_A_YEAR if part.startswith("yearly") else 1))
        return ops.call("sin", turns + np.pi / 2 if part.endswith("cosine") else turns)
    match part:
        case "day of year":
            return ops.modulo(x, DAYS_A_YEAR)
        case "month":
            return _month(ops, ops.floor(x)) - 1
        case "weekday":
            return ops.modulo(ops.floor(x), 7)
        case "hour" | "clock hour":
            return ops.modulo(ops.floor((24 * x if part == "hour" else x) + 1e-6), 24)
    return x


def _month(ops: Algebra, days: Value) -> Value:
    quarters = ops.modulo(4 * (days + _EPOCH) + 3, 146_097)  # of days, within a century
    quarters = ops.modulo(4 * ops.floor(quarters / 4) + 3, 1461)  # and within a year
    return ops.modulo(ops.floor((5 * ops.floor(quarters / 4) + 2) / 153) + 2, 12) + 1


def _day(ops: Algebra, year: Value, month: Value, day: Value) -> Value:
    """Missing where there is no such date."""
    month, day = ops.keep(month), ops.keep(day)
    year = ops.keep(ops.where(month < 3, year - 1, year))
    leap_days = ops.floor(year / 4) - ops.floor(year / 100) + ops.floor(year / 400)
    since_march = ops.floor((153 * ops.where(month < 3, month + 9, month - 3) + 2) / 5)
    days = ops.keep(365 * year + leap_days + since_march + day - (_EPOCH + 1))
    return ops.where(_month(ops, days).equals(month) & (day < 32), days)


def seconds_of(ops: Algebra, clock: Clock) -> Value:
    """Since midnight; missing for an impossible time."""
    hour = ops.fill(ops.modulo(clock.hour, 12) + clock.half, clock.hour)
    possible = (clock.hour <= 24) & (clock.minute < 60) & (clock.second < 61)
    return ops.where(possible, 3600 * hour + 60 * (clock.minute - clock.offset) + clock.second)


def date_of(ops: Algebra, a: Field, b: Field, c: Field, clock: Clock, order: str | None) -> Value:
    """As `parse_dates`. With no `order`, a date that could be read in two ways is missing."""
    year_first, no_day = a.digits.equals(4), b.digits.equals(4) & ops.is_missing(c.number)
    century = ops.where(c.digits.equals(2), ops.where(c.number > 68, 1900, 2000))
    year = ops.where(no_day, b.number, c.number + ops.where(c.digits.equals(4), 0, century))
    if order:
        usual: Value | float = float(order == "dmy")
    else:
        usual = ops.where(
            a.number > 12, 1, ops.where(b.number.equals(a.number) | (b.number > 12), 0)
        )
    named = a.digits.equals(0) | no_day
    day_first = ops.keep(ops.where(named, 0, ops.where(b.digits.equals(0), 1, usual)))
    swap = day_first * (b.number - a.number)
    days = _day(
        ops,
        ops.where(year_first, a.number, year),
        ops.where(year_first, b.number, a.number + swap),
        ops.where(year_first, ops.fill(c.number, 1), ops.where(no_day, 1, b.number - swap)),
    )
    return (days * _SECONDS_A_DAY + seconds_of(ops, clock)) / _SECONDS_A_DAY


def date_of_number(ops: Algebra, x: Value) -> Value:
    """20240131, a year, a spreadsheet's serial number, or Unix seconds or milliseconds."""

    def between(low: float, high: float) -> Value:
        return (x >= low) & (x <= high)

    digits = ops.keep(ops.where(between(1000, 2999), 10_000 * ops.floor(x) + 101, ops.floor(x)))
    year, month = ops.floor(digits / 10_000), ops.modulo(ops.floor(digits / 100), 100)
    written = _day(ops, year, month, ops.modulo(digits, 100))
    counted = ops.where(x <= 1e11, x, x / 1000) / _SECONDS_A_DAY
    days = ops.where(between(1000, 2999) | between(1e7, 3e7), written)
    return ops.where(between(3000, 1e5), x - 25_569, ops.where(between(1e8, 1e14), counted, days))
