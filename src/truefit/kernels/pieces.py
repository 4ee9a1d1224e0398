"""A margin loss along a line, for Newton's method. At the error e = z − y, a row's slope is

    shrink(e + softness · centre, epsilon) / (give + softness),   held within ±cap,

which is that of the loss with its corners rounded about the slope `centre`. Under a one-sided
loss the slope is also held to the sign opposite to y's.
"""

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel, part

Shape = tuple[float, float, float, float, float]  # epsilon, give, softness, cap, one-sided


@part
def _slope(error: float, y: float, stiffness: float, shape: Shape) -> tuple[float, bool]:
    """And whether it changes with the error."""
    epsilon, _, _, cap, one_sided = shape
    lower, upper = 0.0 if one_sided * y < 0 else -cap, 0.0 if one_sided * y > 0 else cap
    free = (error - min(max(error, -epsilon), epsilon)) * stiffness
    return min(max(free, lower), upper), (lower < free) & (free < upper) & (abs(error) >= epsilon)


@bare_kernel
def best_length(
    rows: Array, y: Array, shape: Shape, change: Array, line: tuple[float, float, float]
) -> float:
    """Where the objective stops falling along `change`.

    `rows` holds the errors, weights, centres and slopes. `line` is the objective's slope at the
    start, the penalty's, and the penalty's curvature.
    """
    errors, weights, centres = rows[0], rows[1], rows[2]
    (_, give, softness, _, _), (promised, lean, bend) = shape, line
    stiffness = 1 / (give + softness)
    low, falling, high, rising, length = 0.0, promised, 0.0, 0.0, 1.0
    for _ in range(50):
        slope = curvature = 0.0
        for at in range(len(change)):
            error = errors[at] + length * change[at] + softness * centres[at]
            own, bent = _slope(error, y[at], stiffness, shape)
            slope += weights[at] * change[at] * own
            curvature += weights[at] * change[at] * change[at] * bent
        slope += lean + length * bend
        if abs(slope) <= -0.02 * promised:
            break
        if slope < 0:
            low, falling = length, slope
        else:
            high, rising = length, slope
        length -= slope / (stiffness * curvature + bend + 1e-300)
        if not high:
            length = min(length, 10 * low)
        elif not low < length < high:
            length = low + (high - low) * min(max(falling / (falling - rising), 0.1), 0.5)
    return length


@bare_kernel
def move(
    rows: Array, y: Array, shape: Shape, change: Array, length: float, bent: Array
) -> tuple[int, float, float]:
    """Move the errors along `change`, and renew the slopes and which rows are `bent`.

    Returns how many rows changed piece, the true loss, and its slack at these slopes.
    """
    errors, weights, centres, slopes = rows[0], rows[1], rows[2], rows[3]
    epsilon, give, softness, _, _ = shape
    stiffness, true_stiffness = 1 / (give + softness), 1 / max(give, 1e-150)
    crossed, loss, slack = 0, 0.0, 0.0
    for at in range(len(change)):
        error, weight, was = errors[at] + length * change[at], weights[at], slopes[at]
        held, curved = _slope(error + softness * centres[at], y[at], stiffness, shape)
        curved &= weight > 0
        jumped = (epsilon > 0) & (held * was < 0) if curved else held != was
        crossed += (weight > 0) & (jumped | (curved != bent[at]))
        errors[at], slopes[at], bent[at] = error, held, curved
        own = _slope(error, y[at], true_stiffness, shape)[0]
        value = own * (error - 0.5 * give * own) - epsilon * abs(own)
        loss += weight * value
        slack += weight * (value - held * (error - 0.5 * give * held) + epsilon * abs(held))
    return crossed, loss, slack
