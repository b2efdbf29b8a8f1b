"""A confusion matrix, as a picture."""

import warnings
from collections.abc import Sequence

import numpy as np

_MOST_CLASSES = 100
_MOST_CLASSES_WITH_COUNTS = 20
_LONGEST_NAME = 30


def confusion_counts(gold: np.ndarray, predicted: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Returns how often each of the sorted `classes` (a row) was taken for each (a column)."""
    shown = np.isin(gold, classes) & np.isin(predicted, classes)
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, tuple(np.searchsorted(classes, [gold[shown], predicted[shown]])), 1)
    return counts


def confusion_picture(gold: np.ndarray, predicted: np.ndarray, labels: Sequence[str]) -> np.ndarray:
    """Returns uint8 [height, width, 3] for the commonest classes. Shade is the share of a row."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg  # Slow, and seldom needed.
    from matplotlib.figure import Figure

    support = np.bincount(gold, minlength=len(labels))
    classes = np.sort(np.argsort(-support, kind="stable")[:_MOST_CLASSES])
    counts = confusion_counts(gold, predicted, classes)
    shares = counts / np.maximum(support[classes, None], 1)

    names = [labels[index][:_LONGEST_NAME] for index in classes]
    margin, side = 0.7 + 0.07 * max(map(len, names)), 3 + 0.12 * len(names)  # In inches.
    whole = margin + side + 0.2
    figure = Figure((whole, whole))
    axes = figure.add_axes((margin / whole, margin / whole, side / whole, side / whole))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=90, size=8, parse_math=False)
    axes.set_yticks(range(len(names)), names, size=8, parse_math=False)
    axes.set(xlabel="predicted", ylabel="true")
    if len(names) <= _MOST_CLASSES_WITH_COUNTS:
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=color)
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # A script the font lacks.
        canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3]
