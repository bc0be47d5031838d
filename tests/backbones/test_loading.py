"""Checkpoints as training scripts write them."""

import argparse
import json
import logging
import os
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch
import torchvision
from safetensors.torch import save_file

from task2vec.backbones import count_macs, load_backbone, save_backbone
from task2vec.errors import Task2VecError
from tests.factories import random_network

IMAGES = torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


class AttributeDict(dict):
    """What Lightning keeps hyper-parameters in."""


class Settings:
    constructed = 0

    def __init__(self):
        Settings.constructed += 1

    def __reduce__(self):
        return Settings, ()


@pytest.fixture(scope="module")
def network():
    return random_network("test_resnet", num_classes=7)


@pytest.fixture(scope="module")
def other():
    return random_network("test_resnet", seed=1).state_dict()


@pytest.fixture
def load(tmp_path):
    def load(content, **options):
        torch.save(content, tmp_path / "model.pt")
        return load_backbone(tmp_path / "model.pt", **options)

    return load


def prefixed(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


def without(state, *starts):
    return {name: tensor for name, tensor in state.items() if not name.startswith(starts)}


@torch.no_grad()
def assert_same_features(backbone, network, images=IMAGES, tolerance=1e-6):
    expected = network.forward_head(network.forward_features(images), pre_logits=True)
    assert expected.shape[1] == backbone.width
    torch.testing.assert_close(backbone.module(images), expected, atol=tolerance, rtol=tolerance)


FORMS = {
    "bare": lambda s, _: s,
    "state_dict": lambda s, _: {"state_dict": s, "epoch": 3},
    "model": lambda s, _: {"model": s, "optimizer": {"state": {0: {"m": torch.ones(3)}}}},
    "any key": lambda s, _: {"net_weights": s},
    "tuple": lambda s, _: (s, 0.93),
    "data parallel": lambda s, _: prefixed("module.", s),
    "compiled": lambda s, _: {"model": prefixed("module._orig_mod.", s)},
    "compiled blocks": lambda s, _: {k.replace("r1.", "r1._orig_mod."): v for k, v in s.items()},
    "own head": lambda s, _: prefixed("backbone.", without(s, "fc")) | {"head.w": torch.ones(2)},
    "no head": lambda s, _: without(s, "fc"),
    "deep head": lambda s, _: without(s, "fc") | {"fc.1.weight": torch.ones(4, 96)},
    "NaN in the head": lambda s, _: s | {"fc.bias": torch.full((7,), torch.nan)},
    "no counters": lambda s, _: {k: v for k, v in s.items() if "num_batches" not in k},
    "double": lambda s, _: {k: v.double() for k, v in s.items()},
    "parameters": lambda s, _: {k: torch.nn.Parameter(v, False) for k, v in s.items()},
    "lightning": lambda s, _: {
        "state_dict": prefixed("model.", s) | {"loss.weight": torch.ones(7)},
        "hyper_parameters": AttributeDict(lr=0.1, data=Path("/data"), loss=torch.nn.MSELoss()),
        "callbacks": {"ModelCheckpoint": {"best_model_score": torch.tensor(0.5)}},
    },
    "extras": lambda s, _: {
        "model": s,
        "args": argparse.Namespace(out=Path("runs"), model="resnet50", device=torch.device("cpu")),
        "best": np.float64(0.9),
        "history": defaultdict(list, loss=[np.float32(1), np.arange(3)]),
        "random": np.random.RandomState(0).get_state(),
        "classes": {"a", "b"},
    },
    "two copies": lambda s, _: {"model": s, "best": {k: v.clone() for k, v in s.items()}},
    "ema": lambda s, other: {"state_dict": other, "state_dict_ema": prefixed("module.", s)},
    "ema prefix": lambda s, other: prefixed("model.", other) | prefixed("model_ema.", s),
    "ema of both": lambda s, o: {"ema": prefixed("online_model.", o) | prefixed("ema_model.", s)},
    "partial ema": lambda s, other: {"model": s, "ema": without(other, "bn1.running")},
    "lightning ema": lambda s, other: {"current_model_state": other, "state_dict": s},
    "moco": lambda s, other: prefixed("encoder_k.", other) | prefixed("encoder_q.", s),
}


@pytest.mark.parametrize("arch", [None, "test_resnet"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_backbone(load, network, other, form, arch):
    backbone = load(FORMS[form](network.state_dict(), other), arch=arch)
    assert_same_features(backbone, network)
    assert backbone.arch == "test_resnet"
    assert backbone.weights_hash == backbone.with_module(backbone.module).weights_hash


def test_the_hash_ignores_wrapping_but_not_one_weight(load, network, tmp_path):
    state = network.state_dict()
    save_file(without(state, "fc"), tmp_path / "misnamed.bin")
    torch.save(
        {"args": argparse.Namespace(), "model": state},
        tmp_path / "old.pth",
        _use_new_zipfile_serialization=False,
    )
    hashes = {load_backbone(tmp_path / name).weights_hash for name in ("misnamed.bin", "old.pth")}
    assert hashes == {load(prefixed("module.", state)).weights_hash}
    nudged = state | {"bn1.running_var": state["bn1.running_var"] + 1e-6}
    assert load(nudged).weights_hash not in hashes


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_loads_as_fp32(load, network, dtype):
    backbone = load({name: tensor.to(dtype) for name, tensor in network.state_dict().items()})
    assert_same_features(backbone, network, tolerance=0.05)


def test_ema_weights_are_announced(load, network, other, caplog):
    with caplog.at_level(logging.INFO, "task2vec"):
        load({"model": other, "model_ema": network.state_dict()})
    assert "(EMA) weights under 'model_ema'" in caplog.text


@pytest.mark.parametrize("arch", ["resnet18", "resnet34", "resnet50"])
def test_torchvision_resnets_need_no_arch(load, arch, caplog):
    resnet = torchvision.models.get_model(arch).eval().half().float()
    backbone = load({name: tensor.half() for name, tensor in resnet.state_dict().items()})
    resnet.fc = torch.nn.Identity()
    assert (backbone.arch, caplog.text) == (arch, "")
    with torch.no_grad():
        torch.testing.assert_close(backbone.module(IMAGES), resnet(IMAGES))


def test_a_resnet_cut_into_a_sequential(load, network):
    layers = ["conv1", "bn1", "act1", "maxpool", "layer1", "layer2", "layer3", "layer4"]
    resnet = random_network("resnet18")
    trunk = torch.nn.Sequential(*(getattr(resnet, name) for name in layers))
    assert_same_features(load(prefixed("features.", trunk.state_dict())), resnet)


@pytest.mark.parametrize("arch", ["efficientnet_b0", "mobilenetv3_small_100"])
def test_a_usual_architecture_is_taken_and_its_twin_is_named(load, caplog, arch):
    assert load(random_network(arch).state_dict(), image_size=32).arch == arch
    assert f"If it is tf_{arch}" in caplog.text


def test_an_optimisers_file_is_called_one(load):
    weight = torch.nn.Parameter(torch.ones(2))
    optimiser = torch.optim.Adam([weight])
    weight.sum().backward()
    optimiser.step()
    with pytest.raises(Task2VecError, match="is an optimiser's state"):
        load(optimiser.state_dict())


def test_other_twins_need_the_user_or_the_file_to_choose(load, tmp_path):
    twin = random_network("tf_mobilenetv3_small_075")
    state = twin.state_dict()
    with pytest.raises(Task2VecError, match="mobilenetv3_small_075, tf_mobilenetv3_small_075"):
        load(state)
    name = "tf_mobilenetv3_small_075"
    assert_same_features(load(state, arch=name, image_size=32), twin)
    assert load(state, default_arch=name, image_size=32).arch == name
    assert load({"state_dict": state, "hyper_parameters": {"model_name": name}}).arch == name
    (tmp_path / "config.json").write_text(json.dumps({"architecture": name}))
    assert load(state, image_size=32).arch == name


def test_timms_training_script_gives_the_preprocessing(load, network):
    args = argparse.Namespace(model="test_resnet", img_size=48, mean=[0.1], std=None, crop_pct=None)
    content = {"arch": "test_resnet", "args": args, "state_dict": network.state_dict()}
    stated, overridden = (load(content, **o).preprocessing for o in ({}, {"mean": [0, 0.5, 1]}))
    assert (stated.view.size, stated.mean) == (48, (0.1,) * 3)
    assert stated.std == network.pretrained_cfg["std"]
    assert overridden.mean == (0, 0.5, 1)


def test_one_unusable_setting_is_dropped_and_the_others_kept(load, network, caplog):
    args = argparse.Namespace(model="test_resnet", mean=[0.1], interpolation="random")
    stated = load({"arch": "test_resnet", "args": args, "state_dict": network.state_dict()})
    assert stated.preprocessing.mean == (0.1,) * 3
    assert stated.preprocessing.view.interpolation == network.pretrained_cfg["interpolation"]
    assert "ignored its interpolation, 'random'" in caplog.text


def test_a_folder_that_timm_saved(tmp_path):
    network = random_network("test_resnet", act_layer="gelu")
    save_file(network.state_dict(), tmp_path / "model.safetensors")
    config = {"architecture": "test_resnet", "pretrained_cfg": {"input_size": [3, 40, 40]}}
    config["model_args"] = {"act_layer": "gelu", "checkpoint_path": "ignored"}
    (tmp_path / "config.json").write_text(json.dumps(config))
    save_backbone(load_backbone(str(tmp_path)), tmp_path / "saved.safetensors")
    (tmp_path / "config.json").unlink()
    backbone = load_backbone(tmp_path / "saved.safetensors")
    assert backbone.preprocessing.view.size == 40
    assert_same_features(backbone, network)


@pytest.mark.parametrize("pooling", ["token", "avg"])
def test_a_transformer_tuned_at_another_size(load, pooling):
    vit = random_network("vit_tiny_patch16_224", img_size=32, global_pool=pooling)
    backbone = load(vit.state_dict())
    assert (backbone.arch, backbone.preprocessing.view.size) == ("vit_tiny_patch16_224", 32)
    assert_same_features(backbone, vit)


def test_a_transformers_new_size_survives_saving(load, tmp_path):
    state = random_network("test_vit").state_dict()
    small = load(state, image_size=32, std=[0.3])
    assert small.weights_hash == load(state).weights_hash
    save_backbone(small, tmp_path / "saved.safetensors")
    again = load_backbone(tmp_path / "saved.safetensors")
    assert again.preprocessing == small.preprocessing
    assert_same_features(again, small.module)


@pytest.mark.parametrize("arch", ["resnetblur18", "swin_tiny_patch4_window7_224", "coat_lite_tiny"])
def test_computed_buffers_and_tied_weights_are_right(load, arch, tmp_path):
    network = random_network(arch)
    save_backbone(load(network.state_dict(), arch=arch), tmp_path / "saved.safetensors")
    images = torch.randn(1, 3, 224, 224)
    assert_same_features(load_backbone(tmp_path / "saved.safetensors"), network, images)


def test_loading_leaves_the_seed_and_the_file_alone(load, network, tmp_path):
    before = torch.get_rng_state()
    backbone = load(network.state_dict())
    (tmp_path / "model.pt").write_bytes(b"")
    assert torch.equal(torch.get_rng_state(), before)
    assert_same_features(backbone, network)


@pytest.mark.parametrize("arch", [None, "test_resnet"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s, _: without(s, "layer2.0.conv1"), "lacks layer2.0.conv1.weight"),
        (lambda s, _: without(s, "bn1.running_var"), "lacks bn1.running_var"),
        (lambda s, _: without(s, "layer4"), "lacks layer4"),
        (lambda s, _: s | {"bn1.bias": torch.ones(1)}, "another shape for bn1.bias"),
        (lambda s, _: s | {"layer1.9.conv1.weight": torch.ones(1)}, "no place in it for layer1.9"),
        (lambda s, _: s | {"bn1.bias": s["bn1.bias"] / 0}, "NaN or infinite weights in bn1.bias"),
        (lambda s, other: {"teacher": s, "student": other}, "under 'student', 'teacher'"),
        (lambda s, _: {"epoch": 3}, "holds no state dict"),
    ],
)
def test_no_partly_random_or_guessed_network(load, network, other, change, message, arch):
    with pytest.raises(Task2VecError, match=message):
        load(change(network.state_dict(), other), arch=arch)


def test_a_deeper_network_does_not_pass_for_a_shallower(load):
    with pytest.raises(Task2VecError, match=r"does not fit resnet18.*layer1\.2\.conv1"):
        load(random_network("resnet34").half().state_dict(), arch="resnet18")


def test_two_architectures_in_a_file_need_arch(load, network):
    content = {"teacher": random_network("test_vit").state_dict(), "student": network.state_dict()}
    with pytest.raises(Task2VecError, match="several networks"):
        load(content)
    assert_same_features(load(content, arch="test_resnet"), network)


def test_no_code_of_a_file_is_run(load, network, tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    content = {"model": network.state_dict(), "settings": Settings()}
    load(content)
    assert Settings.constructed == 1
    with pytest.raises(Task2VecError, match=r"would run \w+.mkdir"):
        load(content | {"extra": MakesAFolder()})
    assert not (tmp_path / "made").exists()
    with pytest.raises(Task2VecError, match="whole pickled model"):
        load(network)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "damaged"),
        (b"<html>Sign in</html>", "damaged"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"\xff\0\0\0\0\0\0\0{", "damaged"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "model.pth").write_bytes(content)
    with pytest.raises(Task2VecError, match=f"model.pth.*{message}"):
        load_backbone(tmp_path / "model.pth")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"arch": "resnet_18"}, "Did you mean 'resnet18'"),
        ({"arch": "hf-hub:timm/resnet18"}, "Unknown architecture"),
        ({"image_size": 0}, "out of range"),
        ({"mean": [123.7, 116.3, 103.5]}, "from 0 to 1"),
        ({"std": [0]}, "above 0"),
        ({"std": [0.5, 0.5]}, "one number or three"),
    ],
)
def test_bad_options_are_refused(load, network, options, message):
    with pytest.raises(Task2VecError, match=message):
        load(network.state_dict(), **options)


def test_a_newer_backbone_file_is_refused_by_name(network, tmp_path):
    save_file(network.state_dict(), tmp_path / "b", {"task2vec.backbone": '{"format": 7}'})
    with pytest.raises(Task2VecError, match="backbone format 7"):
        load_backbone(tmp_path / "b")


def test_macs_include_attention(load):
    vit = load(random_network("test_vit", img_size=32).state_dict())
    width, tokens, hidden = 64, 5, vit.module.blocks[0].mlp.fc1.out_features
    block = tokens * (4 * width**2 + 2 * width * hidden) + 2 * tokens**2 * width
    assert count_macs(vit) == 4 * 3 * 16**2 * width + len(vit.module.blocks) * block


def test_a_training_runs_folder_means_its_one_backbone(load, network, tmp_path):
    save_backbone(load(network.state_dict()), tmp_path / "backbone-0.safetensors")
    assert_same_features(load_backbone(str(tmp_path)), network)
    (tmp_path / "backbone-1.safetensors").touch()
    with pytest.raises(Task2VecError, match="several backbones"):
        load_backbone(tmp_path)


def test_a_familys_converter_cannot_fill_a_gap_with_blank_weights(load, network, monkeypatch):
    def fill_gaps(state, module):
        return module.state_dict() | state

    monkeypatch.setattr("timm.models.resnet.checkpoint_filter_fn", fill_gaps, raising=False)
    with pytest.raises(Task2VecError, match=r"lacks bn1\.bias"):
        load(without(network.state_dict(), "bn1.bias"), arch="test_resnet")
