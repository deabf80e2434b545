"""Make new trees from old: prune, extract, graft and rescale.

Labels are kept. Of the notes only those in `LASTING_NOTES` are, as the rest describe the old tree.
"""

import re
from collections.abc import Iterable, Mapping
from typing import Any, overload

import numpy as np

from simstudy.core import limits
from simstudy.core.errors import InputError, check_choice, check_integer, check_number
from simstudy.trees.forest import Forest, Trees, as_forest
from simstudy.trees.labels import Labels
from simstudy.trees.pruning import living_tips, random_tips, spanned, tree_heights
from simstudy.trees.tree import Tree

LASTING_NOTES = ("name", "discarded")


@overload
def prune(trees: Tree, tips: Iterable[str] | None = ..., **choice: Any) -> Tree: ...
@overload
def prune(trees: Iterable[Tree], tips: Iterable[str] | None = ..., **choice: Any) -> Forest: ...
def prune(  # type: ignore[misc]
    trees: Trees,
    tips: Iterable[str] | None = None,
    *,
    count: int | None = None,
    fraction: float | None = None,
    seed: int | np.random.Generator | None = None,
) -> Tree | Forest:
    """Keep some tips of one tree, or of each of many, and the paths between them.

    Nodes with one child go. The path from the old root to the new one joins the root edge.

    Args:
        tips: the labels of the tips to keep.
        count: instead, how many tips to keep at random.
        fraction: instead, the share of tips to keep at random, rounded to at least one.
        seed: a number or a numpy generator, to make the random choice repeatable.
    """
    if sum(choice is not None for choice in (tips, count, fraction)) != 1:
        raise InputError("Say which tips to keep with exactly one of tips, count and fraction.")
    forest = as_forest(trees)
    if tips is not None:
        wanted = _label_set(tips)
        masks = [_named_tips(tree, wanted, f"Tree {i}") for i, tree in enumerate(forest)]
        return _like(trees, keep_tips(forest, np.concatenate([np.empty(0, bool), *masks])))
    if count is None:
        share = check_number("fraction", fraction, above=0, most=1)
        counts = np.maximum(share * forest.n_tips + 0.5, 1).astype(np.int64)
    else:
        counts = np.full(len(forest), check_integer("count", count, least=1))
    for short in np.flatnonzero(forest.n_tips < counts):
        raise InputError(f"Tree {short} has {forest.n_tips[short]} tips, fewer than count={count}.")
    if not isinstance(seed, np.random.Generator | None):
        seed = check_integer("seed", seed)
    uniforms = np.random.default_rng(seed).random(forest.n_tips.sum())
    return _like(trees, keep_tips(forest, random_tips(forest, counts, uniforms)))


@overload
def drop_extinct(trees: Tree, tolerance: float | None = ...) -> Tree: ...
@overload
def drop_extinct(trees: Iterable[Tree], tolerance: float | None = ...) -> Forest: ...
def drop_extinct(trees: Trees, tolerance: float | None = None) -> Tree | Forest:
    """Prune the tips that end before the highest one.

    Args:
        tolerance: the share of the tree's height by which a living tip may fall short. By default
            it follows the digits of the lengths, from 1e-10 in a simulated tree to at most 1e-3.
    """
    forest = as_forest(trees)
    for bare in np.flatnonzero(~forest.has_lengths):
        raise InputError(f"Tree {bare} has no branch lengths, so no tip is known to be extinct.")
    share = np.nan if tolerance is None else check_number("tolerance", tolerance, least=0, below=1)
    living = living_tips(forest.offsets, forest.parent, forest.length, share)
    return _like(trees, keep_tips(forest, living))


@overload
def rescale(trees: Tree, to: str = ...) -> Tree: ...
@overload
def rescale(trees: Iterable[Tree], to: str = ...) -> Forest: ...
def rescale(trees: Trees, to: str = "height") -> Tree | Forest:
    """Scale one tree, or each of many, to a "height" or a "mean_branch_length" of 1.

    The root edge is scaled too, but counts towards neither.
    """
    check_choice("to", to, ["height", "mean_branch_length"])
    forest = as_forest(trees)
    if to == "height":
        units = tree_heights(forest.offsets, forest.parent, forest.length)
    else:
        totals = np.add.reduceat(forest.length * (forest.parent >= 0), forest.offsets[:-1])
        units = totals / np.maximum(forest.n_nodes - 1, 1)
    for flat in np.flatnonzero(units <= 0):
        raise InputError(f"Tree {flat} has {to} {units[flat]:g}, which cannot be scaled to 1.")
    length = forest.length / np.repeat(units, forest.n_nodes)
    notes = _lasting(forest.notes)
    scaled = Forest(forest.offsets, forest.parent, length, forest.packed_labels, notes=notes)
    return _like(trees, scaled)


def extract_clade(tree: Tree, node: int | str | Iterable[str]) -> Tree:
    """The clade of a node, with the edge above it as root edge.

    Args:
        node: a node's number or label, or the labels of tips whose latest common ancestor it is.
    """
    nodes = clade_nodes(tree, _find_node(tree, node))
    parent, length = tree.parent[nodes] - nodes.start, tree.length[nodes].copy()
    parent[0] = -1
    length[0] *= tree.has_lengths
    labels = _labels(as_forest(tree), np.arange(nodes.start, nodes.stop))
    return Tree(parent, length, labels, tree.has_lengths, _lasting(tree.notes))


def graft(tree: Tree, node: int | str | Iterable[str], clade: Tree) -> Tree:
    """Put `clade` in place of the clade of `node`, which is given as for `extract_clade`.

    The edge above the node stays, and the root edge of `clade` is left out. A clade without labels
    of its own, such as a simulated one, gets tip numbers that `tree` does not use.
    """
    nodes = clade_nodes(tree, _find_node(tree, node))
    if tree.has_lengths != clade.has_lengths:
        raise InputError("Of the tree and the clade, only one has branch lengths.")
    old = tree.packed_labels or _numbered(np.cumsum(tree.is_tip) * tree.is_tip)
    new = clade.packed_labels
    if new is None:
        highest = tree.n_tips
        if tree.packed_labels is not None:
            highest = max(map(int, re.findall(rb"t(\d{1,15})", old.text)), default=0)
        new = _numbered((highest + np.cumsum(clade.is_tip)) * clade.is_tip)
    labels = Labels.join([old.between(0, nodes.start), new, old.between(nodes.stop, tree.n_nodes)])
    bare = splice(tree, nodes, clade)
    return Tree(bare.parent, bare.length, labels, tree.has_lengths, _lasting(tree.notes))


def clade_nodes(tree: Tree, node: int) -> slice:
    """The nodes of a clade, which follow each other in preorder."""
    outside = np.append(tree.parent[node + 1 :] < node, True)
    return slice(node, node + 1 + int(outside.argmax()))


def splice(tree: Tree, nodes: slice, clade: Tree) -> Tree:
    """The shape and lengths of a graft in place of `nodes`."""
    head, tail = slice(nodes.start + 1), slice(nodes.stop, None)
    growth = clade.n_nodes - (nodes.stop - nodes.start)
    later = tree.parent[tail] + growth * (tree.parent[tail] >= nodes.stop)
    grafted = Tree(
        np.concatenate([tree.parent[head], clade.parent[1:] + nodes.start, later]),
        np.concatenate([tree.length[head], clade.length[1:], tree.length[tail]]),
    )
    limits.TIPS.check(grafted.n_tips, "The graft gives")
    return grafted


def keep_tips(forest: Forest, mask: np.ndarray, renumber: bool = False) -> Forest:
    """Prune to a mask over the nodes. `renumber` lets tips that had no labels count from t1."""
    arrays = forest.offsets, forest.parent, forest.length
    offsets, parent, length, nodes = spanned(*arrays, forest.has_lengths, mask)
    labels = None if renumber and forest.packed_labels is None else _labels(forest, nodes)
    return Forest(offsets, parent, length, labels, forest.has_lengths, _lasting(forest.notes))


def _like(given: Trees, forest: Forest) -> Tree | Forest:
    return forest[0] if isinstance(given, Tree) else forest


def _lasting(notes: Mapping[str, Any]) -> dict[str, Any]:
    return {name: notes[name] for name in LASTING_NOTES if name in notes}


def _labels(forest: Forest, nodes: np.ndarray) -> Labels:
    """The labels of some nodes, spelt out if the tips were only numbered."""
    if forest.packed_labels is not None:
        return forest.packed_labels.take(nodes)
    is_tip = np.append(forest.parent[1:] <= forest.parent[:-1], True)
    earlier = np.repeat(np.cumsum(forest.n_tips) - forest.n_tips, forest.n_nodes)
    return _numbered((np.cumsum(is_tip)[nodes] - earlier[nodes]) * is_tip[nodes])


def _numbered(numbers: np.ndarray) -> Labels:
    """The label t7 for 7, and none for 0."""
    tips = numbers > 0
    width = len(str(numbers.max(initial=0)))
    leading = numbers[tips, None] // 10 ** np.arange(width, -1, -1)
    text, shown = (leading % 10 + ord("0")).astype(np.uint8), leading > 0
    text[:, 0], shown[:, 0] = ord("t"), True
    sizes = np.zeros(numbers.size + 1, np.int64)
    sizes[1:][tips] = shown.sum(axis=1)
    return Labels(text[shown].tobytes(), np.cumsum(sizes))


def _label_set(labels: Any) -> set[str]:
    listed = [labels] if isinstance(labels, str) or not isinstance(labels, Iterable) else [*labels]
    if not listed or not all(isinstance(label, str) for label in listed):
        raise InputError(f"Expected the labels of one or more tips, not {labels!r:.60}.")
    return set(listed)


def _named_tips(tree: Tree, wanted: set[str], subject: str) -> np.ndarray:
    if missing := wanted.difference(tree.tip_labels):
        more = f" or {len(missing) - 1} more of those given" if len(missing) > 1 else ""
        raise InputError(f"{subject} has no tip labelled {min(missing)!r}{more}.")
    return tree.is_tip & np.array([label in wanted for label in tree.labels])


def _find_node(tree: Tree, node: Any) -> int:
    if isinstance(node, str):
        if (bearers := tree.labels.count(node)) != 1:
            raise InputError(f"The tree has {bearers} nodes labelled {node!r}; one is needed.")
        return tree.labels.index(node)
    if isinstance(node, Iterable):
        first, last = np.flatnonzero(_named_tips(tree, _label_set(node), "The tree"))[[0, -1]]
        # In preorder, the nodes after one tip up to another hang from their ancestor or below it.
        return int(tree.parent[first + 1 : last + 1].min(initial=first))
    number = check_integer("node", node)
    if number >= tree.n_nodes:
        raise InputError(f"There is no node {number} among the tree's {tree.n_nodes}.")
    return number
