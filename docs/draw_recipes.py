"""Redraw the pictures of recipes.md, from that page's own code: python docs/draw_recipes.py"""

import re
from types import SimpleNamespace

import matplotlib.pyplot as plt
import numpy as np
from draw_pictures import DOCS, save

GREY, BLUE, ORANGE = "#b4bcc4", "#0072b2", "#d55e00"


def run_page():
    text, names = (DOCS / "recipes.md").read_text("utf-8"), {}
    exec("\n".join(re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)), names)
    return SimpleNamespace(**names)


def panels(count, height=2.8, **options):
    return plt.subplots(1, count, figsize=(8.5, height), layout="constrained", **options)[1]


def dots(ax, points, color, size=1.5, **options):
    return ax.scatter(*points.T, s=size, c=color, linewidths=0, antialiased=False, **options)


def draw_scan(page):
    def from_above(points):
        x, y, z = points.T
        return np.column_stack([x + 0.35 * y, z + 0.4 * y])

    left, right = panels(2, sharex=True, sharey=True)
    dots(left, from_above(page.scan), "#55626e")
    dots(right, from_above(page.clean[page.is_ground]), GREY)
    for label, color in enumerate([BLUE, ORANGE, "#009e73", "#cc79a7"]):
        dots(right, from_above(page.above[page.objects == label]), color)
    for ax, title in [(left, "the scan"), (right, "ground and objects")]:
        ax.set(title=title, aspect="equal")
        ax.set_axis_off()
    save(left, "recipe-scan")


def draw_comparison(page):
    left, right = panels(2, width_ratios=(1, 1.5))
    colors = plt.get_cmap("Blues", 8)
    shown = dots(left, page.after[:, :2], page.there, 8, cmap=colors, vmin=0, vmax=1.6)
    left.figure.colorbar(shown, label="distance to the old cloud")
    left.set(aspect="equal", xlim=(0, 30), ylim=(0, 30))
    right.hist(page.there, 60, color=BLUE, log=True)
    title = f"Chamfer {page.chamfer:.2f}, Hausdorff {page.hausdorff:.2f}"
    right.set(title=title, xlabel="distance to the old cloud", ylabel="points")
    save(left, "recipe-compare")


def draw_registration(page):
    axes = panels(2, 2.4, sharex=True, sharey=True)
    for ax, cloud, title in zip(axes, (page.source, page.moved), ("before", "after"), strict=True):
        for points, color, label in [(page.target, GREY, "target"), (cloud, ORANGE, "source")]:
            dots(ax, points[abs(points[:, 1] - 15) < 0.5][:, ::2], color, 7, label=label)
        ax.set(title=title, xlabel="x")
    axes[0].set_ylabel("z")
    axes[1].legend(frameon=False, markerscale=2, ncols=2)
    save(axes[0], "recipe-register")


def draw_g_of_r(page):
    ax = panels(1, 2.4)
    ax.axhline(1, color=GREY, linewidth=1)
    ax.plot((page.edges[1:] + page.edges[:-1]) / 2, page.g, color=BLUE)
    ax.set(xlabel="r (Å)", ylabel="g(r)", xlim=(0, 9), ylim=0)
    save(ax, "recipe-g-of-r")


def draw_cross_match(page):
    ax, bins = panels(1, 2.4), np.linspace(0, 2, 41)
    found, chance = (
        pairs.distances[pairs.found] / page.ARCSEC for pairs in (page.matched, page.by_chance)
    )
    ax.hist(found, bins, color=BLUE, label="matched")
    ax.hist(chance, bins, color=ORANGE, label="by chance", histtype="step", linewidth=1.5)
    ax.set(xlabel="separation (arcseconds)", ylabel="sources", xlim=(0, 2))
    ax.legend(frameon=False)
    save(ax, "recipe-cross-match")


def draw_interpolation(page):
    axes = left, right = panels(2, 3, sharex=True, sharey=True)
    scale = {"cmap": plt.get_cmap("RdYlBu_r", 14), "vmin": 4, "vmax": 18}
    dots(left, page.stations[:, ::-1], page.celsius, 16, **scale)
    extent = (-6, 26, 40, 56)
    shown = right.imshow(page.field, origin="lower", extent=extent, interpolation="none", **scale)
    for ax, title in zip(axes, ("stations", "grid"), strict=True):
        ax.set(title=title, xlabel="longitude", aspect=1.5, facecolor="#dde1e5")
    left.set(ylabel="latitude", xlim=extent[:2], ylim=extent[2:])
    right.figure.colorbar(shown, label="°C")
    save(left, "recipe-interpolate")


if __name__ == "__main__":
    plt.switch_backend("agg")
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9})
    page = run_page()
    draw_scan(page)
    draw_comparison(page)
    draw_registration(page)
    draw_g_of_r(page)
    draw_cross_match(page)
    draw_interpolation(page)
