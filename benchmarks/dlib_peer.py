"""dlib's side of speed.py, run by a Python that has dlib, NumPy and Pillow. One JSON request and reply a line.

The settings were tuned for few labels on the IMM frontal faces. dlib's defaults are slower and less accurate.
"""

import json
import sys
import time
from pathlib import Path

import dlib
import numpy as np
import PIL.Image

DIAGONAL = 400
"""Images are shrunk until the object's diagonal is this many pixels."""
BOXES = 500
PREDICTOR = {
    "nu": 0.05,
    "tree_depth": 3,
    "cascade_depth": 10,
    "num_trees_per_cascade_level": 200,
    "num_test_splits": 20,
    "feature_pool_size": 400,
    "feature_pool_region_padding": 0.1,
    "oversampling_amount": 10,
    "oversampling_translation_jitter": 0.1,
    "random_seed": "0",
    "num_threads": 0,
}
DETECTOR = {"C": 5, "num_threads": 1}
LEAST_SCORE = -1
"""Below dlib's usual 0, so that it gives its best guess where it would otherwise give none."""


def decoded(path):
    with PIL.Image.open(path) as picture:
        picture.draft("L", None)  # a JPEG's colours are never decoded
        return picture.convert("L")


def shrunk(picture, diagonal):
    """The pixels, and their number along x and y for each of the picture's."""
    size = np.round(np.multiply(picture.size, min(1, DIAGONAL / diagonal))).astype(int)
    pixels = np.asarray(picture.resize(size.tolist(), PIL.Image.Resampling.BILINEAR, reducing_gap=1))
    return pixels, size / picture.size


def scaled(points, factors):
    return (np.asarray(points) + 0.5) * factors - 0.5


def rectangle(centre, sides):
    return dlib.rectangle(*np.round([centre - sides / 2, centre + sides / 2]).astype(int).ravel().tolist())


def bounds(points):
    """The centre and sides of the box round (n, 2) points."""
    return (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)


def configured(options, settings):
    for name, value in settings.items():
        setattr(options, name, value)
    return options


def train_predictor(images, shapes):
    """From boxes as rough as those that it will be given."""
    rng = np.random.default_rng(0)

    def example(shape):
        centre, sides = bounds(shape)
        box = rectangle(centre + rng.uniform(-0.08, 0.08, 2) * sides, sides * rng.uniform(0.9, 1.1))
        return dlib.full_object_detection(box, [dlib.point(*point) for point in np.round(shape).astype(int).tolist()])

    examples = [[example(shape) for _ in range(BOXES // len(shapes))] for shape in shapes]
    return dlib.train_shape_predictor(images, examples, configured(dlib.shape_predictor_training_options(), PREDICTOR))


def train_detector(images, shapes):
    """None where dlib refuses. It has one window, so every box is given the median proportions."""
    boxes = [bounds(shape) for shape in shapes]
    proportions = np.median([sides / np.sqrt(sides.prod()) for _, sides in boxes], axis=0)
    windows = [[rectangle(centre, proportions * np.sqrt(sides.prod()))] for centre, sides in boxes]
    options = configured(dlib.simple_object_detector_training_options(), DETECTOR)
    try:
        return dlib.train_simple_object_detector(images, windows, options)
    except RuntimeError:
        return None


def timed(work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    return time.process_time() - start, result


class Peer:
    def train(self, folder, paths, shapes):
        """Load the models in `folder`, training them first if it has none. Only the predictor's training is timed."""
        predictor_file, detector_file, seconds = Path(folder, "predictor.dat"), Path(folder, "detector.svm"), None
        diagonals = np.linalg.norm(np.ptp(shapes, axis=1), axis=1)
        if not predictor_file.exists():
            images, factors = map(list, zip(*map(shrunk, map(decoded, paths), diagonals)))
            small = list(map(scaled, shapes, factors))
            seconds, predictor = timed(train_predictor, images, small)
            if detector := train_detector(images, small):
                detector.save(str(detector_file))
            predictor.save(str(predictor_file))
        self.diagonal, self.predictor = np.median(diagonals), dlib.shape_predictor(str(predictor_file))
        if detector_file.exists():
            self.detector = dlib.fhog_object_detector(str(detector_file))
            self.upsampling = dlib.simple_object_detector(str(detector_file)).upsampling_amount
        return {"seconds": seconds, "detects": detector_file.exists()}

    def from_files(self, paths):
        """Seconds and points for each image: decoding, shrinking, the detector and the predictor."""
        runs = [timed(self._from_file, path) for path in paths]
        return [(seconds, self._points(*found)) for seconds, found in runs]

    def in_boxes(self, paths, boxes):
        """Seconds and points for each image. Only the predictor is timed, not the shrinking that it was tuned with."""
        boxes = [bounds(np.reshape(box, (2, 2))) for box in boxes]
        images = [shrunk(decoded(path), np.linalg.norm(sides)) for path, (_, sides) in zip(paths, boxes)]
        runs = [
            (*timed(self.predictor, pixels, rectangle(scaled(centre, factors), sides * factors)), factors)
            for (pixels, factors), (centre, sides) in zip(images, boxes)
        ]
        return [(seconds, self._points(shape, factors)) for seconds, shape, factors in runs]

    def _from_file(self, path):
        pixels, factors = shrunk(decoded(path), self.diagonal)
        boxes, _, _ = self.detector.run(pixels, self.upsampling, LEAST_SCORE)
        return self.predictor(pixels, boxes[0]) if boxes else None, factors

    def _points(self, shape, factors):
        return None if shape is None else scaled([(part.x, part.y) for part in shape.parts()], 1 / factors).tolist()


if __name__ == "__main__":
    peer = Peer()
    for line in sys.stdin:
        method, arguments = json.loads(line)
        print(json.dumps(getattr(peer, method)(*arguments)), flush=True)
