"""The seven models as one would write them in PyTorch, with one table."""

import torch
from torch import Tensor, nn

from layers import bi_interaction, mlp, table
from workloads import Workload


class Plain(nn.Module):
    def __init__(self, workload: Workload, features: int, fields: int, sparse: bool) -> None:
        super().__init__()
        kind, k, t = workload.kind, workload.k, workload.attention_factor
        self.kind, self.is_ragged = kind, workload.data == "ragged"
        self.first, self.second = torch.triu_indices(fields, fields, 1)
        self.bias = nn.Parameter(torch.zeros(1))
        self.dropout = nn.Dropout(workload.dropout)
        if kind != "pnn":
            self.linear = table(features, 1, sparse)
        if kind != "lr":
            self.embeddings = table(features, k, sparse)
        if kind == "nfm":
            self.norm = nn.BatchNorm1d(k)
        if kind == "afm":
            self.attention = nn.Sequential(
                nn.Linear(k, t), nn.ReLU(inplace=True), nn.Linear(t, 1, bias=False)
            )
        extra = {"fnn": 1 + fields, "pnn": len(self.first)}.get(kind, 0)
        if kind not in ("lr", "fm"):
            self.mlp = mlp(k if kind in ("nfm", "afm") else fields * k + extra, workload)

    def forward(self, features: Tensor, values: Tensor | None) -> Tensor:
        def look_up(table: nn.Embedding) -> Tensor:
            rows: Tensor = table(features)
            return rows if values is None else rows * values.unsqueeze(2)

        if self.kind == "lr":
            return self.bias + look_up(self.linear).sum((1, 2))
        vectors = look_up(self.embeddings)
        if self.kind == "pnn":
            products = (vectors @ vectors.transpose(1, 2))[:, self.first, self.second]
            score: Tensor = self.mlp(torch.cat([vectors.flatten(1), products], 1)).squeeze(1)
            return self.bias + score
        weights = look_up(self.linear).squeeze(2)
        if self.kind == "fnn":
            inputs = torch.cat([self.bias.expand(len(weights), 1), weights, vectors.flatten(1)], 1)
            output: Tensor = self.mlp(inputs)
            return output.squeeze(1)
        score = self.bias + weights.sum(1)
        if self.kind in ("fm", "deepfm"):
            score = score + bi_interaction(vectors).sum(1)
        if self.kind == "deepfm":
            score = score + self.mlp(vectors.flatten(1)).squeeze(1)
        if self.kind == "nfm":
            score = score + self.mlp(self.dropout(self.norm(bi_interaction(vectors)))).squeeze(1)
        if self.kind == "afm":
            pairs = vectors.index_select(1, self.first) * vectors.index_select(1, self.second)
            scores = self.attention(pairs).transpose(1, 2)
            if self.is_ragged and values is not None:
                scores = scores.masked_fill((values[:, self.second] == 0).unsqueeze(1), -1e30)
            score = score + self.mlp(self.dropout((scores.softmax(2) @ pairs).squeeze(1))).squeeze(1)
        return score
