"""How alike two sets of slices look as a whole: FID, the earth mover's distance and 1-NN accuracy."""

from collections.abc import Callable
from importlib.util import find_spec

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from safetensors.torch import load_file
from scipy import linalg, spatial, stats

from clearcone.errors import InputError
from clearcone.synthesis.stack import Hu

Features = NDArray[np.float32]

FEATURE_NETWORK = "timm/resnet18.a1_in1k"  # ResNet-18, trained on ImageNet
HISTOGRAM_EDGES_HU = np.arange(-1000, 1004, 4)
_SIDE_PX = 224
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def feature_network() -> Callable[[Hu], Features]:
    """Downloads the weights on first use. No scan leaves the machine."""
    if not (find_spec("monai") and find_spec("huggingface_hub")):
        raise InputError('FID needs ClearCone\'s "fid" extra, as docs/install.md describes. Or give --no-fid.')
    from huggingface_hub import hf_hub_download
    from monai.networks.nets.resnet import resnet18

    network = resnet18(spatial_dims=2, conv1_t_stride=2, feed_forward=False, shortcut_type="B", bias_downsample=False)
    weights = load_file(hf_hub_download(FEATURE_NETWORK, "model.safetensors"))
    network.load_state_dict({name: tensor for name, tensor in weights.items() if not name.startswith("fc.")})
    network.eval()
    mean, deviation = (torch.tensor(values).view(3, 1, 1) for values in (_IMAGENET_MEAN, _IMAGENET_DEVIATION))

    @torch.inference_mode()
    def describe(hu: Hu) -> Features:
        grey = torch.from_numpy(hu.clip(-1000, 1000) / 2000 + 0.5)[:, None]
        small = F.interpolate(grey, (_SIDE_PX, _SIDE_PX), mode="bilinear", antialias=True)
        return torch.cat([network((some - mean) / deviation) for some in small.split(8)]).numpy()

    return describe


def frechet_distance(one: Features, other: Features) -> float:
    """From singular values, which also holds with fewer slices than features, where a matrix root does not."""
    first, second = ((part - part.mean(0)).astype(float) / np.sqrt(max(len(part) - 1, 1)) for part in (one, other))
    cross = linalg.svdvals(linalg.qr(first, mode="economic")[1] @ linalg.qr(second, mode="economic")[1].T).sum()
    return float(((one.mean(0) - other.mean(0)) ** 2).sum() + (first**2).sum() + (second**2).sum() - 2 * cross)


def nearest_neighbour_accuracy(one: Features, other: Features) -> float:
    """How often a slice's nearest neighbour is of its own set. 0.5 means that the sets cannot be told apart."""
    both, is_first = np.concatenate([one, other]), np.arange(len(one) + len(other)) < len(one)
    distances = spatial.distance.squareform(spatial.distance.pdist(both))
    np.fill_diagonal(distances, np.inf)
    return float((is_first[distances.argmin(1)] == is_first).mean())


def earth_movers_distance_hu(one_histogram: NDArray[np.int64], other_histogram: NDArray[np.int64]) -> float:
    values = HISTOGRAM_EDGES_HU[:-1]
    return float(stats.wasserstein_distance(values, values, one_histogram, other_histogram))
