"""Everything public has a NumPy-style docstring. Its examples run as doctests."""

import functools
import importlib
import inspect
import re

import pytest

from nearwood._index.lookup import Lookup

# What `make docs` shows.
MODULES = ["", ".metrics", ".nodes", ".explain", ".spatial", ".neighbors", ".plot", ".distributed"]
ONLY_RETURNED = {"Lookup", "cKDTreeNode", "leafnode", "innernode"}  # users never construct these


def is_ours(item):
    return str(getattr(item, "__module__", None)).startswith("nearwood")


def members(kind):
    """The public methods and properties that nearwood gives a class, wherever it defines them."""
    for base in filter(is_ours, kind.__mro__):
        for name in vars(base):
            if name == "__call__" or not name.startswith("_"):
                yield name, getattr(kind, name, None)


def public():
    exported = [Lookup]
    for name in MODULES:
        module = importlib.import_module(f"nearwood{name}")
        exported += filter(is_ours, (getattr(module, own) for own in module.__all__))
    for item in exported:
        name = f"{item.__module__}.{item.__qualname__}"
        yield name, item
        if inspect.isclass(item):
            for own, member in members(item):
                yield f"{name}.{own}", member


PUBLIC = dict(public())
CALLED = {name: item for name, item in PUBLIC.items() if callable(item) and is_ours(item)}


def sections(item):
    _, *parts = re.split(r"^(\w+)\n-{3,}\n", inspect.getdoc(item) or "", flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def names_in(section):
    """The names that begin an entry, as in `k, eps : float`."""
    entries = re.findall(r"^(\w[\w, ]*?)(?: :.*)?$", section, re.MULTILINE)
    return {name for entry in entries for name in entry.split(", ")}


@pytest.mark.parametrize("name", CALLED)
def test_a_docstring_has_parameters_returns_and_an_example(name):
    item = CALLED[name]
    found, signature = sections(item), inspect.signature(item)
    assert ">>>" in found.get("Examples", "")
    parameters = {own for own in signature.parameters if own != "self" and own[0] != "_"}
    described = names_in(found.get("Parameters", ""))
    if not inspect.isclass(item):
        assert parameters == described
        assert signature.return_annotation in (None, "None") or found.keys() & {"Returns", "Yields"}
    elif item.__name__ not in ONLY_RETURNED:
        assert parameters <= described | names_in(found.get("Attributes", ""))


def test_every_property_says_what_it_is():
    kinds = (property, functools.cached_property)
    properties = {name: item for name, item in PUBLIC.items() if isinstance(item, kinds)}
    assert "nearwood.KDTree.root" in properties
    assert [name for name, item in properties.items() if not inspect.getdoc(item)] == []
