"""One immutable tree."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core import limits
from simstudy.core.errors import InputError
from simstudy.trees import traversal
from simstudy.trees.labels import Labels

if TYPE_CHECKING:
    import dendropy


def read_only(values: ArrayLike, dtype: type) -> np.ndarray:
    """A contiguous view that cannot be written to. One array type means one compilation."""
    view: np.ndarray = np.ascontiguousarray(values, dtype).view()
    view.flags.writeable = False
    return view


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A rooted tree with its nodes in preorder, so the root is node 0.

    Build one with `from_newick`, `from_arrays` or `from_dendropy`; the constructor trusts its
    arguments.

    Attributes:
        parent: each node's parent, -1 at the root.
        length: the length of the edge above each node. `length[0]` is the root edge, or 0.
        packed_labels: the labels behind `labels`. None numbers the tips t1, t2, ...
        has_lengths: False if the tree came without lengths, and so has 1 on every edge.
        notes: what is known of the tree besides its shape, such as its `name` in a NEXUS file.
    """

    parent: np.ndarray
    length: np.ndarray
    packed_labels: Labels | None = None
    has_lengths: bool = True
    notes: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "parent", read_only(self.parent, np.int32))
        object.__setattr__(self, "length", read_only(self.length, np.float64))

    @classmethod
    def from_arrays(
        cls,
        parent: ArrayLike,
        length: ArrayLike | None = None,
        labels: Iterable[str | None] | None = None,
    ) -> "Tree":
        """Build a tree from nodes in any order, with -1 as the root's parent."""
        parents = np.array(parent)
        if parents.ndim != 1 or parents.dtype.kind not in "iu" or (parents == -1).sum() != 1:
            raise InputError("parent must list whole numbers, with -1 for the one root.")
        size = parents.size
        if parents.min() < -1 or parents.max() >= size:
            raise InputError(f"parent must hold node numbers below {size}.")
        order = traversal.preorder(read_only(parents, np.int32), int(parents.argmin()))
        if order.size < size:
            raise InputError("parent holds a cycle: not every node descends from the root.")
        lengths = np.array(parents >= 0 if length is None else length, dtype=float)
        if lengths.shape != (size,) or not np.isfinite(lengths).all():
            raise InputError(f"length must hold one finite number for each of the {size} nodes.")
        packed = None if labels is None else Labels.pack(labels)
        if packed is not None and packed.bounds.size != size + 1:
            raise InputError(f"labels must hold one label for each of the {size} nodes.")
        # The extra last entry maps the root's parent, -1, to itself.
        renumbered = np.full(size + 1, -1)
        renumbered[order] = np.arange(size)
        tree = cls(
            renumbered[parents[order]],
            lengths[order],
            None if packed is None else packed.take(order),
            has_lengths=length is not None,
        )
        limits.TIPS.check(tree.n_tips, "The arrays describe")
        return tree

    @classmethod
    def from_newick(cls, text: str, missing_length: float | None = None) -> "Tree":
        """Read one tree. See `read_trees` for `missing_length`."""
        from simstudy.trees.newick import read_newick

        trees = read_newick(text.removeprefix("\ufeff").encode(), "Newick text", missing_length)
        if len(trees) != 1:
            raise InputError(f"The Newick text holds {len(trees)} trees, where one is needed.")
        return trees[0]

    def to_newick(self) -> str:
        """The tree as Newick text, with every digit needed to read the same lengths back."""
        from simstudy.trees.newick import format_newick

        return format_newick(self)

    @classmethod
    def from_dendropy(cls, tree: "dendropy.Tree", missing_length: float | None = None) -> "Tree":
        from simstudy.trees.exchange import from_dendropy

        return from_dendropy(tree, missing_length)

    def to_dendropy(self) -> "dendropy.Tree":
        from simstudy.trees.exchange import to_dendropy

        return to_dendropy(self)

    @property
    def n_nodes(self) -> int:
        return self.parent.size

    @cached_property
    def is_tip(self) -> np.ndarray:
        """A mask over the nodes."""
        return read_only(np.append(self.parent[1:] != np.arange(self.n_nodes - 1), True), np.bool_)

    @property
    def n_tips(self) -> int:
        return int(np.count_nonzero(self.is_tip))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Every node's label, in step with `parent`. A node without one has ""."""
        if self.packed_labels is not None:
            return self.packed_labels.unpack()
        numbers = np.where(self.is_tip, np.cumsum(self.is_tip), 0).tolist()
        return tuple([f"t{number}" if number else "" for number in numbers])

    @property
    def tip_labels(self) -> tuple[str, ...]:
        """The tips' labels, from left to right."""
        return tuple([label for label, tip in zip(self.labels, self.is_tip.tolist()) if tip])

    @cached_property
    def heights(self) -> np.ndarray:
        """Each node's distance from the root."""
        return read_only(traversal.heights(self.parent, self.length), np.float64)

    @property
    def height_spread(self) -> float:
        """The gap between the highest and the lowest tip, as a share of the highest."""
        return traversal.height_spread(self.parent, self.heights)

    @property
    def is_ultrametric(self) -> bool:
        """Whether the tips are level, up to the rounding of a published tree."""
        return traversal.is_ultrametric(self.parent, self.heights)

    def digest(self) -> str:
        """A hash of the shape and lengths."""
        return hashlib.sha256(self.parent.tobytes() + self.length.tobytes()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Tree)
            and np.array_equal(self.parent, other.parent)
            and np.array_equal(self.length, other.length)
            and self.has_lengths == other.has_lengths
            and self.labels == other.labels
        )

    def __hash__(self) -> int:
        return hash(self.parent.tobytes())

    def __reduce__(self) -> tuple[Any, ...]:
        # Going through the constructor keeps the arrays read-only.
        return Tree, (self.parent, self.length, self.packed_labels, self.has_lengths, self.notes)

    def __repr__(self) -> str:
        return f"<Tree of {self.n_tips:,} tips and {self.n_nodes:,} nodes>"
