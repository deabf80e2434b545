"""Trees and forests as flat arrays: reading, writing and operations on them."""

from simstudy.trees.files import read_trees, write_trees
from simstudy.trees.forest import Forest, Trees, as_forest
from simstudy.trees.operations import drop_extinct, extract_clade, graft, prune, rescale
from simstudy.trees.tree import Tree

__all__ = [
    "Forest",
    "Tree",
    "Trees",
    "as_forest",
    "drop_extinct",
    "extract_clade",
    "graft",
    "prune",
    "read_trees",
    "rescale",
    "write_trees",
]
