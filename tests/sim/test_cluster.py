import subprocess
import sys

PROBE = """
import os
from pathlib import Path
from uavlit.io.cluster import ray_cluster

home = os.environ["HOME"]
with ray_cluster(num_cpus=1, object_store_memory=100_000_000) as ray:
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    assert os.environ["HOME"] == ray.get(ray.remote(lambda: str(Path.home())).remote()) == home
    with ray_cluster():
        pass
    assert ray.is_initialized()
assert not ray.is_initialized()
"""


def test_a_private_ray_stays_on_loopback_and_leaves_workers_their_home():
    subprocess.run([sys.executable, "-c", PROBE], check=True)
