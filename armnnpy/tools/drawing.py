"""Detections, segmentations and classes as pictures."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from armnnpy.tensor import Array
from armnnpy.tools.colours import Colour, class_colours, text_colour
from armnnpy.tools.files.images import Photo
from armnnpy.tools.postprocess import Finding

_PADDING = 3
_MASK_OPACITY = 140
_DARK = (32, 32, 32)
_PALETTE_SIZE = 256


class Rectangle(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Rectangle") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom


class Canvas:
    """A copy of a picture, which takes labels that stay inside it and clear of each other."""

    def __init__(self, picture: Image.Image) -> None:
        self.picture = picture.convert("RGB")
        self.font_size = max(12, min(picture.size) // 30)
        self.pen = ImageDraw.Draw(self.picture)
        self.labels: list[Rectangle] = []
        self._font = _font(self.font_size)
        self._line = round(1.2 * self.font_size) + _PADDING

    def label(self, name: str, figure: str, colour: Colour, near: Rectangle) -> None:
        """Writes at the first free place by a rectangle. With none left in its column, the label is left out."""
        text = self._fitted(" ".join(name.split()), figure)
        width = min(self._width(text), self.picture.width)
        for place in self._places(near, width):
            if not any(map(place.overlaps, self.labels)):
                self.labels.append(place)
                self.pen.rectangle((place.left, place.top, place.right - 1, place.bottom - 1), fill=colour)
                middle = place.left + _PADDING, (place.top + place.bottom) / 2
                self.pen.text(middle, text, text_colour(colour), self._font, anchor="lm")
                return

    def _width(self, text: str) -> int:
        return round(self.pen.textlength(text, self._font)) + 2 * _PADDING

    def _fitted(self, name: str, figure: str) -> str:
        """The name and its figure, with the name cut short if they are wider than the picture."""
        text = f"{name} {figure}"
        while name and self._width(text) > self.picture.width:
            name = name[: len(name) * 7 // 8]
            text = f"{name}... {figure}"
        return text

    def _places(self, near: Rectangle, width: int) -> Iterator[Rectangle]:
        """Above the rectangle, then down its inside and on below it, then further above."""
        left = round(np.clip(near.left, 0, self.picture.width - width))
        lowest, start = max(self.picture.height - self._line, 0), round(near.top) - self._line
        downwards = range(max(start, 0), lowest + self._line, self._line)
        for top in (*downwards, *range(start - self._line, 0, -self._line)):
            top = min(top, lowest)
            yield Rectangle(left, top, left + width, top + self._line)


def draw_detections(photo: Photo, findings: Sequence[Finding]) -> Image.Image:
    canvas, colours = Canvas(photo.picture), class_colours(finding.index for finding in findings)
    best_first = sorted(findings, key=lambda finding: -finding.score)
    for finding in reversed(best_first):  # the best one ends up on top
        canvas.pen.rectangle(_box(finding), outline=colours[finding.index], width=max(2, canvas.font_size // 6))
    for finding in best_first:
        canvas.label(_name(finding), f"{finding.score:.2f}", colours[finding.index], _box(finding))
    return canvas.picture


def draw_classes(photo: Photo, findings: Sequence[Finding]) -> Image.Image:
    canvas = Canvas(photo.picture)
    for finding in findings:
        canvas.label(_name(finding), f"{finding.score:.2f}", _DARK, Rectangle(0, 0, 0, 0))
    return canvas.picture


def draw_mask(photo: Photo, mask: Array) -> Image.Image:
    """A picture of the photograph's size in which each pixel's value is its class. Class 0 is black.

    It has a palette unless a class is beyond 255, which needs 16-bit grey.
    """
    if mask.max() >= _PALETTE_SIZE:
        return _spread(photo, Image.fromarray(mask.astype(np.int32))).convert("I;16")
    picture, colours = _spread(photo, Image.fromarray(mask.astype(np.uint8))), _mask_colours(mask)
    picture.putpalette([level for index in range(_PALETTE_SIZE) for level in colours.get(index, (0, 0, 0))])
    return picture


def draw_overlay(photo: Photo, mask: Array, findings: Sequence[Finding]) -> Image.Image:
    """The photograph with each class but 0 tinted, and a legend in its corner."""
    colours, tints = _mask_colours(mask), np.zeros((*mask.shape, 4), np.uint8)
    for index, colour in colours.items():
        tints[mask == index] = (*colour, _MASK_OPACITY)
    canvas, layer = Canvas(photo.picture), _spread(photo, Image.fromarray(tints))
    canvas.picture.paste(layer, mask=layer)
    for finding in findings:
        if finding.index in colours:
            canvas.label(_name(finding), f"{finding.score:.1%}", colours[finding.index], Rectangle(0, 0, 0, 0))
    return canvas.picture


def _mask_colours(mask: Array) -> dict[int, Colour]:
    return class_colours(index for index in np.unique(mask).tolist() if index)


def _spread(photo: Photo, picture: Image.Image) -> Image.Image:
    """A map of what the model saw, stretched onto that part of the photograph."""
    left, top, right, bottom = photo.seen
    scale_x, scale_y = picture.width / (right - left), picture.height / (bottom - top)
    matrix = scale_x, 0, -left * scale_x, 0, scale_y, -top * scale_y
    return picture.transform(photo.picture.size, Image.Transform.AFFINE, matrix)


def _box(finding: Finding) -> Rectangle:
    assert finding.box is not None
    (left, right), (top, bottom) = sorted(finding.box[::2]), sorted(finding.box[1::2])
    return Rectangle(left, top, right, bottom)


def _name(finding: Finding) -> str:
    return finding.label or f"class {finding.index}"


@functools.lru_cache(4)
def _font(size: int) -> Any:
    return ImageFont.load_default(size)
