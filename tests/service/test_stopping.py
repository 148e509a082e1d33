import os
import signal
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
NOT_UNDER_NOHUP = "import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)"
SERVE_AND_RETURN = """
import os, signal, sys
from uvicorn.supervisors import Multiprocess
from geoie.service import serve

def handlers():
    return {number: signal.getsignal(number) for number in signal.Signals}

Multiprocess.init_processes = lambda self: os.kill(os.getpid(), signal.SIGINT)
before = handlers()
serve(sys.argv[1], port=0, workers=2)
assert handlers() == before
"""


def test_several_workers_leave_the_signal_handlers_as_they_were(model_files):
    command = [sys.executable, "-c", SERVE_AND_RETURN, model_files["popular"]]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_a_hang_up_stops_the_service_cleanly(start, model_files, workers):
    service = start(model_files["popular"], "--workers", workers, prelude=NOT_UNDER_NOHUP)
    service.items(user="7")
    service.process.send_signal(signal.SIGHUP)
    assert service.process.wait(60) == 0
    assert list(service.scratch.iterdir()) == []
    assert "Traceback" not in service.log


def test_the_next_command_removes_only_a_killed_services_folder(start, model_files, cli):
    service = start(model_files["popular"])

    def left_after_a_command():
        cli("inspect", "absent.csv", ok=False, env={**os.environ, "TMPDIR": str(service.scratch)})
        return len(list(service.scratch.iterdir()))

    assert left_after_a_command() == 1
    service.process.kill()
    service.process.wait()
    assert left_after_a_command() == 0
