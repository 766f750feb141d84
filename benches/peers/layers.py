"""The parts that the PyTorch models share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from workloads import Workload


def table(features: int, width: int, sparse: bool) -> nn.Embedding:
    return nn.Embedding(features, width, sparse=sparse, _weight=0.01 * torch.randn(features, width))


def hidden_layers(inputs: int, widths: Sequence[int], workload: Workload) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in widths:
        layers.append(nn.Linear(inputs, width, bias=not workload.batch_norm))
        if workload.batch_norm:
            layers.append(nn.BatchNorm1d(width))
        layers += [nn.ReLU(inplace=True), nn.Dropout(workload.hidden_dropout)]
        inputs = width
    return nn.Sequential(*layers)


def mlp(inputs: int, workload: Workload) -> nn.Sequential:
    projection = nn.Linear((inputs, *workload.hidden)[-1], 1, bias=False)
    return nn.Sequential(hidden_layers(inputs, workload.hidden, workload), projection)


def bi_interaction(vectors: Tensor) -> Tensor:
    return 0.5 * (vectors.sum(1).square() - vectors.square().sum(1))
