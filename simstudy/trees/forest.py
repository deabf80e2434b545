"""Many trees in shared arrays, ready for one compiled pass over all of them."""

import hashlib
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, TypeAlias, overload

import numpy as np

from simstudy.core.errors import InputError
from simstudy.trees.labels import Labels
from simstudy.trees.tree import Tree, read_only


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Forest(Sequence[Tree]):
    """An immutable sequence of `Tree`. Build one from trees with `Forest.of`.

    Attributes:
        offsets: tree i has the nodes `offsets[i]:offsets[i + 1]`.
        parent, length: the trees' own arrays end to end. Parents count from each tree's root.
        packed_labels: every node's label. None numbers each tree's tips t1, t2, ...
        has_lengths: one flag per tree.
        notes: one value per tree under each name; `forest[i].notes` holds the i-th of each.
    """

    offsets: np.ndarray
    parent: np.ndarray
    length: np.ndarray
    packed_labels: Labels | None
    has_lengths: np.ndarray
    notes: Mapping[str, Any] = field(default_factory=dict)

    def __init__(
        self,
        offsets: np.ndarray,
        parent: np.ndarray,
        length: np.ndarray,
        packed_labels: Labels | None = None,
        has_lengths: np.ndarray | None = None,
        notes: Mapping[str, Any] | None = None,
    ) -> None:
        flags = np.ones(len(offsets) - 1) if has_lengths is None else has_lengths
        vars(self).update(
            offsets=read_only(offsets, np.int64),
            parent=read_only(parent, np.int32),
            length=read_only(length, np.float64),
            packed_labels=packed_labels,
            has_lengths=read_only(flags, np.bool_),
            notes=dict(notes or {}),
        )

    @classmethod
    def of(cls, trees: Iterable[Tree]) -> "Forest":
        """Gather trees. A note that some lack is None for those."""
        trees = list(trees)
        for position, tree in enumerate(trees):
            if not isinstance(tree, Tree):
                raise InputError(
                    f"Item {position} is a {type(tree).__name__}, not a Tree. "
                    "Convert it with Tree.from_newick or Tree.from_dendropy."
                )
        labels = None
        if any(tree.packed_labels is not None for tree in trees):
            labels = Labels.join([tree.packed_labels or Labels.pack(tree.labels) for tree in trees])
        names = dict.fromkeys(name for tree in trees for name in tree.notes)
        return cls(
            np.cumsum([0, *(tree.n_nodes for tree in trees)]),
            np.concatenate([np.empty(0, np.int32), *(tree.parent for tree in trees)]),
            np.concatenate([np.empty(0), *(tree.length for tree in trees)]),
            labels,
            np.array([tree.has_lengths for tree in trees]),
            {name: [tree.notes.get(name) for tree in trees] for name in names},
        )

    @classmethod
    def join(cls, forests: Sequence["Forest"]) -> "Forest":
        """One forest after another."""
        if len(forests) == 1:
            return forests[0]
        if len({(each.packed_labels is None, *each.notes) for each in forests}) != 1:
            return cls.of(chain(*forests))
        labels = [each.packed_labels for each in forests if each.packed_labels is not None]
        notes = {}
        for name, first in forests[0].notes.items():
            values = [each.notes[name] for each in forests]
            notes[name] = (
                np.concatenate(values) if isinstance(first, np.ndarray) else [*chain(*values)]
            )
        return cls(
            np.cumsum(np.concatenate([[0], *(each.n_nodes for each in forests)])),
            np.concatenate([each.parent for each in forests]),
            np.concatenate([each.length for each in forests]),
            Labels.join(labels) if labels else None,
            np.concatenate([each.has_lengths for each in forests]),
            notes,
        )

    @property
    def n_nodes(self) -> np.ndarray:
        """Each tree's node count."""
        return np.diff(self.offsets)

    @cached_property
    def n_tips(self) -> np.ndarray:
        """Each tree's tip count."""
        if not len(self):
            return np.zeros(0, np.int64)
        # In preorder a node is inner exactly if its successor is its child. Parents never rise
        # between successive nodes in any other way.
        inner = np.append(self.parent[1:] > self.parent[:-1], False)
        inner_nodes = np.add.reduceat(inner, self.offsets[:-1], dtype=np.int64)
        return read_only(self.n_nodes - inner_nodes, np.int64)

    def with_notes(self, **notes: Any) -> "Forest":
        """The same trees with more notes, each with one value per tree."""
        arrays = self.offsets, self.parent, self.length
        return Forest(*arrays, self.packed_labels, self.has_lengths, {**self.notes, **notes})

    def digest(self) -> str:
        """A hash of the shapes and lengths."""
        digest = hashlib.sha256(self.parent.data)
        digest.update(self.length.data)
        return digest.hexdigest()

    def __len__(self) -> int:
        return self.offsets.size - 1

    def __iter__(self) -> Iterator[Tree]:
        return map(self._tree, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Tree: ...
    @overload
    def __getitem__(self, index: slice | Sequence[int] | np.ndarray) -> "Forest": ...
    def __getitem__(self, index: Any) -> "Tree | Forest":
        """One tree, or the forest chosen by a slice, a list of positions or a mask."""
        if isinstance(index, slice):
            chosen = range(len(self))[index]
            if chosen.step == 1 and chosen:
                return self._run(chosen.start, chosen.stop)
            return Forest.of(map(self._tree, chosen))
        if np.ndim(index):
            return Forest.of(map(self._tree, np.arange(len(self))[index]))
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"There is no tree {index} among {len(self)}.")
        return self._tree(index % len(self))

    def _tree(self, index: int) -> Tree:
        start, stop = self.offsets[index : index + 2]
        return Tree(
            self.parent[start:stop],
            self.length[start:stop],
            self.packed_labels and self.packed_labels.between(start, stop),
            bool(self.has_lengths[index]),
            {name: values[index] for name, values in self.notes.items()},
        )

    def _run(self, first: int, last: int) -> "Forest":
        start, stop = self.offsets[[first, last]]
        return Forest(
            self.offsets[first : last + 1] - start,
            self.parent[start:stop],
            self.length[start:stop],
            self.packed_labels and self.packed_labels.between(start, stop),
            self.has_lengths[first:last],
            {name: values[first:last] for name, values in self.notes.items()},
        )

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Forest)
            and len(self) == len(other)
            and all(map(operator.eq, self, other))
        )

    def __reduce__(self) -> tuple[Any, ...]:
        arrays = self.offsets, self.parent, self.length
        return Forest, (*arrays, self.packed_labels, self.has_lengths, self.notes)

    def __repr__(self) -> str:
        return f"<Forest of {len(self):,} trees and {self.n_tips.sum():,} tips>"


Trees: TypeAlias = Tree | Iterable[Tree]


def as_forest(trees: Trees) -> Forest:
    """Accept one tree or any iterable of trees."""
    if isinstance(trees, Forest):
        return trees
    if isinstance(trees, Tree):
        return Forest(
            np.array([0, trees.n_nodes]),
            trees.parent,
            trees.length,
            trees.packed_labels,
            np.array([trees.has_lengths]),
            {name: [value] for name, value in trees.notes.items()},
        )
    if isinstance(trees, str) or not isinstance(trees, Iterable):
        raise InputError(
            f"Expected a Tree or an iterable of trees, not a {type(trees).__name__}. "
            "Read a file with read_trees, or text with Tree.from_newick."
        )
    return Forest.of(trees)
