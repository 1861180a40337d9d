"""The pretrained network's weights: fetched once from huggingface.co, or read from a folder that the user names."""

import hashlib
import os
import sys
from pathlib import Path

from fewmark.arrays import Array
from fewmark.errors import FewmarkError

REPOSITORY, FILE = "facebook/dinov2-small", "model.safetensors"
SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "FEWMARK_WEIGHTS"

_REMEDY = (
    f"Download https://huggingface.co/{REPOSITORY}/resolve/main/{FILE} on any computer, and name its folder in the "
    f"environment variable {FOLDER_VARIABLE}."
)


class WeightsError(FewmarkError):
    """The weights cannot be had."""


def read_weights() -> dict[str, Array]:
    from safetensors.numpy import load

    path = Path(os.environ[FOLDER_VARIABLE], FILE) if os.environ.get(FOLDER_VARIABLE) else _downloaded()
    try:
        content = path.read_bytes()
    except OSError as error:
        raise WeightsError(f"{path}: the pretrained network cannot be read ({error.strerror}). {_REMEDY}") from error
    if hashlib.sha256(content).hexdigest() != SHA256:
        raise WeightsError(f"{path}: is not the pretrained network that fewmark expects. Delete it. {_REMEDY}")
    return load(content)


def _downloaded() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(REPOSITORY, FILE), str):
        return Path(cached)
    print(f"Fetching {REPOSITORY} (88 MB, Apache-2.0) from huggingface.co, once. No image is sent.", file=sys.stderr)
    try:
        return Path(hf_hub_download(REPOSITORY, FILE))
    except Exception as error:  # each version of the hub's HTTP client has its own kinds
        raise WeightsError(f"The pretrained network could not be fetched from huggingface.co. {_REMEDY}") from error
