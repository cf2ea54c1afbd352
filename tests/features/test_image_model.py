import os

import numpy as np
import pytest
import torch
from PIL import ExifTags, Image

from kgalign.errors import InputError
from kgalign.features import image_model


@pytest.fixture(autouse=True)
def own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    Image.new("RGB", (4, 4), "red").save(folder / "http%3A%2F%2Fx%2FSt.Ives.PNG")
    Image.new("RGB", (9, 5), "blue").save(folder / "007.bmp")
    return folder


@pytest.fixture
def embed(monkeypatch):
    """Embeds a picture as its 2 x 2 thumbnail, and counts the pictures that it is given."""

    def thumbnail(picture):
        run.count += 1
        return torch.tensor(np.float32(picture.resize((2, 2), Image.Resampling.BOX)))

    def run(folder, model=None):
        return image_model.embed_folder(folder, model)

    run.count = 0
    monkeypatch.setattr(image_model, "_load_model", lambda name: (torch.nn.Flatten(), thumbnail))
    return run


def test_files_name_their_entities(embed, folder, capsys):
    (folder / "notes.txt").touch()
    vectors = embed(folder)
    colours = {name: vector[:3].tolist() for name, vector in vectors.items()}
    assert colours == {"http://x/St.Ives": [255, 0, 0], "007": [0, 0, 255]}
    assert "notes.txt" in capsys.readouterr().err


def test_only_new_pictures_and_other_models_are_embedded_again(embed, folder, tmp_path):
    first = embed(folder)
    np.testing.assert_equal(embed(folder), first)
    assert embed.count == 2
    Image.new("RGB", (9, 5), "lime").save(folder / "007.bmp")
    assert embed(folder)["007"][:3].tolist() == [0, 255, 0]
    assert embed.count == 3
    embed(folder, "another")
    assert embed.count == 5
    for file in (tmp_path / "kgalign/pictures").iterdir():
        file.write_bytes(file.read_bytes()[:-9])
    assert len(embed(folder)) == 2
    assert embed.count == 7


def test_pictures_are_read_as_a_viewer_shows_them(embed, folder):
    upright = Image.fromarray(np.uint8([[0, 60], [120, 255]]))
    upright.save(folder / "upright.png")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 3
    upright.rotate(180).save(folder / "turned.png", exif=exif)
    Image.fromarray(np.uint16(upright) * 257).save(folder / "deep.png")
    Image.fromarray(np.uint8([[[0, 255], [60, 255]], [[120, 255], [0, 0]]])).save(
        folder / "cut.png"
    )
    vectors = embed(folder)
    for name in ("turned", "deep", "cut"):
        np.testing.assert_array_equal(vectors[name], vectors["upright"])


def test_bad_folders_are_named(embed, folder, tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        embed(tmp_path / "absent")
    with pytest.raises(InputError, match="no pictures"):
        embed(tmp_path)
    (folder / "broken.jpg").write_bytes(b"<html>")
    with pytest.raises(InputError, match=r"broken\.jpg: cannot be read"):
        embed(folder)
    (folder / "007.png").touch()
    with pytest.raises(InputError, match=r"007\.bmp is a picture of the same entity"):
        embed(folder)


def test_a_timm_model_on_disk_embeds_as_timm_does(folder, tmp_path):
    timm = pytest.importorskip("timm")
    network = timm.create_model("test_resnet", pretrained=False).eval()
    timm.models._hub.save_for_hf(network, tmp_path / "model", safe_serialization=True)
    name = f"local-dir:{os.fspath(tmp_path / 'model')}"
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    features = network.forward_features(transform(Image.open(folder / "007.bmp"))[None])
    expected = network.forward_head(features, pre_logits=True)[0].detach()
    found = image_model.embed_folder(folder, name)["007"]
    np.testing.assert_allclose(found, expected, atol=1e-5)
    with pytest.raises(InputError, match="cannot be loaded"):
        image_model.embed_folder(folder, "no_such_network")
