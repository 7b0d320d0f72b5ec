"""Runs test programs in children of a recorded process that has already imported PyTorch."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

SERVERS_KEPT = 10
servers = {}


class Server:
    def __init__(self, stalltrace, flags, command, **options):
        self.stalltrace = stalltrace
        self.traces = Path(tempfile.mkdtemp(prefix="stalltrace-test-"))
        self.process = subprocess.Popen(
            [stalltrace, "run", "-o", self.traces, *flags, "--", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            **options,
        )

    def run(self, argv, env, directory):
        """Leaves in `directory` what `stalltrace run` would have."""
        output = {name: self.traces / name for name in ("stdout", "stderr")}
        request = {"argv": argv, "env": env} | output
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        status = int(self.process.stdout.readline())
        subprocess.run([self.stalltrace, "report", self.traces], capture_output=True)
        directory.mkdir(parents=True)
        for path in self.traces.glob("*.trace"):
            shutil.move(path, directory)
        for path in self.traces.glob("names.json"):
            shutil.copy(path, directory)
        texts = [path.read_text(errors="replace") for path in output.values()]
        for path in output.values():
            path.unlink()
        return subprocess.CompletedProcess(argv, status, *texts)

    def close(self):
        self.process.communicate()
        shutil.rmtree(self.traces)


def server_for(stalltrace, flags, command, env, cwd):
    key = repr((flags, command, sorted(env.items())))
    server = servers.pop(key, None) or Server(stalltrace, flags, command, env=env, cwd=cwd)
    servers[key] = server
    if len(servers) > SERVERS_KEPT:
        servers.pop(next(iter(servers))).close()
    return server


def close_all():
    while servers:
        servers.popitem()[1].close()
