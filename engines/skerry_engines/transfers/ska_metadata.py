"""A product's description for the SKA's tools, in the form of the library ska-sdp-dataproduct-metadata."""

import math
from collections import Counter

import yaml

from skerry_model.product import DATA_FOLDER, Product

INTERFACE = "http://schema.skao.int/ska-data-product-meta/0.1"


def ska_metadata(product: Product) -> bytes:
    """Its files are the top-level entries of the data folder, so that a Measurement Set counts as one."""
    sizes = Counter(dict.fromkeys((folder.partition("/")[0] for folder in product.empty_folders), 0))
    sizes.update(dict.fromkeys((link.path.partition("/")[0] for link in product.links), 0))
    for file in product.files:
        sizes[file.path.partition("/")[0]] += file.size
    checksums = {file.path: {"sha256": file.sha256} for file in product.files if file.path in sizes}
    stage = product.name.rpartition(".")[0]
    images = [image for each in product.provenance.stages if each.stage == stage for image in each.images]
    execution_block = str(product.parameters.get("execution_block") or product.block)
    document = {
        "interface": INTERFACE,
        "execution_block": execution_block,
        "context": {
            name: value
            for name in ("observer", "intent", "notes")
            if isinstance(value := product.parameters.get(name), str)
        },
        "config": {
            "processing_block": product.block,
            "processing_script": stage,
            "image": images[0] if images else None,
            "version": None,
            "cmdline": None,
            "commit": None,
        },
        "files": [
            {"path": f"{DATA_FOLDER}/{name}", "description": product.name, "size": _kilobytes(size)}
            | {"status": "done", "crc": None, **checksums.get(name, {})}
            for name, size in sorted(sizes.items())
        ],
        "obscore": {"obs_id": execution_block, "access_estsize": _kilobytes(sizes.total())},
    }
    return yaml.dump(document, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, encoding="utf-8")


def _kilobytes(size: int) -> int:
    return math.ceil(size / 1000)
