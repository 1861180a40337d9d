"""The pretrained extractor: DINOv2-small (Oquab et al. 2023), run by ONNX Runtime on one core.

A sample is a token, which the network sees as 14 x 14 pixels. Its descriptor is the token after three of the blocks,
each centred and scaled to unit length. Matrix products are in 8-bit integers, which halves the time.
"""

import math
import threading
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import PIL.Image

from fewmark.arrays import Array
from fewmark.features.protocol import Extractor, Patches
from fewmark.features.scene import Scene
from fewmark.features.weights import read_weights

VERSION = 1
"""A model's heads mean nothing once the tokens are computed in another way; then this must change."""
_BLOCKS = (5, 8, 11)
_TOKEN, _WIDTH, _HEADS, _POSITIONS = 14, 384, 6, 37
_MEAN, _DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_LEVELS = 64
"""Of a weight, either way. With more, sums overflow on processors that have only AVX2."""
_LOADING = threading.Lock()


@dataclass(frozen=True)
class Dino(Extractor):
    colour: bool = True
    """Without it, images are shown in grey."""
    gamma: float = 1.0

    length = _WIDTH * len(_BLOCKS)

    def describe(self, scene: Scene, patches: Patches, offsets: Array) -> Array:
        reach = np.abs(offsets).max(axis=(0, 1))
        places = np.broadcast_to(offsets, (len(patches.centres), *offsets.shape[1:]))
        tokens = (network().tokens(self._crop(scene, *patch, 2 * reach + 1)) for patch in zip(*patches[:2]))
        return np.stack([own[tuple((at + reach).T[::-1])] for own, at in zip(tokens, places)])

    def _crop(self, scene: Scene, centre: Array, frame: Array, tokens: Array) -> Array:
        """(y, x, 3) from 0 to 1. Pillow counts from pixels' corners."""
        image = scene.image(self.colour)
        linear = image.to_index[:, :-1] @ frame / _TOKEN
        shrink = 2 ** max(math.floor(math.log2(1.2 * np.linalg.norm(linear, axis=0).min())), 0)
        picture = scene.cached(("rgb", self.colour, shrink), lambda: PIL.Image.fromarray(image.rgb).reduce(shrink))
        origin = image.to_indices(centre) + 0.5 - linear @ tokens * _TOKEN / 2
        affine, size = np.column_stack([linear, origin]) / shrink, tuple((_TOKEN * tokens).tolist())
        how = PIL.Image.Transform.AFFINE, affine.ravel().tolist(), PIL.Image.Resampling.BILINEAR
        crop = picture.transform(size, *how, fillcolor=(117, 117, 117))
        tones = np.linspace(0, 1, 256, dtype=np.float32) ** self.gamma
        return tones[np.asarray(crop if self.colour else crop.convert("L").convert("RGB"))]


def network() -> "Network":
    """Loaded, and if need be fetched, on first use. Raises WeightsError."""
    with _LOADING:
        return _loaded()


@cache
def _loaded() -> "Network":
    return Network(read_weights())


class Network:
    def __init__(self, weights: dict[str, Array], quantised: bool = True) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # parallel work is over images
        self._session = onnxruntime.InferenceSession(_graph(weights, quantised), options, ["CPUExecutionProvider"])
        own = {name.removeprefix("embeddings."): value for name, value in weights.items()}
        self._projection = own["patch_embeddings.projection.weight"].transpose(2, 3, 1, 0).reshape(-1, _WIDTH)
        self._first = own["cls_token"][0] + own["position_embeddings"][0, :1]
        self._positions = own["position_embeddings"][0, 1:] + own["patch_embeddings.projection.bias"]

    def tokens(self, rgb: Array) -> Array:
        """(rows, columns, length) of a (14 rows, 14 columns, 3) picture with values from 0 to 1."""
        rows, columns = len(rgb) // _TOKEN, rgb.shape[1] // _TOKEN
        pixels = ((rgb - _MEAN) / _DEVIATION).reshape(rows, _TOKEN, columns, -1).swapaxes(1, 2)
        across = (resampling(_POSITIONS, rows) @ self._positions.reshape(_POSITIONS, -1)).reshape(rows, -1, _WIDTH)
        positions = (resampling(_POSITIONS, columns) @ across).reshape(-1, _WIDTH)
        inputs = np.vstack([self._first, pixels.reshape(rows * columns, -1) @ self._projection + positions])
        tokens = np.stack([block[0, 1:] for block in self._session.run(None, {"tokens": inputs[None]})], axis=1)
        tokens -= tokens.mean(axis=2, keepdims=True)
        return (tokens / np.linalg.norm(tokens, axis=2, keepdims=True)).reshape(rows, columns, -1)


@lru_cache(maxsize=256)
def resampling(before: int, after: int) -> Array:
    """(after, before) the matrix of bicubic resampling."""
    identity = PIL.Image.fromarray(np.eye(before, dtype=np.float32))
    return np.asarray(identity.resize((before, after), PIL.Image.Resampling.BICUBIC))


def _graph(weights: dict[str, Array], quantised: bool) -> bytes:
    """The transformer's blocks as an ONNX model. Each block's layer scale is folded into its last product."""
    from onnx import TensorProto, helper, numpy_helper

    nodes: list[Any] = []
    constants: list[Any] = []

    def node(kind: str, *inputs: str | Array, **attributes: Any) -> str:
        names = [one if isinstance(one, str) else f"constant {len(nodes)} {place}" for place, one in enumerate(inputs)]
        constants.extend(
            numpy_helper.from_array(one, name) for one, name in zip(inputs, names) if not isinstance(one, str)
        )
        nodes.append(helper.make_node(kind, names, [f"value {len(nodes)}"], **attributes))
        return str(nodes[-1].output[0])

    def normalised(value: str, name: str) -> str:
        return node("LayerNormalization", value, weights[f"{name}.weight"], weights[f"{name}.bias"], epsilon=1e-6)

    def linear(value: str, name: str, scale: Array | float = 1.0) -> str:
        matrix, bias = weights[f"{name}.weight"].T * scale, weights[f"{name}.bias"] * scale
        if not quantised:
            return node("Add", node("MatMul", value, matrix), bias)
        steps = np.abs(matrix).max(axis=0) / _LEVELS
        whole = np.rint(matrix / steps).astype(np.int8)
        return node("DynamicQuantizeMatMul", value, whole, steps, "", bias, domain="com.microsoft")

    values = ["tokens"]
    for block in (f"encoder.layer.{number}" for number in range(max(_BLOCKS))):
        first, second = (weights[f"{block}.layer_scale{number}.lambda1"] for number in (1, 2))
        inner = normalised(values[-1], f"{block}.norm1")
        parts = [linear(inner, f"{block}.attention.attention.{part}") for part in ("query", "key", "value")]
        inner = node("MultiHeadAttention", *parts, domain="com.microsoft", num_heads=_HEADS)
        attended = node("Add", values[-1], linear(inner, f"{block}.attention.output.dense", first))
        inner = node("Gelu", linear(normalised(attended, f"{block}.norm2"), f"{block}.mlp.fc1"))
        values.append(node("Add", attended, linear(inner, f"{block}.mlp.fc2", second)))
    ends = [helper.make_tensor_value_info(values[at], TensorProto.FLOAT, [1, "count", _WIDTH]) for at in (0, *_BLOCKS)]
    operators = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "dinov2", ends[:1], ends[1:], constants)
    return bytes(helper.make_model(graph, opset_imports=operators, ir_version=9).SerializeToString())
