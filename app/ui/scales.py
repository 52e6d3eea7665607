"""Color scales for maps. They are color-blind safe, and fixed so that maps are comparable."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from plotly.colors import sample_colorscale, unlabel_rgb

from app.core.types import FloatArray
from app.i18n import LazyText

type Rgb = tuple[int, ...]
type Theme = Literal["light", "dark"]
NO_DATA = -1
DARK_NEUTRAL = (58, 63, 71)
"""The color of a harmless value in the dark theme, slightly lighter than the land."""
DARK_RANGE = (0.32, 0.97)


def sample_colors(name: str, count: int, start: float = 0, end: float = 1) -> tuple[Rgb, ...]:
    """Sample `count` evenly spaced colors from `start` to `end` of Plotly's scale `name`."""
    colors = sample_colorscale(name, np.linspace(start, end, count).tolist())
    return tuple(tuple(round(channel) for channel in unlabel_rgb(color)) for color in colors)


@dataclass(frozen=True)
class ColorScale:
    breaks: Sequence[float]
    """Class boundaries. A value equal to a break belongs to the class above it."""
    colors: Sequence[Rgb]
    labels: Sequence[LazyText | str]
    """One per break, or one per color in a categorical scale."""
    dark_colors: Sequence[Rgb] = ()
    """The colors in the dark theme, if they differ. The worst class is the brightest."""

    @classmethod
    def from_breaks(
        cls,
        name: str,
        breaks: Sequence[float],
        label_format: str = "{:,g}",
        start: float = 0,
        dark_name: str = "Inferno",
    ) -> ColorScale:
        """Create a stepped scale from Plotly's scale `name`, sampled from `start` to 1.

        `dark_name` is the scale of the dark theme, which must run from dark to bright.
        """
        labels = [label_format.format(value) for value in breaks]
        dark_colors = (DARK_NEUTRAL, *sample_colors(dark_name, len(breaks), *DARK_RANGE))
        return cls(breaks, sample_colors(name, len(breaks) + 1, start), labels, dark_colors)

    @classmethod
    def from_categories(cls, categories: Mapping[LazyText, Rgb]) -> ColorScale:
        """Create a scale for indices into `categories`, of which the first is the harmless one."""
        colors = list(categories.values())
        return cls(range(1, len(colors)), colors, list(categories), [DARK_NEUTRAL, *colors[1:]])

    def get_colors(self, theme: Theme) -> Sequence[Rgb]:
        return self.dark_colors if theme == "dark" and self.dark_colors else self.colors

    @property
    def swatch_styles(self) -> list[dict[str, str]]:
        """The style of each class's element in a legend, which needs the CSS class `swatch`."""
        return [
            {"background": f"rgb{light}", "--dark-color": f"rgb{dark}"}
            for light, dark in zip(self.colors, self.get_colors("dark"), strict=True)
        ]

    @property
    def is_categorical(self) -> bool:
        return len(self.labels) == len(self.colors)

    def classify(self, values: FloatArray) -> NDArray[np.intp]:
        """Return each value's index into `colors`, or `NO_DATA` for NaN."""
        return np.where(np.isnan(values), NO_DATA, np.digitize(values, self.breaks))
