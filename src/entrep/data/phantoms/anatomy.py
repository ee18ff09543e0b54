"""Draw each organ for the patient's right side, and its findings. `size` is a finding's severity."""

from entrep.data.phantoms.canvas import Canvas

_MUCOSA = (0.80, 0.44, 0.42)
_SHADOW = (0.12, 0.04, 0.05)
_INFLAMED = (0.82, 0.13, 0.14)


def ear(c: Canvas, finding: str | None, size: float) -> None:
    """In a right ear the malleus leans to one o'clock, and the cone of light falls at five."""
    c.paint(1, (0.82, 0.58, 0.48))
    drum = (c.vary(0.64), c.vary(0.7))
    c.paint(c.ellipse((0, 0), (drum[0] + 0.06, drum[1] + 0.06), 0.2), (0.55, 0.32, 0.28))
    c.paint(c.ellipse((0, 0), drum), (0.58, 0.56, 0.6))
    if finding == "otitis":
        c.paint(c.ellipse((0, 0), drum, 0.3) * size, _INFLAMED)
    top = (c.vary(0.3), c.vary(-0.5))
    c.paint(c.stroke((0, 0.03), top, (0.04, 0.06)), (0.93, 0.86, 0.76))
    c.paint(c.ellipse(top, (0.09, 0.09), 0.3), (0.98, 0.94, 0.86))
    c.paint(0.9 * c.stroke((0.04, 0.1), (c.vary(0.33), c.vary(0.46)), (0.01, 0.11), 0.06), (0.97, 0.97, 1))
    if finding == "perforation":
        c.paint(c.ellipse((c.vary(-0.26), c.vary(0.2)), (0.24 * size, 0.28 * size)), _SHADOW)
    if finding == "wax":
        for _ in range(6):
            centre = (c.vary(-0.45, 0.22 * size), c.vary(0.3, 0.35 * size))
            c.paint(c.ellipse(centre, (0.28 * size, 0.24 * size)), (c.vary(0.52, 0.12), 0.32, 0.06))


def nose(c: Canvas, finding: str | None, size: float) -> None:
    """In a right nasal cavity the flat septum is on the viewer's right, the turbinates on the left."""
    c.paint(1, _MUCOSA)
    c.paint(c.ellipse((0, 0), (c.vary(0.42), 0.85), 0.4), _SHADOW)
    c.paint(c.stroke((c.vary(0.85), -2), (c.vary(0.85), 2), (0.58, 0.58), 0.1), (0.9, 0.6, 0.55))
    for centre, radii in (((-0.3, -0.42), (0.27, 0.25)), ((-0.42, 0.3), (0.46, 0.38))):
        x, y = c.vary(centre[0]), c.vary(centre[1])
        c.paint(0.7 * c.ellipse((x, y + 0.04), (radii[0] + 0.05, radii[1] + 0.05), 0.3), _SHADOW)
        c.paint(c.ellipse((x, y), radii), (0.84, 0.4, 0.4))
        c.paint(0.5 * c.ellipse((x + 0.08, y - 0.08), (0.14, 0.08), 1), (1, 0.9, 0.9))
    if finding == "polyp":
        c.paint(c.ellipse((c.vary(0.08), c.vary(-0.1)), (0.24 * size, 0.34 * size), 0.2), (0.86, 0.84, 0.78))
    if finding == "pus":
        c.paint(
            c.stroke((0.1, -0.4 * size), (c.vary(0.12), 0.7 * size), (0.04, 0.15 * size)), (0.8, 0.8, 0.3)
        )
    if finding == "bleeding":
        c.paint(c.ellipse((c.vary(0.55), c.vary(0.1, 0.2)), (0.22 * size, 0.4 * size)), (0.55, 0.02, 0.04))


def throat(c: Canvas, finding: str | None, size: float) -> None:
    c.paint(1, _MUCOSA)
    c.paint(c.ellipse((0, 0.15), (c.vary(0.62), c.vary(0.52)), 0.2), (0.36, 0.12, 0.13))
    if finding == "pharyngitis":
        c.paint(0.85 * size * c.ellipse((0, 0), (0.95, 0.9), 0.4), _INFLAMED)
    swelling = 0.26 * size if finding == "tonsils" else 0
    for side in (-1, 1):
        x = side * (0.56 - 0.6 * swelling)
        c.paint(c.ellipse((x, 0.2), (0.12 + swelling, 0.24 + swelling / 2)), (0.88, 0.46, 0.48))
    c.paint(c.stroke((0, -0.45), (c.vary(0), c.vary(0.02)), (0.15, 0.08)), (0.86, 0.48, 0.46))
    c.paint(c.ellipse((0, 1.0), (0.95, c.vary(0.45))), (0.85, 0.58, 0.6))


def _larynx(c: Canvas, finding: str | None, size: float, gap: float) -> None:
    c.paint(1, _MUCOSA)
    c.paint(c.ellipse((0, 0), (0.6, 0.68), 0.4), (0.55, 0.24, 0.24))
    front, back = (0, c.vary(0.55)), c.vary(-0.42)
    c.paint(c.stroke(front, (0, back + gap / 2), (0.01, gap + 0.01)), _SHADOW)
    for side in (-1, 1):
        cord = c.stroke((side * 0.05, front[1]), (side * (gap + 0.1), back), (0.05, 0.085))
        c.paint(cord, (0.93, 0.9, 0.85))
        if finding == "laryngitis":
            c.paint(0.9 * size * cord, _INFLAMED)
        c.paint(c.ellipse((side * (gap + 0.17), back - 0.17), (0.2, 0.17)), (0.86, 0.48, 0.45))
    if finding == "nodules":
        for side in (-1, 1):
            c.paint(
                c.ellipse((side * (0.4 * gap + 0.06), 0.15), (0.12 * size, 0.14 * size)), (0.95, 0.75, 0.4)
            )
    c.paint(c.ellipse((0, 1.05), (0.8, 0.36)), (0.9, 0.6, 0.5))


def larynx_open(c: Canvas, finding: str | None, size: float) -> None:
    _larynx(c, finding, size, gap=c.vary(0.3))


def larynx_closed(c: Canvas, finding: str | None, size: float) -> None:
    _larynx(c, finding, size, gap=0)
