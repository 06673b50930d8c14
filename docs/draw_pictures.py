"""Redraw the pictures of how-it-works.md and the README's search: python docs/draw_pictures.py"""

import csv
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from PIL import Image

from nearwood import KDTree, plot

DOCS = Path(__file__).parent
IMAGES = DOCS / "images"
EXAMPLES = DOCS.parent / "examples"


def read(name):
    return np.loadtxt(EXAMPLES / f"{name}.csv", delimiter=",", skiprows=1)


def side_by_side(width=10.0, height=4.0):
    return plt.subplots(1, 2, figsize=(width, height), layout="compressed")[1]


def save(ax, name, dpi=90):
    path = IMAGES / f"{name}.png"
    ax.figure.savefig(path, dpi=dpi, bbox_inches="tight")
    plt.close(ax.figure)
    with Image.open(path) as picture:  # a palette makes the file a third of the size
        small = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
    small.save(path, optimize=True)


def clusters(count, rng):
    centres, spreads = rng.random((7, 2)) * (1.6, 1), rng.uniform(0.05, 0.16, (7, 1))
    cluster = rng.integers(7, size=count)
    return centres[cluster] + rng.normal(size=(count, 2)) * spreads[cluster]


def draw_worked_example():
    tree = KDTree(read("six"), split="cycle")
    left, right = side_by_side(9, 3.8)
    plot.partition(tree, ax=left)
    plot.diagram(tree, ax=right).set_title("", loc="left")
    save(left, "six-points")
    left, right = side_by_side(11, 3.8)
    plot.search(tree, (8.5, 1), ax=left).get_legend().remove()
    plot.search(tree, (2, 4.5), ax=right)
    save(left, "six-searches")
    plot.animate(tree, (2, 4.5)).save(IMAGES / "six-search.gif", writer="pillow", dpi=72)


def draw_thirty():
    save(plot.search(KDTree(read("thirty"), split="cycle"), (20, 25), 3), "thirty-search")


def draw_large_trees():
    points = clusters(10_000, np.random.default_rng(3))
    left, right = side_by_side(11, 4)
    plot.partition(KDTree(points, split="cycle"), levels=8, ax=left)
    plot.partition(KDTree(points), ax=right)
    save(left, "split-rules")


def draw_penguins():
    with (EXAMPLES / "penguins.csv").open(newline="") as file:
        birds = [row for row in csv.DictReader(file) if row["bill_length_mm"] not in ("", "NA")]
    bills = [(float(row["bill_length_mm"]), float(row["bill_depth_mm"])) for row in birds]
    tree = KDTree(bills, [row["species"] for row in birds])
    ax = plot.decision_regions(tree, 7, ax=plt.subplots(figsize=(9, 3.6), layout="compressed")[1])
    ax.set(xlabel="bill length (mm)", ylabel="bill depth (mm)")
    save(ax, "penguins")


def draw_cover():
    points = np.random.default_rng(5).random((220, 2)) * (2, 1)
    ax = plt.subplots(figsize=(9.5, 4.4), layout="compressed")[1]
    plot.search(KDTree(points, split="cycle"), (1.17, 0.52), 7, zoom=False, labels=False, ax=ax)
    ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
    save(ax, "search", dpi=130)


if __name__ == "__main__":
    plt.switch_backend("agg")
    IMAGES.mkdir(exist_ok=True)
    draw_worked_example()
    draw_thirty()
    draw_large_trees()
    draw_penguins()
    draw_cover()
