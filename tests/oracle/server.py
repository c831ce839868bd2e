"""Imports Paddle once, then hands each request to a forked worker, which may die without harm.

One worker stays warm for each module's tasks until one fails: the fuzzer's misshapen calls spoil its memory.
Other functions may change Paddle's global state, so each gets a worker of its own.
"""

import contextlib
import importlib
import os
import pickle
import signal
import sys
import tempfile
import traceback
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait

import cloudpickle

TIME_LIMIT = 600  # seconds for one request
JOBS_PER_WORKER = 500  # Paddle never frees some of what a program allocates


class Worker:
    def __init__(self, client):
        self.client = client
        self.jobs = 0
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        self.line, theirs = Pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                client.close()
                self.line.close()
                os.dup2(self.log.fileno(), 1)
                os.dup2(self.log.fileno(), 2)
                while True:
                    theirs.send_bytes(perform(theirs.recv_bytes()))
            finally:
                os._exit(0)
        theirs.close()

    def ask(self, job):
        """(whether it went well, the pickled reply)."""
        self.jobs += 1
        self.has_died = False
        with contextlib.suppress(EOFError, ConnectionError):
            self.line.send_bytes(job)
            # The client speaks only after an answer, so a readable client has hung up.
            if self.line in wait([self.line, self.client], TIME_LIMIT):
                reply = self.line.recv_bytes()
                return reply[:1] == b"+", reply[1:]
        # Only a death is worth a second try: a hang, or a client that has gone, is not.
        self.has_died = self.line.poll()
        self.log.seek(0)
        output = self.log.read()[-3000:].decode(errors="replace")
        return False, pickle.dumps(("crash", f"Paddle died or hung. Its last output:\n{output}"))

    def end(self):
        os.kill(self.pid, signal.SIGKILL)
        os.waitpid(self.pid, 0)
        self.line.close()
        self.log.close()


def perform(job):
    try:
        folder, function, args, kwargs = pickle.loads(job)
        os.chdir(folder)
        return b"+" + cloudpickle.dumps(("ok", function(*args, **kwargs)))
    except Exception:
        return b"-" + pickle.dumps(("error", traceback.format_exc()))


def serve(client):
    warm = {}
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            is_isolated, module, job = client.recv()
            with contextlib.suppress(Exception):  # spares each worker the import; workers report faults
                importlib.import_module(module)
            worker = Worker(client) if is_isolated else warm.pop(module, None) or Worker(client)
            went_well, reply = worker.ask(job)
            if not went_well and worker.jobs > 1 and worker.has_died:
                worker.end()  # an earlier job may have damaged its memory
                worker = Worker(client)
                went_well, reply = worker.ask(job)
            if is_isolated or not went_well or worker.jobs == JOBS_PER_WORKER:
                worker.end()
            else:
                warm[module] = worker
            client.send_bytes(reply)
    for worker in warm.values():
        worker.end()


if __name__ == "__main__":
    # Its crash handler allocates, and so hangs where the crash is inside the allocator.
    importlib.import_module("paddle").disable_signal_handler()
    serve(Connection(int(sys.argv[1])))
    os._exit(0)  # Paddle's own exit handlers take a while
