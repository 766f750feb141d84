"""The twelve later models in plain PyTorch. Each maps `[rows, fields]` features to logits."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from layers import bi_interaction, hidden_layers, mlp, table
from workloads import Workload


class Base(nn.Module):
    """`interactions` gets the embeddings. A linear term and an MLP are added where the model has them."""

    has_linear = False
    has_mlp = False

    def __init__(self, workload: Workload, features: int, fields: int, sparse: bool) -> None:
        super().__init__()
        self.workload, self.features, self.fields, self.sparse = workload, features, fields, sparse
        self.k, self.width = workload.k, fields * workload.k
        self.first, self.second = torch.triu_indices(fields, fields, 1)
        self.bias = nn.Parameter(torch.zeros(1))
        self.embeddings = self.table(self.k * (fields - 1) if workload.kind == "ffm" else self.k)
        self.linear = self.table(1) if self.has_linear else None
        self.beside = mlp(self.width, workload) if self.has_mlp and workload.hidden else None
        self.build()

    def table(self, width: int) -> nn.Embedding:
        return table(self.features, width, self.sparse)

    def build(self) -> None:
        """Makes the model's own layers."""

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(self, features: Tensor, _values: Tensor | None) -> Tensor:
        vectors = self.embeddings(features)
        score = self.bias + self.interactions(vectors, features).view(-1)
        if self.linear is not None:
            score = score + self.linear(features).sum((1, 2))
        if self.beside is not None:
            score = score + self.beside(vectors.flatten(1)).view(-1)
        return score

    def pairs(self, left: Tensor, right: Tensor) -> Tensor:
        return left.index_select(1, self.first) * right.index_select(1, self.second)


class Ffm(Base):
    has_linear = True

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        others, each = self.fields - 1, vectors.view(len(vectors), -1, self.k)
        forth = each.index_select(1, self.first * others + self.second - 1)
        return (forth * each.index_select(1, self.second * others + self.first)).sum((1, 2))


class FwFm(Base):
    has_linear = True

    def build(self) -> None:
        self.strengths = nn.Parameter(0.1 * torch.randn(self.fields, self.fields))

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        return (vectors @ vectors.mT * self.strengths.triu(1)).sum((1, 2))


class FmFm(Base):
    has_linear = True

    def build(self) -> None:
        self.is_diagonal = self.workload.keys.get("diagonal", False)
        shape = (len(self.first), self.k) if self.is_diagonal else (len(self.first), self.k, self.k)
        self.matrices = nn.Parameter(0.1 * torch.randn(shape))

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        left = vectors.index_select(1, self.first)
        turned = (
            left * self.matrices if self.is_diagonal else torch.einsum("rpa,pab->rpb", left, self.matrices)
        )
        return (turned * vectors.index_select(1, self.second)).sum((1, 2))


class Hofm(Base):
    """Of order 3, by Newton's identities."""

    has_linear = True

    def build(self) -> None:
        self.third = self.table(self.k)

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        own: Tensor = self.third(features)
        sums, squares, cubes = own.sum(1), own.square().sum(1), own.pow(3).sum(1)
        return (bi_interaction(vectors) + (sums.pow(3) - 3 * sums * squares + 2 * cubes) / 6).sum(1)


class DeepCrossing(Base):
    def build(self) -> None:
        self.units = nn.ModuleList(
            nn.Sequential(nn.Linear(self.width, inner), nn.ReLU(inplace=True), nn.Linear(inner, self.width))
            for inner in self.workload.hidden
        )
        self.projection = nn.Linear(self.width, 1, bias=False)

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        x = vectors.flatten(1)
        for unit in self.units:
            x = functional.dropout((x + unit(x)).relu(), self.workload.hidden_dropout)
        return functional.linear(x, self.projection.weight)


class Dcn(Base):
    """Both versions: the first has one gate for a row, and the second one for each number."""

    has_mlp = True

    def build(self) -> None:
        is_first, depth = self.workload.kind == "dcn", self.workload.keys["cross_layers"]
        gates = 1 if is_first else self.width
        self.gates = nn.ModuleList(nn.Linear(self.width, gates, bias=not is_first) for _ in range(depth))
        self.shifts = nn.Parameter(torch.zeros(depth, self.width)) if is_first else None
        self.projection = nn.Linear(self.width, 1, bias=False)

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        x = x0 = vectors.flatten(1)
        for depth, gate in enumerate(self.gates):
            x = x + x0 * gate(x)
            if self.shifts is not None:
                x = x + self.shifts[depth]
        return functional.linear(x, self.projection.weight)


class XDeepFm(Base):
    has_linear = has_mlp = True

    def build(self) -> None:
        maps = self.workload.keys["feature_maps"]
        sizes = zip([self.fields, *maps], maps, strict=False)
        self.layers = nn.ModuleList(nn.Linear(self.fields * before, own) for before, own in sizes)
        self.projection = nn.Linear(sum(maps), 1, bias=False)

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        last = first = vectors.mT.contiguous()
        sums = []
        for layer in self.layers:
            last = layer((first.unsqueeze(3) * last.unsqueeze(2)).flatten(2))
            sums.append(last.sum(1))
        return functional.linear(torch.cat(sums, 1), self.projection.weight)


class AutoInt(Base):
    has_mlp = True

    def build(self) -> None:
        keys = self.workload.keys
        self.size, self.heads = keys["attention_size"], keys["heads"]
        inputs = [self.k] + [self.size] * (keys["attention_layers"] - 1)
        self.layers = nn.ModuleList(nn.Linear(own, 3 * self.size, bias=False) for own in inputs)
        norm = nn.LayerNorm if keys.get("layer_norm") else nn.Identity
        self.norms = nn.ModuleList(norm(self.size) for _ in inputs)
        self.dropout = nn.Dropout(keys.get("attention_dropout", 0.0))
        self.scale = (self.heads / self.size) ** 0.5 if keys.get("scaled_attention") else 1.0
        self.residual = nn.Linear(self.k, self.size, bias=False)
        self.projection = nn.Linear(self.fields * self.size, 1, bias=False)

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        x = vectors
        for layer, norm in zip(self.layers, self.norms, strict=True):
            query, key, value = layer(x).view(len(x), self.fields, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            weights = self.dropout((query @ key.mT * self.scale).softmax(3))
            joined = (weights @ value).transpose(1, 2).flatten(2)
            x = norm(joined + (self.residual(x) if x is vectors else x)).relu()
        return functional.linear(x.flatten(1), self.projection.weight)


class FiBiNet(Base):
    """With one bilinear matrix for all pairs."""

    has_linear = True

    def build(self) -> None:
        inner = self.fields // 2
        squeeze, excite = nn.Linear(self.fields, inner, bias=False), nn.Linear(inner, self.fields, bias=False)
        self.weigh = nn.Sequential(squeeze, nn.ReLU(), excite, nn.ReLU())
        self.bilinear = nn.Linear(self.k, self.k, bias=False)
        self.mlp = mlp(2 * len(self.first) * self.k, self.workload)

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        products, weights = self.pairs(self.bilinear(vectors), vectors), self.weigh(vectors.mean(2))
        weighted = products * self.pairs(weights, weights).unsqueeze(2)
        score: Tensor = self.mlp(torch.cat([products.flatten(1), weighted.flatten(1)], 1))
        return score


class MaskNet(Base):
    def build(self) -> None:
        blocks, inner = self.workload.keys["blocks"], self.workload.keys["mask_ratio"] * self.width
        self.masks = nn.ModuleList(
            nn.Sequential(nn.Linear(self.width, inner), nn.ReLU(inplace=True), nn.Linear(inner, self.width))
            for _ in blocks
        )
        dropout = nn.Dropout(self.workload.hidden_dropout)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(self.width, own, bias=False), nn.LayerNorm(own), nn.ReLU(), dropout)
            for own in blocks
        )
        self.mlp = mlp(sum(blocks), self.workload)

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        x = vectors.flatten(1)
        blocks = [block(mask(x) * x) for mask, block in zip(self.masks, self.blocks, strict=True)]
        score: Tensor = self.mlp(torch.cat(blocks, 1))
        return score


class FinalMlp(Base):
    """The gates read the first and the second field."""

    def build(self) -> None:
        keys = self.workload.keys
        self.heads, streams = keys["heads"], (self.workload.hidden, keys["second_hidden"])
        self.contexts = self.table(self.k)
        inner = keys["gate_size"]
        self.gates = nn.ModuleList(
            nn.Sequential(nn.Linear(self.k, inner), nn.ReLU(inplace=True), nn.Linear(inner, self.width))
            for _ in streams
        )
        self.streams = nn.ModuleList(hidden_layers(self.width, own, self.workload) for own in streams)
        left, right = (own[-1] for own in streams)
        self.fusion = nn.Parameter(0.01 * torch.randn(self.heads, left // self.heads, right // self.heads))
        self.projection = nn.Linear(left + right, 1, bias=False)

    def interactions(self, vectors: Tensor, features: Tensor) -> Tensor:
        x, contexts = vectors.flatten(1), self.contexts(features[:, :2])
        u, v = (self.streams[own](x * (2 * self.gates[own](contexts[:, own]).sigmoid())) for own in (0, 1))
        turned = torch.einsum("rha,hab->rhb", u.view(len(u), self.heads, -1), self.fusion).flatten(1)
        score: Tensor = (turned * v).sum(1, keepdim=True) + self.projection(torch.cat([u, v], 1))
        return score


SUCCESSORS: dict[str, type[Base]] = {
    "ffm": Ffm,
    "fwfm": FwFm,
    "fmfm": FmFm,
    "hofm": Hofm,
    "deep_crossing": DeepCrossing,
    "dcn": Dcn,
    "dcnv2": Dcn,
    "xdeepfm": XDeepFm,
    "autoint": AutoInt,
    "fibinet": FiBiNet,
    "masknet": MaskNet,
    "finalmlp": FinalMlp,
}
