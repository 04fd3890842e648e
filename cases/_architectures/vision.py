"""Tiny image models of timm and torchvision, with random weights."""

from __future__ import annotations

from typing import Any

import timm
import torch
from torchvision import models, ops
from torchvision.models import detection

import harness

SIDE = 32


def _images(side: int = SIDE) -> tuple[Any, Any]:
    return torch.randn(2, 3, side, side), torch.randn(3, 3, side, side)


def _alive(model: Any, images: Any) -> Any:
    """Fresh weights leave whole branches at zero, and fresh statistics let the signal die out on the way."""
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
    for weight in model.parameters():
        weight.data += torch.randn_like(weight) * 0.05
    with torch.no_grad():
        model.train()(torch.cat([images, *_images(images.shape[-1]), *_images(images.shape[-1])]))
    return model


def _classifier(model: Any) -> tuple[Any, ...]:
    images = _images()
    return (_alive(model, images[0]), *images)


def _of_timm(name: str, **options: Any) -> tuple[Any, ...]:
    return _classifier(timm.create_model(name, num_classes=10, **options))


@harness.case()
def vit() -> tuple[Any, ...]:
    return _of_timm("vit_tiny_patch16_224", img_size=SIDE, embed_dim=24, depth=2)


@harness.case()
def swin() -> tuple[Any, ...]:
    sizes = {"embed_dim": 8, "depths": (2, 2), "num_heads": (2, 4), "window_size": 4}
    return _of_timm("swin_tiny_patch4_window7_224", img_size=SIDE, **sizes)


@harness.case()
def convnext() -> tuple[Any, ...]:
    return _of_timm("convnext_atto", depths=(1, 1, 1, 1), dims=(8, 8, 16, 16))


@harness.case()
def efficientnet() -> tuple[Any, ...]:
    return _of_timm("test_efficientnet")


@harness.case()
def resnet() -> tuple[Any, ...]:
    return _of_timm("test_resnet")


def _backbone(channels: int) -> Any:
    layers = [ops.Conv2dNormActivation(before, after, stride=2) for before, after in ((3, 8), (8, channels))]
    backbone = _alive(torch.nn.Sequential(*layers), _images()[0])
    backbone.out_channels = channels
    return backbone


def deeplab() -> tuple[Any, ...]:
    backbone = models._utils.IntermediateLayerGetter(_backbone(8), {"1": "out"})
    head = torch.nn.Sequential(models.segmentation.deeplabv3.ASPP(8, (2, 4), 8), torch.nn.Conv2d(8, 5, 1))
    return _alive(models.segmentation.DeepLabV3(backbone, head), _images()[0]), _images()[0], torch.randn(3, 3, 40, 24)


def _detecting(model: Any) -> tuple[Any, ...]:
    for weight in model.parameters():
        weight.data += torch.randn_like(weight) * 0.02
    return model, ([torch.rand(3, SIDE, SIDE)],), ([torch.rand(3, SIDE, SIDE)],)


def _anchors() -> Any:
    return detection.anchor_utils.AnchorGenerator(((8, 16),), ((1.0,),))


@harness.case(bounds={"images_0": (0, 1)})
def faster_rcnn() -> tuple[Any, ...]:
    model = detection.FasterRCNN(
        _backbone(8),
        min_size=SIDE,
        max_size=SIDE,
        rpn_anchor_generator=_anchors(),
        rpn_post_nms_top_n_test=10,
        box_roi_pool=ops.MultiScaleRoIAlign(["0"], 2, 2),
        box_head=detection.faster_rcnn.TwoMLPHead(32, 16),
        box_predictor=detection.faster_rcnn.FastRCNNPredictor(16, 3),
    )
    return _detecting(model)


@harness.case(bounds={"images_0": (0, 1)})
def retinanet() -> tuple[Any, ...]:
    options = {"min_size": SIDE, "max_size": SIDE, "score_thresh": 0.0, "detections_per_img": 10}
    model = detection.RetinaNet(_backbone(8), 3, anchor_generator=_anchors(), **options)
    for weight in model.head.classification_head.parameters():  # or all scores are within rounding of each other
        weight.data += torch.randn_like(weight) * 0.15
    return _detecting(model)
