"""What the manual's pages hold."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page].read_text(), re.S)


def commands(page):
    lines = "".join(examples(page, "sh")).replace("\\\n", "").splitlines()
    return [command for line in lines if (command := re.sub(r"\s+#.*", "", line).strip())]
