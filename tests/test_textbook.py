"""The textbook trees, node views and `explain`, against the definition written out plainly."""

import math
import re
import tracemalloc
from fractions import Fraction
from pathlib import Path

import numpy as np
import oracle
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nearwood import MISSING, KDTree, Minkowski, Monotone
from nearwood.explain import MAX_STEPS

ROOT = Path(__file__).parent.parent
SIX = [(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)]
TEXTBOOK = ["cycle", "variance"]
SPLITS = ["midpoint", *TEXTBOOK]


def stretched(a, b):
    return float(np.abs(a - b) @ np.arange(1, len(a) + 1))


def wavy(a, b):
    """Far points may be near by this, so pruning would lose them."""
    return abs(math.sin(3 * np.sum(a - b)))


FLAT_METRICS = ["euclidean", "manhattan", "chebyshev", Minkowski(3), Monotone(stretched), wavy]


@pytest.fixture
def six():
    return KDTree(SIX, list("abcdef"), split="cycle")


def at(node):
    return tuple(node.position.tolist())


def exact_spread(coordinates):
    numbers = [Fraction(coordinate) for coordinate in coordinates]
    return len(numbers) * sum(number**2 for number in numbers) - sum(numbers) ** 2


def defined(points, split, leaf_size=1, depth=0):
    """The tree of `{index: point}` as nested (indices, axis, cut, left, right)."""
    if not points:
        return None
    if 1 < len(points) <= leaf_size:
        return sorted(points), None, None, None, None
    columns = list(zip(*points.values(), strict=True))
    axis = depth % len(columns)
    if split == "variance":
        spreads = [exact_spread(column) for column in columns]
        axis = spreads.index(max(spreads))
    order = sorted(points, key=lambda index: (points[index][axis], index))
    middle = len(order) // 2
    left, right = (
        defined({index: points[index] for index in side}, split, leaf_size, depth + 1)
        for side in (order[:middle], order[middle + 1 :])
    )
    return [order[middle]], axis, points[order[middle]][axis], left, right


def nested(node):
    return node and (
        node.indices.tolist(),
        node.axis,
        node.cut,
        nested(node.left),
        nested(node.right),
    )


def stored(tree):
    return dict(zip(tree.indices.tolist(), tree.points[tree.indices].tolist(), strict=True))


def change(tree, new_points, rng):
    """Insert half of the new points, and move stored ones to the rest; remove a few."""
    added, moved = np.array_split(new_points, 2)
    tree.insert(added, None if tree.values is None else np.arange(len(added)) + tree.next_index)
    tree.update(rng.choice(tree.indices, len(moved), replace=False), moved)
    tree.remove(rng.choice(tree.indices, len(tree) // 8, replace=False))


def assert_consistent(tree):
    nodes = list(tree.nodes())
    assert sorted(index for node in nodes for index in node.indices) == tree.indices.tolist()
    assert tree.leaves == sum(node.is_leaf for node in nodes)
    assert tree.depth == 1 + max(node.level for node in nodes)
    assert len(set(nodes)) == len(nodes)
    for node in nodes:
        low, high = node.region
        assert ((low <= node.subtree_points) & (node.subtree_points <= high)).all()
        assert node.is_leaf == (node.left is None and node.right is None)
        assert len(node.indices) <= tree.leaf_size
        np.testing.assert_array_equal(node.points, tree.points[node.indices])
        if node.index is not None and tree.values is not None:
            assert node.value == tree.values[node.index]


# The worked example


def test_worked_example_node_by_node(six):
    root = six.root
    assert (six.count, six.dimensions, six.leaves, six.depth) == (6, 2, 3, 3)
    expected = [
        (root, (7, 2), 5, "f", 0, 7, False),
        (root.left, (5, 4), 1, "b", 1, 4, False),
        (root.left.left, (2, 3), 0, "a", 0, 2, True),
        (root.left.right, (4, 7), 3, "d", 0, 4, True),
        (root.right, (9, 6), 2, "c", 1, 6, False),
        (root.right.left, (8, 1), 4, "e", 0, 8, True),
    ]
    for node, *facts in expected:
        assert [at(node), node.index, node.value, node.axis, node.cut, node.is_leaf] == facts
    assert root.right.right is None
    np.testing.assert_array_equal(root.region, [[-np.inf] * 2, [np.inf] * 2])
    np.testing.assert_array_equal(root.left.right.region, [[-np.inf, 4], [7, np.inf]])
    np.testing.assert_array_equal(root.right.left.region, [[7, -np.inf], [np.inf, 6]])


def story(explanation):
    return [(step.kind, at(step.node), step.distance, step.bound) for step in explanation.steps]


def test_worked_example_prunes(six):
    explanation = six.explain((8.5, 1))
    assert story(explanation) == [
        ("descend", (7, 2), 1.5, math.inf),
        ("descend", (9, 6), 5, math.inf),
        ("measure", (8, 1), 0.5, 0.5),
        ("measure", (9, 6), math.sqrt(25.25), 0.5),
        ("prune", (9, 6), 5, 0.5),
        ("measure", (7, 2), math.sqrt(3.25), 0.5),
        ("prune", (7, 2), 1.5, 0.5),
    ]
    oracle.assert_same(explanation.neighbors, (np.array([0.5]), np.array([4])))


def test_worked_example_crosses(six):
    assert story(six.explain((2, 4))) == [
        ("descend", (7, 2), 5, math.inf),
        ("descend", (5, 4), 0, math.inf),
        ("measure", (4, 7), math.sqrt(13), math.sqrt(13)),
        ("measure", (5, 4), 3, 3),
        ("cross", (5, 4), 0, 3),
        ("measure", (2, 3), 1, 1),
        ("measure", (7, 2), math.sqrt(29), 1),
        ("prune", (7, 2), 5, 1),
    ]


def test_search_goes_on_after_a_pruned_plane(six):
    explanation = six.explain((7.5, 2.5))
    kinds = [step.kind for step in explanation.steps]
    assert kinds.index("prune") < kinds.index("cross")
    assert explanation.neighbors.indices.tolist() == [5]


def test_a_sphere_that_touches_the_plane_crosses():
    tree = KDTree([(0,), (0,), (2,)], split="cycle")
    assert tree.explain((1,)).neighbors.indices.tolist() == [0]


def test_variance_ignores_a_constant_axis():
    tree = KDTree([(x, 3) for x, _ in SIX], split="variance")
    assert {node.axis for node in tree.nodes()} == {0}


@pytest.mark.parametrize(
    ("order", "values"),
    [("pre", "fbadce"), ("in", "abdfec"), ("post", "adbecf"), ("level", "fbcade")],
)
def test_orders(six, order, values):
    assert "".join(node.value for node in six.nodes(order)) == values


# The definition


@pytest.mark.parametrize("split", TEXTBOOK)
@pytest.mark.parametrize("shape", ["uniform", "grid", "duplicates", "line", "clustered"])
@pytest.mark.parametrize(
    ("count", "dimensions", "leaf_size"),
    [(1, 2, 1), (2, 3, 1), (7, 1, 2), (64, 2, 1), (65, 3, 3), (300, 2, 1), (500, 5, 100)],
)
def test_definition(split, shape, count, dimensions, leaf_size, rng):
    tree = KDTree(oracle.cloud(shape, count, dimensions, rng), split=split, leaf_size=leaf_size)
    assert nested(tree.root) == defined(stored(tree), split, leaf_size)
    assert_consistent(tree)


@given(
    st.lists(st.tuples(*[st.integers(-2, 2)] * 3), min_size=1, max_size=90),
    st.sampled_from(TEXTBOOK),
    st.integers(1, 5),
)
def test_definition_among_ties(points, split, leaf_size):
    tree = KDTree(points, split=split, leaf_size=leaf_size)
    assert nested(tree.root) == defined(dict(enumerate(points)), split, leaf_size)


def test_equal_variances_choose_the_lowest_axis(rng):
    column = rng.integers(1000, size=200)
    assert KDTree(np.c_[column // 2, column, column[::-1]], split="variance").root.axis == 1


def test_definition_when_threads_share_the_build(rng):
    points = rng.integers(50, size=(20_000, 3)).astype(np.float32)
    tree = KDTree(points, split="cycle", leaf_size=9, workers=2)
    assert nested(tree.root) == defined(dict(enumerate(points.tolist())), "cycle", 9)


@pytest.mark.parametrize("split", TEXTBOOK)
@pytest.mark.parametrize("shape", ["uniform", "grid", "duplicates"])
def test_in_place_keeps_the_definition(split, shape, rng):
    original = oracle.cloud(shape, 300, 2, rng)
    points, values = original.copy(), np.arange(300)
    tree = KDTree(points, values, split=split, in_place=True)
    np.testing.assert_array_equal(points, original[values])
    assert [node.index for node in tree.nodes("in")] == list(range(300))
    assert [(node.value, node.axis) for node in tree.nodes()] == [
        (node.index, node.axis) for node in KDTree(original, split=split).nodes()
    ]
    for x in original[:5] + 0.25:
        oracle.assert_same(tree.explain(x, 4).neighbors, tree.query(x, 4))


@pytest.mark.parametrize("split", SPLITS)
def test_in_place_makes_no_copy(split, rng):
    KDTree(rng.random((200, 16)), split=split, in_place=True)  # compiling takes memory too
    points = rng.random((100_000, 16))
    tracemalloc.start()
    try:
        KDTree(points, split=split, in_place=True, workers=1)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.5 * points.nbytes


@pytest.mark.parametrize("split", TEXTBOOK)
@pytest.mark.parametrize("shape", ["uniform", "grid", "duplicates"])
def test_answers_equal_the_default_trees(split, shape, rng):
    points, x = oracle.cloud(shape, 700, 3, rng), oracle.cloud(shape, 40, 3, rng)
    labels = rng.integers(3, size=700)

    def answers(tree):
        matches, pairs = tree.query_radius(x, 1, sort=True), tree.pairs(0.1)
        boxes = tree.query_box(x - 1, x + 0.2)
        return [
            *tree.query(x, 7),
            *tree.query_self(3),
            matches.indices,
            matches.distances,
            tree.count_radius(x, 1),
            np.sort(pairs.i * 700 + pairs.j),
            tree.count_pairs([0.1, 1]),
            np.sort(boxes.indices + 700 * np.arange(40).repeat(boxes.counts)),
            tree.classify(x),
        ]

    np.testing.assert_equal(
        answers(KDTree(points, labels, split=split)), answers(KDTree(points, labels))
    )


# Node views


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("metric", oracle.METRICS)
def test_nodes_of_a_changed_tree_show_a_fresh_build(split, metric, rng):
    points = oracle.cloud_for(metric, "uniform", 420, 3, rng)
    options = {"split": split, "leaf_size": 4, **oracle.METRICS[metric]}
    tree = KDTree(points[:400], np.arange(400), **options)
    assert_consistent(tree)
    change(tree, points[400:], rng)
    assert_consistent(tree)
    fresh = KDTree(tree.points[tree.indices], **options)
    assert [(node.indices.tolist(), node.axis, node.cut) for node in tree.nodes()] == [
        (tree.indices[node.indices].tolist(), node.axis, node.cut) for node in fresh.nodes()
    ]


@pytest.mark.parametrize("shape", oracle.SHAPES)
@pytest.mark.parametrize("leaf_size", [1, 64])
def test_nodes_of_the_default_tree(shape, leaf_size, rng):
    assert_consistent(KDTree(oracle.cloud(shape, 200, 2, rng), leaf_size=leaf_size))


def test_views_neither_change_the_tree_nor_follow_it(six):
    root = six.root
    assert root == six.root != root.left
    for array in (root.position, root.indices, root.subtree_points, root.subtree_indices):
        array[...] = 0
    for name in ("axis", "left"):
        with pytest.raises(AttributeError):
            setattr(root, name, None)
    assert nested(six.root) == defined(dict(enumerate(SIX)), "cycle")
    six.remove(5)
    assert (at(root), at(six.root)) == ((7, 2), (5, 4))


@pytest.mark.parametrize("split", SPLITS)
def test_empty_and_emptied_trees(split):
    emptied = KDTree(SIX, split=split)
    emptied.remove(range(6))
    for tree in (KDTree(np.empty((0, 2)), split=split), emptied):
        assert (tree.root, tree.leaves, tree.depth, list(tree.nodes())) == (None, 0, 0, [])
        explanation = tree.explain((1, 1), 2)
        assert explanation.steps == ()
        assert explanation.neighbors.indices.tolist() == [MISSING] * 2
        assert "empty" in str(explanation)


# Printing


def test_printing_a_tree(six):
    assert str(six.root).splitlines() == [
        "(7, 2) axis 0 = f",
        "├─ left  (5, 4) axis 1 = b",
        "│  ├─ left  (2, 3) = a",
        "│  └─ right (4, 7) = d",
        "└─ right (9, 6) axis 1 = c",
        "   └─ left  (8, 1) = e",
    ]
    assert repr(six.root.left.left) == "<Node (2, 3) = a>"


def test_printing_a_search(six):
    assert str(six.explain((8.5, 1))).splitlines() == [
        "Looking for the nearest point to (8.5, 1).",
        "Axis 0 is x and axis 1 is y. "
        "On y, the left child is below the plane and the right one above.",
        "The bound is the distance to the nearest point so far. # gives a point's index.",
        "  1. descend at #5 (7, 2): on x, 8.5 ≥ 7, so go to the right child",
        "  2.   descend at #2 (9, 6): on y, 1 < 6, so go to the left child (below)",
        "  3.     measure #4 (8, 1): 0.5 away; keep it; the bound is now 0.5",
        "  4.   measure #2 (9, 6): 5.02494 away; too far to keep",
        "  5.   prune at #2 (9, 6): the plane y = 6 is 5 away, beyond the bound 0.5, "
        "so skip the right child (above, empty)",
        "  6. measure #5 (7, 2): 1.80278 away; too far to keep",
        "  7. prune at #5 (7, 2): the plane x = 7 is 1.5 away, beyond the bound 0.5, "
        "so skip the left child",
        "Measured 3 of 6 points. Found:",
        "     (8, 1), index 4, at 0.5",
    ]
    assert "there is no bound yet" in str(six.explain((8.5, 1), 6))


def test_the_lesson_shows_what_is_printed():
    page = (ROOT / "docs" / "how-it-works.md").read_text("utf-8")
    points = np.loadtxt(ROOT / "examples" / "six.csv", delimiter=",", skiprows=1)
    assert points.tolist() == [list(point) for point in SIX]
    tree = KDTree(points, split="cycle")
    searches = [((8.5, 1), 1), ((2, 4.5), 1), ((2, 4.5), 2)]
    printed = "\n".join([str(tree.root), *(str(tree.explain(x, k)) for x, k in searches)])
    blocks = re.findall(r"^```text\n(.*?)\n```", page, re.MULTILINE | re.DOTALL)
    assert len(blocks) == 4
    assert [block for block in blocks if block not in printed] == []


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("shape", ["uniform", "grid", "duplicates"])
@pytest.mark.parametrize("k", [1, 3, 8])
def test_doing_as_the_sentences_say_gives_the_answer(split, shape, k, rng):
    x, *points = oracle.cloud(shape, 61, 2, rng)
    tree = KDTree(points, split=split)
    explanation, kept = tree.explain(x, k), {}
    for number, step in enumerate(explanation.steps):
        words = explanation.sentence(number)
        if dropped := re.search(r"drop #(\d+)", words):
            assert kept.pop(int(dropped[1])) == bound_before(explanation, number)
        if "keep it" in words:
            kept[int(re.match(r"measure #(\d+)", words)[1])] = step.distance
        assert step.bound == (max(kept.values()) if len(kept) == k else math.inf)
        assert ("shrinks" in words) == (step.bound < bound_before(explanation, number) < math.inf)
    assert sorted(kept) == sorted(tree.query(x, k).indices)


def bound_before(explanation, number):
    return explanation.steps[number - 1].bound if number else math.inf


def test_ties_are_put_into_words():
    text = str(KDTree([(0,), (0,), (2,)], split="cycle").explain((1,)))
    assert "drop #2 (2), which is equally near but has a higher index" in text
    assert "exactly at the bound, where a point could tie" in text
    assert "not kept, as #0 is equally near" in str(KDTree([(0,), (2,)]).explain((1,)))
    assert "the bound stays 2" in str(KDTree([(2,), (-2,), (1,)]).explain((0,), 2))


def test_axes_go_by_their_names():
    frame = pd.DataFrame(SIX, columns=["y", "x\x1b"])
    text = str(KDTree(frame, split="cycle").explain((8.5, 1)))
    assert r"Axis 0 is y and axis 1 is x\x1b." in text and "the plane y = 7" in text
    assert "the axes are x, y, z" in str(KDTree(np.eye(3), split="cycle").explain(np.ones(3)))
    assert "on axis 0, 1 ≥ 0" in str(KDTree(np.eye(4), split="cycle").explain(np.ones(4)))


def test_a_default_tree_points_to_the_textbook_one(six):
    tree = KDTree(SIX)
    assert str(tree.root).startswith('leaf of 6 points (split="cycle"')
    assert "This leaf has 6 points" in str(tree.explain((1, 1)))
    assert 'split="cycle"' in str(KDTree(SIX * 9).explain((1, 1)))
    assert "split=" not in str(six.explain((1, 1)))


@pytest.mark.parametrize("split", SPLITS)
def test_printing_is_cut_short(split, rng):
    tree = KDTree(rng.random((3000, 10)), ["long " * 99] * 3000, split=split)
    for text, most in ((str(tree.root), 31), (str(tree.explain(np.zeros(10), 500)), 250)):
        assert "more" in text
        assert len(text.splitlines()) <= most
        assert max(map(len, text.splitlines())) < 250


def test_printed_values_cannot_drive_a_terminal():
    assert str(KDTree([(1, 2)], ["\x1b[2J\né"]).root) == r"(1, 2) = \x1b[2J\né"


# explain equals query


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("metric", FLAT_METRICS, ids=lambda metric: str(metric)[:9])
@given(
    shape=st.sampled_from(oracle.SHAPES),
    count=st.integers(1, 70),
    dimensions=st.integers(2, 3),
    leaf_size=st.sampled_from([1, 2, 9]),
    k=st.integers(1, 9),
    is_changed=st.booleans(),
    seed=st.integers(0, 999),
)
def test_explain_equals_query(
    split, metric, shape, count, dimensions, leaf_size, k, is_changed, seed
):
    rng = np.random.default_rng(seed)
    x, *points = oracle.cloud(shape, count + 5, dimensions, rng)
    tree = KDTree(points[4:], metric=metric, split=split, leaf_size=leaf_size)
    if is_changed:
        change(tree, np.array(points[:4]), rng)
    answer = tree.query(x, k)
    oracle.assert_same(tree.explain(x, k).neighbors, answer)
    scanned = np.array([[tree.metric(x, point) for point in tree.points]])
    oracle.assert_same(answer, [row[0] for row in oracle.nearest(scanned, k, tree.indices)])


@pytest.mark.parametrize("split", SPLITS)
def test_explain_does_not_round_the_query_to_float32(split):
    tree = KDTree(np.float32([[3_948_996], [3_948_996.25]]), split=split, leaf_size=1)
    oracle.assert_same(tree.explain([3_948_996.2], 2).neighbors, tree.query([3_948_996.2], 2))


def test_only_a_monotone_function_prunes(rng):
    tree = KDTree(rng.random((500, 2)), metric=stretched, split="cycle")

    def measured():
        return sum(step.kind == "measure" for step in tree.explain((0.3, 0.3)).steps)

    assert tree.metric is stretched
    assert measured() == 500
    assert "rules nothing out" in str(tree.explain((0.3, 0.3)))
    tree.metric = Monotone(stretched)
    assert measured() < 50


# Errors


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda six: KDTree(None), TypeError, "points must hold real numbers, not None"),
        (lambda six: KDTree(SIX, ["a", "b"]), ValueError, "values has 2 entries for 6"),
        (lambda six: KDTree(SIX, metric=3), TypeError, "metric .* not callable"),
        (lambda six: setattr(six, "metric", 3), TypeError, "metric .* not callable"),
        (lambda six: Monotone(None), TypeError, "not callable"),
        (lambda six: six.query((1, 2, 3)), ValueError, "x .* have 2 dimensions"),
        (lambda six: six.explain((1, 2, 3)), ValueError, "x .* have 2 dimensions"),
        (lambda six: six.explain(SIX), ValueError, "x must be one point"),
        (lambda six: six.explain((1, math.nan)), ValueError, "x: .* NaN"),
        (lambda six: six.explain((1, 2), 0), ValueError, "k must"),
        (lambda six: six.nodes("random"), ValueError, "order"),
        (lambda six: list(six.root.walk("random")), ValueError, "order"),
    ],
)
def test_errors_say_what_is_wrong(six, mistake, error, words):
    with pytest.raises(error, match=words):
        mistake(six)
    assert six.nearest((8.5, 1)) == (0.5, 4)


@pytest.mark.parametrize("metric", ["cosine", "geographic", "periodic"])
def test_explain_refuses_curved_space(metric):
    with pytest.raises(ValueError, match="periodic, cosine or geographic"):
        KDTree(SIX, **oracle.METRICS[metric]).explain((1, 1))


def test_explain_refuses_a_nan_distance():
    with pytest.raises(ValueError, match="distance of NaN"):
        KDTree(SIX, metric=lambda a, b: math.nan).explain((1, 1))


def test_explain_refuses_an_endless_story():
    with pytest.raises(ValueError, match="too many to explain"):
        KDTree(np.ones((MAX_STEPS + 1, 2))).explain((1, 1))
