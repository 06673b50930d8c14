"""What the pictures hold, read back from Matplotlib's artists."""

import functools
import itertools
import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import oracle
import pandas as pd
import pytest
from matplotlib.text import Text
from PIL import Image

from nearwood import KDTree, Minkowski, Monotone, plot

pytestmark = pytest.mark.filterwarnings("error")

SIX = [(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)]
SPLITS = ["midpoint", "cycle", "variance"]


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.fixture
def six():
    return KDTree(SIX, list("abacbc"), split="cycle")


def taxi(a, b):
    return abs(a[0] - b[0]) + 2 * abs(a[1] - b[1])


def part(ax, name):
    (artist,) = [child for child in ax.get_children() if child.get_gid() == name]
    return artist


def dots(ax, name):
    return sorted(map(tuple, part(ax, name).get_offsets().tolist()))


def cells(ax, name):
    corners = [path.vertices[:4] for path in part(ax, name).get_paths()]
    return np.array([(each.min(axis=0), each.max(axis=0)) for each in corners]).reshape(-1, 2, 2)


def title(ax):
    return ax.get_title("left")


def test_partition_of_the_worked_example(six):
    ax = plot.partition(six)
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    cuts = part(ax, "cuts")
    assert [line.tolist() for line in cuts.get_segments()] == [
        [[7, bottom], [7, top]],
        [[left, 4], [7, 4]],
        [[7, 6], [right, 6]],
    ]
    first, second, third = cuts.get_linewidths()
    assert first > second == third
    assert dots(ax, "points") == sorted(SIX)
    assert {"#0 a (2, 3)", "#5 c (7, 2)"} < {text.get_text() for text in ax.texts}
    points = part(ax, "points")
    color = dict(
        zip(map(tuple, points.get_offsets().tolist()), points.get_fc().tolist(), strict=True)
    )
    assert color[2, 3] == color[9, 6] != color[5, 4]


def test_partition_owns_up_to_what_it_leaves_out(six, rng):
    ax = plot.partition(six, levels=1)
    assert len(part(ax, "cuts").get_segments()) == 1
    assert "top 1 of 3 levels" in title(ax)
    ax = plot.partition(KDTree(rng.random((200_000, 2)), split="cycle"))
    assert len(part(ax, "cuts").get_segments()) == 511
    assert len(dots(ax, "points")) == 20_000
    assert "a sample of 20,000 points; top 9 of 18 levels" in title(ax)


def test_diagram_of_the_worked_example(six):
    boxes = sorted((*text.get_position(), text.get_text()) for text in plot.diagram(six).texts)
    assert [(-level, words) for _, level, words in boxes] == [
        (2, "a\n(2, 3)"),
        (1, "b\n(5, 4)\naxis 1 (y)"),
        (2, "c\n(4, 7)"),
        (0, "c\n(7, 2)\naxis 0 (x)"),
        (2, "b\n(8, 1)"),
        (1, "a\n(9, 6)\naxis 1 (y)"),
    ]


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(("count", "shown"), [(31, None), (10_000, 15)])
def test_diagram_boxes_differ_and_do_not_overlap(split, count, shown, rng):
    tree = KDTree(5e6 + rng.random((count, 2)), split=split)
    ax = plot.diagram(tree)
    ax.figure.canvas.draw()
    assert len(ax.texts) == (shown or len(list(tree.nodes())))
    assert not any("e+06" in text.get_text() for text in ax.texts)
    boxes = [text.get_bbox_patch().get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_search_of_the_worked_example(six):
    ax = plot.search(six, (2, 4))
    assert dots(ax, "nearest") == [(2, 3)]
    assert dots(ax, "measured") == [(4, 7), (5, 4), (7, 2)]
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    assert cells(ax, "pruned").tolist() == [[[7, bottom], [right, top]]]
    assert cells(ax, "visited").tolist() == [[[left, 4], [7, top]], [[left, bottom], [7, 4]]]
    radii = [np.hypot(*(line.get_xydata() - (2, 4)).T).mean() for line in ax.lines]
    assert sorted(radii) == pytest.approx([1, 3, 13**0.5])


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize(("count", "dimensions"), [(90, 1), (90, 2), (300, 4), (10_000, 2)])
def test_visited_and_pruned_cells_tile_the_window(split, count, dimensions, rng):
    tree = KDTree(rng.random((count, dimensions)), split=split, leaf_size=2)
    x = np.full(dimensions, 0.4)
    ax = plot.search(tree, x, 3)
    visited, pruned = cells(ax, "visited"), cells(ax, "pruned")
    area = np.diff(np.concatenate([visited, pruned]), axis=1).prod(axis=2).sum()
    assert area == pytest.approx(np.ptp(ax.get_xlim()) * np.ptp(ax.get_ylim()))
    closest = np.clip(0.4, pruned[:, 0], pruned[:, 1])[:, :dimensions]
    assert np.linalg.norm(closest - 0.4, axis=1).min() > tree.query(x, 3).distances[-1]
    assert ("slice" in title(ax)) == (dimensions > 2)


@pytest.mark.parametrize("metric", ["manhattan", "chebyshev", Minkowski(3), Monotone(taxi)])
def test_the_circle_has_the_shape_of_the_metric(metric):
    tree, x = KDTree(SIX, metric=metric, split="cycle"), np.array([5.5, 5])
    outline = part(plot.search(tree, x, 2), "bound").get_xydata()
    distances = [tree.metric(x, place) for place in outline]
    np.testing.assert_allclose(distances, tree.query(x, 2).distances[-1])


def test_a_bare_function_is_asked_about_stored_points_only():
    table = {point: number for number, point in enumerate(SIX)}
    ax = plot.search(KDTree(SIX, metric=lambda a, b: table[tuple(b)], split="cycle"), (8, 1))
    assert dots(ax, "nearest") == [(2, 3)]
    assert not len(cells(ax, "pruned"))


def test_search_closes_in_on_a_large_tree(rng):
    tree = KDTree(rng.random((10_000, 2)), split="cycle")
    assert np.ptp(plot.search(tree, (0.5, 0.5), 5).get_xlim()) < 0.2
    assert np.ptp(plot.search(tree, (0.5, 0.5), 5, zoom=False).get_xlim()) > 1


def labelled(ax):
    """The index in each label, and the place that the label points to."""
    return {int(text.get_text().split()[0][1:]): tuple(text.xy) for text in ax.texts}


@pytest.mark.parametrize("split", ["midpoint", "cycle"])
@pytest.mark.parametrize(("count", "k"), [(30, 1), (30, 3), (300, 1), (300, 3)])
def test_each_measured_point_has_a_label_that_can_be_read(split, count, k, rng):
    points = rng.random((count, 2))
    tree = KDTree(points, split=split)
    ax = plot.search(tree, (0.4, 0.6), k)
    ax.figure.canvas.draw()
    measured = {step.index for step in tree.explain((0.4, 0.6), k).steps} - {None}
    assert labelled(ax) == {index: tuple(points[index]) for index in measured}
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert len(part(ax, "leaders").get_segments()) == len(measured)


@pytest.mark.parametrize("draw", [plot.partition, functools.partial(plot.search, x=(0.4, 0.6))])
def test_all_points_or_none_can_be_labelled(draw, six, rng):
    assert len(draw(six).texts) == 6
    assert not draw(six, labels=False).texts
    assert set(labelled(draw(KDTree(rng.random((300, 2))), labels=True))) == set(range(300))


def test_the_title_says_which_labels_are_missing(rng):
    tree = KDTree(rng.random((600, 2)))
    assert "only 500 of 600 labels" in title(plot.partition(tree, labels=True))
    tree = KDTree(rng.random((5000, 2)), split="cycle")
    ax = plot.search(tree, (0.1, 0.1))
    hidden = sum(step.kind == "measure" for step in tree.explain((0.1, 0.1)).steps) - len(ax.texts)
    assert f"{hidden} of the measured points out of view" in title(ax)


def test_labels_follow_a_change_of_view(six):
    ax = plot.partition(six)
    ax.figure.canvas.draw()
    ax.set(xlim=(0, 5.01), ylim=(0, 5))
    ax.figure.canvas.draw()
    assert len(part(ax, "leaders").get_segments()) == 2
    (at_edge,) = [text for text in ax.texts if tuple(text.xy) == (5, 4)]
    assert at_edge.get_window_extent().x1 <= ax.bbox.x1


def test_labels_that_would_crowd_the_picture_give_way_to_a_legend(rng):
    ax = plot.partition(KDTree(rng.random((30, 3)), ["oak", "ash"] * 15))
    assert {text.get_text() for text in ax.texts} == {f"#{index}" for index in range(30)}
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["ash", "oak"]


def test_points_that_coincide_share_a_label():
    (text,) = plot.partition(KDTree([(1, 2)] * 5)).texts
    assert text.get_text() == "#0, #1, #2 and 2 more (1, 2)"


@pytest.mark.parametrize(
    "draw", [plot.partition, plot.diagram, functools.partial(plot.search, x=(1, 1))]
)
def test_a_tree_of_one_leaf_points_to_the_textbook_tree(draw, six):
    assert 'split="cycle"' in title(draw(KDTree(SIX)))
    assert "split=" not in title(draw(six))


def test_animation_saves_a_frame_for_each_step(six, tmp_path):
    ax = plt.subplots()[1]
    plot.animate(six, (2, 4), ax=ax).save(tmp_path / "search.gif", writer="pillow", dpi=40)
    with Image.open(tmp_path / "search.gif") as film:
        assert film.n_frames == len(six.explain((2, 4)).steps) + 1
    assert dots(ax, "nearest") == [(2, 3)]


@pytest.mark.parametrize(("count", "frames"), [(0, 1), (2000, 81)])
def test_animation_length_is_bounded(count, frames, rng):
    film = plot.animate(KDTree(rng.random((count, 2))), (0.5, 0.5), 100)
    assert len(list(film.new_frame_seq())) == frames
    plt.gcf().canvas.draw()


@pytest.mark.parametrize("dims", [(0, 1), (1, 0)])
def test_each_point_lies_in_a_region_of_its_own_colour(six, dims):
    ax = plot.decision_regions(six, 1, dims=dims)
    (image,), points = ax.images, part(ax, "points")
    left, right, bottom, top = image.get_extent()
    pixels = image.get_array()
    shares = (points.get_offsets() - (left, bottom)) / (right - left, top - bottom)
    columns, rows = (shares * len(pixels)).astype(int).T
    np.testing.assert_allclose(pixels[rows, columns], points.get_fc())
    assert dots(ax, "points") == sorted((point[dims[0]], point[dims[1]]) for point in SIX)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b", "c"]


def test_a_map_has_longitude_across():
    tree = KDTree([(90, 350), (-90, 20)], ["north", "south"], metric="geographic")
    ax = plot.decision_regions(tree, 1)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("longitude", "latitude")
    assert dots(ax, "points") == [(-10, 90), (20, -90)]


def test_the_sky_has_right_ascension_across():
    tree = KDTree([(-10, 90), (20, -90)], ["north", "south"], metric="sky")
    ax = plot.decision_regions(tree, 1)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("right ascension", "declination")
    assert dots(ax, "points") == [(20, -90), (350, 90)]


def draw_all(tree, x):
    """Every picture that suits the tree, on given axes, rendered."""
    figure, axes = plt.subplots(1, 4, dpi=30)
    assert plot.partition(tree, ax=axes[0]) is axes[0]
    assert len(dots(axes[0], "points")) == len(tree)
    assert plot.diagram(tree, ax=axes[1]) is axes[1]
    if x is not None:
        assert plot.search(tree, x, 2, ax=axes[2]) is axes[2]
        assert len(dots(axes[2], "nearest")) == min(2, len(tree))
    if len(tree) and tree.values is not None:
        assert plot.decision_regions(tree, 2, ax=axes[3]) is axes[3]
    figure.canvas.draw()
    return figure


AWKWARD = {
    "empty": np.empty((0, 2)),
    "one point": np.array([[0.0, 0.0]]),
    "1-D": np.arange(9.0)[:, None],
    "collinear": np.c_[np.full(9, 3.0), np.arange(9)],
    "duplicates": np.full((70, 2), 5e6),
    "last bits": 1 + np.array(SIX) * 2.0**-52,
    "huge": np.array(SIX) / 9 * 1e150,
}


@pytest.mark.parametrize("split", ["midpoint", "cycle"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_points(name, split):
    points = AWKWARD[name]
    tree = KDTree(points, np.arange(len(points)) % 2, split=split)
    draw_all(tree, points[0] if len(points) else (1, 1))


@pytest.mark.parametrize(("metric", "split"), list(zip(oracle.METRICS, itertools.cycle(SPLITS))))
def test_changed_trees(metric, split, rng):
    points = oracle.cloud_for(metric, "uniform", 30, 2, rng)
    tree = KDTree(points[:25], np.arange(25), split=split, **oracle.METRICS[metric])
    tree.insert(points[25:29], np.arange(4))
    tree.remove([0, 26])
    tree.update(3, points[29])
    draw_all(tree, None if tree.metric.embeds else points[0])


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("metric", [taxi, Monotone(taxi)])
def test_changed_trees_with_function_metrics(metric, split):
    tree = KDTree(SIX, metric=metric, split=split, leaf_size=1)
    tree.insert((3, 3))
    tree.remove(0)
    assert dots(draw_all(tree, (2, 4)).axes[2], "nearest") == [(3, 3), (5, 4)]


def test_regions_of_a_function_metric_are_coarser_or_refused(rng):
    points, labels = rng.random((5000, 2)), np.zeros(5000)
    with pytest.raises(ValueError, match="too long"):
        plot.decision_regions(KDTree(points, labels, metric=taxi))
    (image,) = plot.decision_regions(KDTree(points[:3900], labels[:3900], metric=taxi)).images
    assert image.get_array().shape == (16, 16, 4)


@pytest.mark.parametrize(
    "values",
    [
        [{"id": number} for number in range(30)],
        np.ones((30, 2)),
        [None, 1, "a"] * 10,
        np.r_[np.nan, np.inf, np.arange(28.0)],
        np.r_[np.nan, np.ones(29)],
        np.arange(30).astype("datetime64[D]"),
    ],
    ids=["dicts", "rows", "mixed", "scale", "NaN", "dates"],
)
def test_any_values_can_be_drawn(values, rng):
    tree = KDTree(rng.random((30, 2)), values, split="cycle")
    for draw, texts in ((plot.partition, 30), (plot.diagram, 30)):
        ax = draw(tree)
        ax.figure.canvas.draw()
        assert len(ax.texts) == texts


def test_labels_stay_text():
    names = ["$a$", "_x", r"$\nonsense{$"]
    tree = KDTree(pd.DataFrame(SIX, columns=[r"$\bad$", "_y"]), names * 2, split="cycle")
    figure = draw_all(tree, (2, 4))
    assert {text.get_text() for text in figure.axes[3].get_legend().get_texts()} == set(names)
    assert (figure.axes[0].get_xlabel(), figure.axes[0].get_ylabel()) == (r"$\bad$", "_y")
    assert not any(text.get_parse_math() for text in figure.findobj(Text) if "$" in text.get_text())


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda six: plot.partition(SIX), TypeError, "tree must be"),
        (lambda six: plot.search(SIX, (1, 1)), TypeError, "tree must be"),
        (lambda six: plot.partition(six, dims=(0, 2)), ValueError, "dims must be"),
        (lambda six: plot.partition(six, dims=(1, 1)), ValueError, "dims must be"),
        (lambda six: plot.partition(six, dims="xy"), TypeError, "dims must be"),
        (lambda six: plot.partition(six, levels=0), ValueError, "levels must"),
        (lambda six: plot.partition(six, labels="none"), TypeError, "labels must"),
        (lambda six: plot.search(six, (1, 1), labels=["a"]), TypeError, "labels must"),
        (lambda six: plot.search(six, (1, 2, 3)), ValueError, "2 dimensions"),
        (lambda six: plot.animate(KDTree(SIX, period=9), (1, 1)), ValueError, "periodic"),
        (lambda six: plot.decision_regions(KDTree(SIX)), ValueError, "values"),
        (lambda six: plot.decision_regions(KDTree(np.empty((0, 2)), [])), ValueError, "empty"),
        (
            lambda six: plot.diagram(KDTree(SIX * 99, split="cycle"), levels=9),
            ValueError,
            "too many to read",
        ),
    ],
)
def test_mistakes_are_named_and_leave_no_figure(six, mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(six)
    assert not plt.get_fignums()


def test_missing_matplotlib_names_the_extra():
    code = "import sys; sys.modules['matplotlib'] = None; import nearwood.plot"
    failure = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[plot]"' in failure.stderr


@pytest.mark.parametrize("draw", [plot.partition, plot.decision_regions])
def test_the_title_says_when_classes_share_colours(draw, rng):
    tree = KDTree(rng.random((60, 2)), [f"class {row % 15}" for row in range(60)])
    assert "15 classes share 12 colours" in draw(tree).get_title("left")


def test_the_title_counts_only_the_voters_there_are():
    ax = plot.decision_regions(KDTree([(0, 0), (1, 1)], ["a", "b"]), k=5)
    assert ax.get_title("left") == "The vote of the 2 nearest of 2 points"
