"""Where everything is kept in the Configuration Database."""

BLOCKS = "/skerry/blocks/"
CATALOGUE = "/skerry/catalogue/"
LEASES = "/skerry/leases/"
LEADER = "leader"
"""The name of the lease that the leading operator holds."""


def spec(block: str) -> str:
    return f"{BLOCKS}{block}/spec"


def status(block: str) -> str:
    return f"{BLOCKS}{block}/status"


def request(block: str) -> str:
    """On a laptop: what another process asks of the one that runs the block."""
    return f"{BLOCKS}{block}/request"


def history(block: str) -> str:
    """How long its stages took and how much they wrote. This outlives a run, but not the block."""
    return f"/skerry/history/{block}"


def events(block: str) -> str:
    return f"/skerry/events/{block}/"


def engines(block: str) -> str:
    return f"/skerry/engines/{block}/"


def islands(block: str) -> str:
    return f"/skerry/islands/{block}/"


def engine_config(block: str, instance: str) -> str:
    return f"{engines(block)}{instance}/config"


def engine_status(block: str, instance: str) -> str:
    return f"{engines(block)}{instance}/status"


def island_config(block: str, instance: str) -> str:
    return f"{islands(block)}{instance}/config"


def product(block: str, run: str, name: str) -> str:
    return f"{CATALOGUE}{block}/{run}/{name}"


def prefixes(block: str) -> list[str]:
    """All the keys of a block's run. Its history and its products outlive those."""
    return [events(block), engines(block), islands(block), f"{BLOCKS}{block}/"]
