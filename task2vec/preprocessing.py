"""How an image becomes a network's input."""

from dataclasses import dataclass

Channels = tuple[float, float, float]


@dataclass(frozen=True)
class View:
    """A square cut of an image, as timm makes it for evaluation.

    The short side is scaled to ``size / crop_fraction`` (both sides, with ``squash``), and the
    central ``size`` pixels are kept.
    """

    size: int
    crop_fraction: float = 0.875
    interpolation: str = "bilinear"
    squash: bool = False


@dataclass(frozen=True)
class Preprocessing:
    """A view, then ``(pixel / 255 - mean) / std`` for each of red, green and blue."""

    view: View
    mean: Channels
    std: Channels


# Copies of an image are looked for in a view that no backbone has a say in.
SMALL_VIEW = View(56, crop_fraction=1.0, squash=True)
