"""Which imports a pool's items may share. Each is tried in an interpreter of its own, as a worker does."""

import subprocess
import sys

import pytest

WORKER = """
import os, sys
from skerry_engines.pool.warming import warm_up
if sys.argv[1:]:
    sys.exit(f"afresh, since {sys.argv[1]}")
warm_up("stage:work")
for item in range(2):
    if not os.fork():
        print(sys.modules["stage"].work(), flush=True)
        os._exit(0)
    os.wait()
"""


def warm(folder, code):
    (folder / "stage.py").write_text(f"def work(): pass\n{code}")
    return subprocess.run([sys.executable, "-B", "-c", WORKER], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("import random\nclass Noise: sources = [{'a': (random.Random(),)}]", "share the Random"),
        ("import random\ndraw = (lambda rng: lambda: rng.random())(random.Random(1))", "share the Random"),
        ("import random, gc\ndef f(rng=random.Random()): pass\ngc.freeze()", "share the Random"),
        ("import random, functools\nf = functools.cache(lambda: random.Random()); f()", "share the Random"),
        ("import random, json\njson.hidden = random.Random()", "share the Random"),
        ("import _random\nhidden = {'a': (_random.Random(),)}", "share the Random"),
        ("import numpy\nnormal = numpy.random.default_rng().normal", "they must not share the"),
        ("import numpy\nrngs = numpy.array([numpy.random.RandomState()])", "they must not share the"),
        ("import numpy\nseeds = [numpy.random.SeedSequence()]", "share the SeedSequence"),
        ("class Engine:\n def manual_seed(self): pass\nengines = [Engine()]", "share the Engine"),
        ("import tempfile\nfolders = [tempfile.TemporaryDirectory(dir='.')]", "share the TemporaryDirectory"),
        ("import numpy\nnoise = numpy.random.normal(size=3)", "draws from `numpy.random`"),
        ("import numpy, time\nnumpy.random.seed(int(time.time()))", "draws from `numpy.random`"),
        ("import numpy\nnumpy.random.set_bit_generator(numpy.random.MT19937(2**127))", "`numpy.random`"),
        ("import numpy\nnoise = numpy.random.default_rng().normal(size=3)", "stage draws random numbers"),
        ("import random\nseed = random.Random().getrandbits(32)", "stage draws random numbers"),
        ("import tempfile\nfolder = tempfile.mkdtemp(dir='.')", "stage draws random numbers"),
        ("import uuid\nname = uuid.uuid4()", "stage draws random numbers"),
    ],
)
def test_random_state_is_found_wherever_it_lies(tmp_path, code, why):
    assert why in warm(tmp_path, code).stderr


@pytest.mark.parametrize(
    "code",
    [
        "from numpy.random import normal as work",
        "import numpy\nwork = numpy.random.get_bit_generator().random_raw",
        "import multiprocessing, secrets, asyncio\nfrom random import random as work",
        "import tempfile\ntempfile.gettempdir()\nwork = tempfile.mktemp",
        "from os import urandom\ndef work(): return urandom(8)",
    ],
)
def test_an_ordinary_import_is_shared_and_items_draw_apart(tmp_path, code):
    done = warm(tmp_path, code)
    assert (done.stderr, len(set(done.stdout.splitlines()))) == ("", 2)
