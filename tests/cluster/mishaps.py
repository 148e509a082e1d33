"""Real workers, with something going wrong at one chosen task."""

import os
import signal


class Interrupted(Exception):
    pass


class Watched:
    """Notes the name of each task. `mishap` may replace the `nth` task with that `name`."""

    def __init__(self, workers, name=None, nth=0, mishap=None):
        self.count, self.threads, self.names = workers.count, workers.threads, []
        self._workers, self._chosen, self._mishap = workers, (name, nth), mishap

    def submit(self, work, *arguments, **options):
        self.names.append(work.__name__)
        if (work.__name__, self.names.count(work.__name__)) == self._chosen:
            work = self._mishap(work)
        return self._workers.submit(work, *arguments, **options)

    def map(self, work, jobs):
        return type(self._workers).map(self, work, jobs)


def interrupt(work):
    raise Interrupted


def worker_dies(marker):
    """The first process to do the task is killed before it hands over the result."""

    def mishap(work):
        def doomed(*arguments):
            result = work(*arguments)
            if not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return doomed

    return mishap
