import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skerry_engines.kinds import Member, member_count, members, private_files
from skerry_model.engine import Glob
from tests.engines.island import engine_config

counts = st.integers(1, 300)


def test_a_process_is_exactly_its_command():
    engine = engine_config(command=["wsclean", "-name", "$HOME"])
    assert members(engine, python="python", local=False) == [Member("main", ["wsclean", "-name", "$HOME"], {})]
    assert private_files(engine) == {}


def test_an_unexpanded_glob_is_refused():
    with pytest.raises(ValueError, match="glob"):
        members(engine_config(command=["ls", Glob(glob="*")]), python="python", local=True)


@given(st.sampled_from(["process", "dask", "mpi"]), counts, counts, counts, st.booleans())
def test_members_are_counted_and_named(kind, workers, ranks, per_pod, local):
    engine = engine_config(kind=kind, workers=workers, ranks=ranks, ranks_per_pod=per_pod, python="m:f")
    first, *rest = members(engine, python="python", local=local)

    expected = {"process": 1, "dask": workers + 1, "mpi": len(range(0, ranks, per_pod))}[kind]
    assert member_count(engine) == len({member.name for member in (first, *rest)}) == expected
    assert (first.name, first.replaceable) == ("main", False)
    assert all(len(member.name) <= 12 and member.replaceable == (kind == "dask") for member in rest)


def test_ranks_in_pods_share_no_memory():
    for member in members(engine_config(kind="mpi", ranks=2, python="m:f"), python="python", local=False):
        assert member.env == {"UCX_TLS": "tcp,self", "MPIR_CVAR_CH4_CMA_ENABLE": "0"}


@pytest.mark.parametrize("module", ["skerry_engines.kinds", "skerry_engines.runtime.engine"])
def test_importing_loads_nothing_heavy(module):
    loaded = subprocess.check_output([sys.executable, "-c", f"import sys, {module}; print(*sys.modules)"], text=True)
    assert not {"cryptography", "dask", "fsspec", "kafka", "mpi4py", "numpy", "pyarrow"} & set(loaded.split())
