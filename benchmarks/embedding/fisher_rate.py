"""Images a second through the Fisher pass, against per-example gradients from ``vmap``."""

import torch

from benchmarks.common import precisions, seconds, show
from benchmarks.embedding.baselines import vmap_norms
from task2vec.cli.process import tune_process
from task2vec.devices import choose_compute
from task2vec.features.folding import fold_batch_norms
from task2vec.fisher.backward import filter_gradient_norms
from task2vec.fisher.probe import Probe, load_probe

_TYPES = {name: choose_compute("cpu", name).dtype for name in precisions()}


def rate(function, network, count: int, *signs: torch.Tensor) -> float:
    weight = network.conv1.weight
    layout = torch.contiguous_format if weight.is_contiguous() else torch.channels_last
    images = torch.randn(count, 3, 224, 224).to(weight.dtype, memory_format=layout)
    arguments = (network, images, torch.randn(count, 512).to(weight.dtype), *signs)
    return count / min(seconds(lambda: function(*arguments)) for _ in range(2))


def input_gradients(network, images: torch.Tensor, directions: torch.Tensor) -> None:
    """What any method must do: the forward pass, and the gradients back to the first layer."""
    network.conv1.bias.requires_grad_()
    network(images).backward(directions)
    network.conv1.bias.requires_grad_(False)


def main() -> None:
    def best_vmap(network) -> float:
        return max(rate(vmap_norms, network, count) for count in (2, 8))

    plain = [best_vmap(load_probe().module.requires_grad_(False).to(t)) for t in _TYPES.values()]
    tune_process()
    rows = []
    for precision, as_loaded in zip(_TYPES, plain, strict=True):
        probe = Probe(load_probe(), choose_compute("cpu", precision))
        signs = torch.randn(16, probe.input_channels).sign().to(probe.compute.dtype)
        exact = rate(filter_gradient_norms, probe.network, 16)
        sketched = rate(filter_gradient_norms, probe.network, 16, signs)
        floor = rate(input_gradients, probe.network, 16)
        # Without Winograd's layers, which give no weight gradients.
        folded = fold_batch_norms(load_probe().module).to(probe.compute.dtype)
        folded.to(memory_format=torch.channels_last)
        rows.append([precision, as_loaded, best_vmap(folded), exact, sketched, floor])
    show(["", "vmap", "vmap, folded", "exact", "sketched", "floor"], rows)


if __name__ == "__main__":
    main()
