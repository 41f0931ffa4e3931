"""Folders as dicts: bytes for a file, None for a folder."""

OBSERVATION = {
    "table.dat": b"table",
    "empty": b"",
    "SORTED_TABLE": None,
    "ANTENNA [1]": None,
    "ANTENNA [1]/é *?#%41'&.f0": bytes(range(256)) * 100,
}


def write_tree(root, tree):
    root.mkdir(parents=True, exist_ok=True)
    for name, content in tree.items():
        (root / name).mkdir() if content is None else (root / name).write_bytes(content)
    return root


def read_tree(root):
    return {str(path.relative_to(root)): None if path.is_dir() else path.read_bytes() for path in root.rglob("*")}
