"""The shapes of the findings of detailed phantoms, painted over a healthy organ. `size` shows the grade."""

from entrep.data.phantoms.canvas import Canvas, Colour, Point

_RADIUS = 0.25


def wash(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    c.paint(0.7 * size**1.3 * c.ellipse((at[0] / 4, at[1] / 4), (0.75, 0.75), 0.6), colour)


def dome(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    x, y = (c.vary(_RADIUS, 0.025) * size for _ in range(2))
    c.paint(0.4 * c.ellipse((at[0], at[1] + 0.03), (1.1 * x, 1.1 * y), 0.3), (0.2, 0.06, 0.06))
    c.paint(c.ellipse(at, (x, y), 0.15), colour)
    c.paint(0.6 * c.ellipse((at[0] + x / 3, at[1] - y / 3), (x / 4, y / 5), 1), (1, 1, 1))


def crater(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    x, y = (c.vary(_RADIUS, 0.025) * size for _ in range(2))
    c.paint(0.8 * c.ellipse(at, (1.1 * x, 1.1 * y), 0.2), (0.7, 0.16, 0.16))
    c.paint(c.ellipse(at, (0.85 * x, 0.85 * y)), colour)


def drip(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    top, bottom = (c.vary(at[0], 0.1), at[1] - 0.28 * size), (at[0], at[1] + 0.14 * size)
    c.paint(c.stroke(top, bottom, (0.05 * size, 0.17 * size)), colour)


def _scattered(c: Canvas, at: Point, spread: float) -> Point:
    return c.vary(at[0], spread), c.vary(at[1], spread)


def lumps(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    for _ in range(5):
        c.paint(c.ellipse(_scattered(c, at, 0.15 * size), (0.16 * size, 0.13 * size)), colour)


def berries(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    for _ in range(round(11 * size**2)):
        centre = _scattered(c, at, 0.18 * size)
        c.paint(c.ellipse(centre, (0.085, 0.085), 0.3), (0.55, 0.2, 0.25))
        c.paint(c.ellipse(centre, (0.065, 0.065), 0.3), colour)


def specks(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    c.paint(0.8 * c.ellipse(at, (_RADIUS * size, _RADIUS * size), 0.5), (0.9, 0.9, 0.82))
    for _ in range(round(12 * size**2)):
        c.paint(c.ellipse(_scattered(c, at, 0.17 * size), (0.03, 0.03), 0.4), colour)


def strands(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    for _ in range(round(5 * size)):
        x, y = _scattered(c, at, 0.15 * size)
        slope, reach = c.vary(0, 0.15) * size, 0.22 * size
        ends = (x - reach, y - slope), (x + reach, y + slope)
        c.paint(0.85 * c.stroke(*ends, (0.045 * size, 0.02 * size)), colour)


def tonsils(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    swelling = 0.2 * size
    for side in (-1, 1):
        centre = side * (0.58 - 0.6 * swelling), 0.15
        c.paint(c.ellipse(centre, (0.1 + swelling, 0.22 + swelling / 2)), colour)


def nodules(c: Canvas, at: Point, size: float, colour: Colour) -> None:
    for side in (-1, 1):
        c.paint(c.ellipse((side * 0.13, 0.2), (0.12 * size, 0.14 * size)), colour)
