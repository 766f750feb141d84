"""Train a small PyTorch model on the files of `repro data split`, and write its predictions for repro."""

import argparse
import csv
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

BATCH_SIZE = 512
MOST_EPOCHS = 20
UNSEEN = 0


class GatedNet(nn.Module):
    """Each field's embedding is scaled by a gate that sees all fields, and a network scores the result."""

    def __init__(self, features: int, fields: int, size: int = 16) -> None:
        super().__init__()
        self.embeddings = nn.Embedding(features, size)
        nn.init.normal_(self.embeddings.weight, std=0.05)
        self.gate = nn.Linear(fields * size, fields * size)
        self.network = nn.Sequential(nn.Linear(fields * size, 128), nn.ReLU(), nn.Linear(128, 1))

    def forward(self, features: Tensor) -> Tensor:
        vectors = self.embeddings(features).flatten(1)
        logits: Tensor = self.network(vectors * 2 * self.gate(vectors).sigmoid())
        return logits.squeeze(1)


@dataclass
class Split:
    rows: list[str]
    features: Tensor
    labels: Tensor


def read_splits(folder: Path) -> tuple[list[Split], int]:
    """The three splits and the number of features. Every column is taken as a category."""
    numbers: dict[tuple[str, str], int] = {}
    splits = []
    for name in ["train", "valid", "test"]:
        with open(folder / f"{name}.csv", newline="", encoding="utf-8") as file:
            records = list(csv.DictReader(file))
        rows = [record.pop("row") for record in records]
        labels = [float(record.pop("label")) for record in records]
        if name == "train":
            for record in records:
                for cell in record.items():
                    numbers.setdefault(cell, len(numbers) + 1)
        features = [[numbers.get(cell, UNSEEN) for cell in record.items()] for record in records]
        splits.append(Split(rows, torch.tensor(features), torch.tensor(labels)))
    return splits, len(numbers) + 1


def fit(train: Split, valid: Split, features: int) -> GatedNet:
    """Stops at the first epoch that does not lower the validation loss, and keeps the one before."""
    model = GatedNet(features, train.features.shape[1])
    optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
    loss = nn.BCEWithLogitsLoss()
    best_loss, best_state = float("inf"), model.state_dict()
    for _ in range(MOST_EPOCHS):
        for batch in torch.randperm(len(train.rows)).split(BATCH_SIZE):  # type: ignore[no-untyped-call]
            optimizer.zero_grad()
            loss(model(train.features[batch]), train.labels[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            valid_loss = loss(model(valid.features), valid.labels).item()
        if valid_loss >= best_loss:
            break
        best_loss = valid_loss
        best_state = {name: value.clone() for name, value in model.state_dict().items()}
    model.load_state_dict(best_state)
    return model


def write_predictions(path: Path, model: GatedNet, splits: list[Split]) -> None:
    with open(path, "w", newline="") as file, torch.no_grad():
        writer = csv.writer(file)
        writer.writerow(["row", "prediction"])
        for split in splits:
            probabilities = model(split.features).double().sigmoid()
            writer.writerows(zip(split.rows, probabilities.tolist(), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    arguments = parser.parse_args()
    (train, valid, test), features = read_splits(arguments.folder)
    for seed in arguments.seeds:
        torch.manual_seed(seed)
        write_predictions(arguments.folder / f"seed{seed}.csv", fit(train, valid, features), [valid, test])


if __name__ == "__main__":
    main()
