"""Finds "this object, in this corner" with a pretrained vision model.

    pip install torch transformers pillow
    python dinov2.py index flowers.db photos/
    python dinov2.py find flowers.db sunflower.jpg north-east
    python dinov2.py evaluate flowers.db

The model gives a vector for each patch of 14 x 14 pixels. A node's vector is the mean of its
patches, reduced to its principal components and scaled to length 1.
"""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import quipdb
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from tqdm import tqdm
from transformers import AutoModel

MODEL = "facebook/dinov2-small"
FEATURE = quipdb.Feature("dino", dims=32, range=(-1, 1))
CORNERS = {"north-west": "00", "north-east": "01", "south-west": "02", "south-east": "03"}
SUFFIXES = {".jpg", ".jpeg", ".png", ".webp"}
# The statistics of ImageNet, with which the model was trained.
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
BATCH = 16

Floats = NDArray[np.float32]


def pixels(path: Path, side: int) -> Floats:
    """The whole picture, squeezed to a square: a crop would move the quadrants."""
    with Image.open(path) as image:
        square = ImageOps.exif_transpose(image).convert("RGB").resize((side, side), Image.Resampling.BICUBIC)
    return np.asarray((np.asarray(square) / 255 - MEAN) / DEVIATION, np.float32).transpose(2, 0, 1)


def pool(patches: Floats) -> Floats:
    """From `(n, rows, columns, dims)` to `(n, 21, dims)`: level by level, each node NW, NE, SW, SE."""
    level, nodes = [patches], []
    for _ in range(3):
        nodes += [quadrant.mean(axis=(1, 2)) for quadrant in level]
        if len(nodes) < 21:
            level = [
                part for whole in level for half in np.split(whole, 2, 1) for part in np.split(half, 2, 2)
            ]
    return np.stack(nodes, axis=1)


def embed(paths: Sequence[Path], side: int) -> Floats:
    model, grid, pooled = AutoModel.from_pretrained(MODEL).eval(), side // 14, []
    for first in tqdm(range(0, len(paths), BATCH), "describing", disable=len(paths) <= BATCH):
        batch = np.stack([pixels(path, side) for path in paths[first : first + BATCH]])
        with torch.inference_mode():
            tokens = model(pixel_values=torch.from_numpy(batch)).last_hidden_state.numpy()
        # The first token stands for the whole picture, and is no patch.
        pooled.append(pool(tokens[:, 1:].reshape(len(batch), grid, grid, -1)))
    return np.concatenate(pooled)


def reduce(vectors: Floats, centre: Floats, axes: Floats) -> Floats:
    reduced = (vectors - centre) @ axes
    unit: Floats = reduced / np.linalg.norm(reduced, axis=-1, keepdims=True)
    return unit


def reduction_file(database: Path) -> Path:
    return database.with_name(database.name + ".pca.npz")


def index(database: Path, folder: Path, side: int) -> None:
    if database.exists():
        raise SystemExit(f"{database} exists, and its vectors would not fit a new reduction")
    paths = sorted(path.resolve() for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths:
        raise SystemExit(f"there are no pictures under {folder}")
    vectors = embed(paths, side)
    flat = vectors.reshape(-1, vectors.shape[-1])
    centre = flat.mean(axis=0)
    axes = (
        np.linalg.eigh(np.cov(flat, rowvar=False)).eigenvectors[:, ::-1][:, : FEATURE.dims].astype(np.float32)
    )
    with quipdb.open(database, features=["colour", FEATURE]) as db, db.batch():
        np.savez(reduction_file(database), centre=centre, axes=axes, side=side)
        for path, nodes in zip(paths, reduce(vectors, centre, axes), strict=True):
            db.insert(path, path, descriptor={FEATURE.name: nodes})
    print(f"indexed {len(paths)} pictures")


def find(database: Path, picture: Path, corner: str) -> None:
    saved = np.load(reduction_file(database))
    whole = reduce(embed([picture], int(saved["side"])), saved["centre"], saved["axes"])[0, 0]
    with quipdb.open(database, readonly=True) as db:
        for match in db.search(vectors={CORNERS[corner]: whole}, by=FEATURE.name):
            print(f"{match.distance:.4f}  {match.key}")


def precision(keys: Sequence[str], answers: Sequence[quipdb.Matches]) -> float:
    """The share of each picture's 10 nearest others that are in its own folder."""
    hits = []
    for key, matches in zip(keys, answers, strict=True):
        others = [match.key for match in matches if match.key != key][:10]
        hits += [Path(other).parent == Path(key).parent for other in others]
    return float(np.mean(hits))


def evaluate(database: Path) -> None:
    with quipdb.open(database, readonly=True) as db:
        for feature in ["colour", FEATURE.name]:
            keys, stored = db.export_descriptors(feature)
            whole = precision(keys, list(db.search_many(keys=keys, by=feature, k=11)))
            queries = zip(itertools.cycle(CORNERS.values()), stored[:, 0])
            answers = [db.search(vectors={node: root}, by=feature, k=11) for node, root in queries]
            print(f"{feature:8} precision at 10: whole {whole:.3f}, corner {precision(keys, answers):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands = parser.add_subparsers(required=True)
    indexing = commands.add_parser("index", help="describe a folder's pictures into a new database")
    finding = commands.add_parser("find", help="list the pictures that show this object in that corner")
    evaluating = commands.add_parser("evaluate", help="precision at 10, with each folder as a class")
    for command, run in [(indexing, index), (finding, find), (evaluating, evaluate)]:
        command.add_argument("database", type=Path)
        command.set_defaults(run=run)
    indexing.add_argument("folder", type=Path)
    indexing.add_argument("--side", type=int, default=224, choices=range(56, 449, 56), help="in pixels")
    finding.add_argument("picture", type=Path)
    finding.add_argument("corner", choices=CORNERS)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)


if __name__ == "__main__":
    main()
