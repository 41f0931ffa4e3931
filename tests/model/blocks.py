"""Short ways to write a block and hear what is wrong with it."""

import textwrap

import pytest

from skerry_model.compiler.manifest import read_manifests
from skerry_model.problems import Invalid

HEADER = "apiVersion: skerry.dev/v1alpha1\nkind: ProcessingBlock\nmetadata: {name: %s}\nspec:\n"


def block(spec, name="test"):
    """A manifest whose spec starts on line 5."""
    return HEADER % name + textwrap.indent(textwrap.dedent(spec).strip("\n"), "  ") + "\n"


def read(text, **parameters):
    return read_manifests(text if isinstance(text, bytes) else text.encode(), "b.yaml", parameters)


def problems(text, **parameters):
    with pytest.raises(Invalid) as raised:
        read(text, **parameters)
    return [str(each) for each in raised.value.problems]
