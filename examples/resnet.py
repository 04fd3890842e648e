"""harness check examples/resnet.py --torch 1.13,latest --runtime ort --with timm"""

import timm
import torch


def resnet18():
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    return model, torch.randn(2, 3, 224, 224), torch.randn(3, 3, 224, 224)
