"""Models for the torch preset. Each function returns a model and its example inputs. The weights are random."""

from typing import Any

import torch


def resnet() -> tuple[Any, Any]:
    """ResNet-50 on one image."""
    import torchvision

    return torchvision.models.resnet50(), torch.randn(1, 3, 224, 224)


def bert() -> tuple[Any, Any]:
    """BERT-base in BF16, on 128 tokens."""
    import transformers

    config = transformers.BertConfig()
    model = transformers.BertModel(config).to(torch.bfloat16)
    return model, {"input_ids": torch.randint(config.vocab_size, (1, 128))}
