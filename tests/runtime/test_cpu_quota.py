"""A container's CPU quota, imitated by control-group files in a private mount namespace."""

import os
import subprocess
import sys

import pytest

COUNT = "from geoie.runtime.threads import thread_count; print(thread_count())"
UNSHARE = ["unshare", "--map-root-user", "--mount"]
VERSION_1 = "mkdir cpu; echo {} >cpu/cpu.cfs_quota_us; echo 100000 >cpu/cpu.cfs_period_us"
VERSION_2 = "echo {} 100000 >cpu.max"


@pytest.fixture(scope="module")
def cores():
    if sys.platform != "linux" or subprocess.run([*UNSHARE, "true"]).returncode:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("no mount namespaces")
    return len(os.sched_getaffinity(0))


@pytest.mark.parametrize(
    ("files", "allowed"),
    [
        (VERSION_2.format(100_000), 1),
        (VERSION_2.format(20_000), 1),
        (VERSION_2.format(150_000), 2),
        (VERSION_2.format(900_000_000), 9000),
        (VERSION_2.format("max"), None),
        (VERSION_1.format(100_000), 1),
        (VERSION_1.format(-1), None),
    ],
)
def test_the_default_thread_count_follows_the_quota(cores, files, allowed):
    script = f'mount -t tmpfs none /sys/fs/cgroup; (cd /sys/fs/cgroup; {files}); exec "$@"'
    command = [*UNSHARE, "sh", "-ec", script, "sh", sys.executable, "-c", COUNT]
    assert int(subprocess.check_output(command)) == min(cores, allowed or cores)
