import itertools

import numpy as np
from PIL import Image

from armnnpy.tools import Finding
from armnnpy.tools.colours import class_colours
from armnnpy.tools.drawing import Canvas, Rectangle, draw_mask, draw_overlay
from armnnpy.tools.files.images import ImageLayout, Photo

PHOTO = Photo(Image.new("RGB", (300, 200), (90, 90, 90)), ImageLayout(2, 2, 3, False), (0, 0, 300, 200))


def test_labels_stay_inside_the_picture_and_apart():
    canvas = Canvas(PHOTO.picture)
    boxes = [Rectangle(0, 0, 300, 200), Rectangle(295, 198, 300, 200), *[Rectangle(100, 90, 150, 120)] * 5]
    for box, name in zip(boxes, itertools.cycle(["a very long name " * 9, "cat"])):
        canvas.label(name, "0.50", (0, 255, 0), box)
    assert len(canvas.labels) == len(boxes)
    assert all(0 <= left < right <= 300 and 0 <= top < bottom <= 200 for left, top, right, bottom in canvas.labels)
    covered = np.zeros((200, 300), int)
    for left, top, right, bottom in canvas.labels:
        covered[top:bottom, left:right] += 1
    assert covered.max() == 1


def test_the_classes_of_a_picture_get_colours_that_are_far_apart():
    colours = class_colours([0, 16, 21, 32, 34, 55, 89, 1000])
    assert min(np.linalg.norm(np.subtract(a, b)) for a, b in itertools.combinations(colours.values(), 2)) > 70
    assert class_colours([21])[21] == colours[21]


def test_an_overlay_tints_each_class_and_has_a_legend():
    findings = [Finding(0, "background", 0.75), Finding(7, "car", 0.25)]
    pixels = np.asarray(draw_overlay(PHOTO, np.array([[0, 0], [0, 7]]), findings))
    colour = np.array(class_colours([7])[7])
    assert pixels[150, 50].tolist() == [90] * 3
    np.testing.assert_allclose(pixels[150, 250], 0.55 * colour + 0.45 * 90, atol=2)
    assert pixels[0, 0].tolist() == colour.tolist()


def test_a_mask_keeps_class_numbers_beyond_a_byte():
    assert np.unique(draw_mask(PHOTO, np.array([[0, 256], [3, 847]]))).tolist() == [0, 3, 256, 847]
