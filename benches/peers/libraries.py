"""Each workload's nearest model in torchfm and DeepCTR-Torch. Both return probabilities."""

import importlib
import sys
import types

import numpy as np
from torch import nn

from workloads import Workload


def torchfm_model(workload: Workload, sizes: tuple[int, ...]) -> nn.Module:
    # torchfm uses an alias that NumPy has dropped and brought back.
    vars(np).setdefault("long", np.int64)
    k, hidden, dropout = workload.k, workload.hidden, workload.hidden_dropout
    module, name, arguments = {
        "lr": ("lr", "LogisticRegression", ()),
        "fm": ("fm", "FactorizationMachine", (k,)),
        "nfm": ("nfm", "NeuralFactorizationMachine", (k, hidden, (workload.dropout, dropout))),
        "afm": (
            "afm",
            "AttentionalFactorizationMachine",
            (k, workload.attention_factor, (0, workload.dropout)),
        ),
        "fnn": ("fnn", "FactorizationSupportedNeuralNetwork", (k, hidden, dropout)),
        "pnn": ("pnn", "ProductNeuralNetwork", (k, hidden, dropout)),
        "deepfm": ("dfm", "DeepFactorizationMachine", (k, hidden, dropout)),
    }[workload.kind]
    model: nn.Module = getattr(importlib.import_module(f"torchfm.model.{module}"), f"{name}Model")(
        sizes, *arguments
    )
    return model


def deepctr_model(workload: Workload, sizes: tuple[int, ...]) -> nn.Module:
    """Its NFM and PNN have no batch norm, which is to their advantage here."""
    # Importing the package would ask the web for its latest version.
    utils = types.ModuleType("deepctr_torch.utils")
    vars(utils)["check_version"] = lambda _version: None
    sys.modules[utils.__name__] = utils
    models, inputs = (importlib.import_module(f"deepctr_torch.{name}") for name in ("models", "inputs"))

    columns = [inputs.SparseFeat(f"f{field}", size, workload.k) for field, size in enumerate(sizes)]
    deep: dict[str, object] = {"dnn_hidden_units": workload.hidden, "dnn_dropout": workload.hidden_dropout}
    forms: dict[str, tuple[str, tuple[object, ...], dict[str, object]]] = {
        "lr": ("WDL", (columns, []), {"dnn_hidden_units": ()}),
        "fm": ("DeepFM", (columns, columns), {"dnn_hidden_units": ()}),
        "nfm": ("NFM", (columns, columns), {"bi_dropout": workload.dropout, **deep}),
        "afm": (
            "AFM",
            (columns, columns),
            {"attention_factor": workload.attention_factor, "afm_dropout": workload.dropout},
        ),
        "fnn": ("WDL", ([], columns), {"dnn_use_bn": True, **deep}),
        "pnn": ("PNN", (columns,), deep),
        "deepfm": ("DeepFM", (columns, columns), {"dnn_use_bn": True, **deep}),
    }
    name, parts, options = forms[workload.kind]
    model: nn.Module = getattr(models, name)(*parts, init_std=0.01, **options)
    return model
