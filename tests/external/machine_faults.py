"""A fleet under real network and disk faults. The group `namespaces` starts it in namespaces of its own.

machine_faults.py NIGHTBENCH [--full]
"""

import contextlib
import hashlib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

PROGRAM = sys.argv[1]
FULL = "--full" in sys.argv
ADDRESS = "10.77.0.1"


def shell(*lines: str) -> None:
    for line in lines:
        subprocess.run(line.split(), check=True)


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 600
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.02)


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"{what}: {found}, not {wanted}")


def make_far_host() -> None:
    shell(
        "mount -t tmpfs none /run",
        "ip link set lo up",
        "ip netns add far",
        "ip link add near type veth peer name far netns far",
        f"ip addr add {ADDRESS}/24 dev near",
        "ip link set near up",
        "ip -n far addr add 10.77.0.2/24 dev far",
        "ip -n far link set far up",
    )


def lose_packets(percent: int) -> None:
    """Each way, as they arrive, so that the sender's kernel knows nothing of it."""
    chosen = "" if percent == 100 else f"numgen random mod 100 < {percent}"
    rule = f"meta l4proto tcp {chosen} counter drop" if percent else ""
    rules = f"flush ruleset\ntable ip t {{\nchain c {{\ntype filter hook input priority 0\n{rule}\n}}\n}}\n"
    for prefix in ([], ["ip", "netns", "exec", "far"]):
        subprocess.run([*prefix, "nft", "-f", "-"], input=rules, text=True, check=True)


def packets_lost() -> int:
    return int(subprocess.check_output(["nft", "list", "ruleset"], text=True).split("packets ")[1].split()[0])


def bytes_sent() -> int:
    (link,) = json.loads(subprocess.check_output(["ip", "-s", "-j", "link", "show", "near"]))
    return int(link["stats64"]["tx"]["bytes"])


def peak_memory(process: subprocess.Popen[bytes]) -> int:
    return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


class Fleet:
    """A coordinator here, and agents on the far host. Every process is killed at the end."""

    def __init__(self, folder: Path, running: contextlib.ExitStack) -> None:
        self.folder = folder
        self.running = running
        self.database = ["--db", str(folder / "db" / "results.db")]

    def start(self, name: str, *command: str) -> subprocess.Popen[bytes]:
        environment = os.environ | {"NIGHTBENCH_LOCK_DIR": str(self.folder / f"{name}.locks")}
        with (self.folder / f"{name}.log").open("ab") as log:
            process = self.running.enter_context(subprocess.Popen(command, stderr=log, env=environment))
        self.running.callback(process.kill)
        return process

    def mount(self, name: str, size: str) -> None:
        disk = self.folder / name
        disk.mkdir()
        shell(f"mount -t tmpfs -o size={size} none {disk}")
        self.running.callback(shell, f"umount --lazy {disk}")

    def start_coordinator(self) -> subprocess.Popen[bytes]:
        listen = f"tcp://{ADDRESS}:7700"
        return self.start(
            "coordinator", PROGRAM, "coordinator", "--listen", listen, "--lease", "4s", *self.database
        )

    def start_agent(self, name: str) -> subprocess.Popen[bytes]:
        """It does not see the folder `models`."""
        home = self.folder / name
        hiding = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', str(self.folder / "models")]
        options = [
            "--name",
            name,
            "--state-dir",
            str(home),
            "--cache-dir",
            str(home / "cache"),
            "--allow-commands",
        ]
        agent = self.start(
            name,
            "ip",
            "netns",
            "exec",
            "far",
            *hiding,
            PROGRAM,
            "agent",
            "--join",
            self.ask("invite"),
            *options,
        )
        wait_until("the agent joins", lambda: "connected to" in self.log(name))
        return agent

    def log(self, name: str) -> str:
        return (self.folder / f"{name}.log").read_text()

    def ask(self, *arguments: str) -> str:
        return subprocess.check_output([PROGRAM, *arguments, *self.database], text=True).strip()

    def submit(self, script: str, jobs: int, **params: str) -> None:
        command = ["sh", "-c", f"echo >> ran; {script}"]
        sweep = {"params": {"engine": "command", "command": command, **params}, "trials": jobs, "reruns": 0}
        (self.folder / "sweep.yaml").write_text(json.dumps(sweep))
        self.ask("submit", str(self.folder / "sweep.yaml"))

    def status(self) -> dict[str, Any]:
        return dict(json.loads(self.ask("status", "last", "--format", "json"))[0])

    def sql(self, query: str) -> list[Any]:
        return [
            value for row in json.loads(self.ask("sql", query, "--format", "json")) for value in row.values()
        ]

    def runs(self) -> int:
        return (self.folder / "ran").stat().st_size

    def expect_one_result_each(self, jobs: int) -> None:
        wait_until("the sweep ends", lambda: self.status()["state"] == "finished")
        expect(
            "results",
            self.sql(
                "SELECT count(*) AS a, count(DISTINCT trial) AS b, sum(status = 'ok') AS c FROM results"
            ),
            [jobs] * 3,
        )
        expect("integrity", self.sql("PRAGMA integrity_check"), ["ok"])


def partition_and_loss(fleet: Fleet) -> str:
    jobs = 400 if FULL else 60
    fleet.start_coordinator()
    for name in ("one", "two"):
        fleet.start_agent(name)
    fleet.submit("sleep 0.1", jobs)
    wait_until("some jobs end", lambda: fleet.status()["done"] >= 5)
    lose_packets(100)
    wait_until(
        "both sides notice",
        lambda: fleet.log("coordinator").count(" left") == 2 and "no answer" in fleet.log("one"),
    )
    before = fleet.status()["done"]
    lose_packets(20)
    fleet.expect_one_result_each(jobs)
    expect("jobs were left, and packets were lost", before < jobs / 2 and packets_lost() > 0, True)
    return (
        f"{jobs} jobs in {fleet.runs()} runs; {jobs - before} of them while a fifth of the packets were lost"
    )


def cut_transfer(fleet: Fleet) -> str:
    size = 10**9 if FULL else 200 * 10**6
    digest = hashlib.sha256()
    noise = random.Random(0).randbytes(10**6 - 8)
    with (fleet.folder / "models" / "model.gguf").open("wb") as file:
        for index in range(size // 10**6):
            digest.update(block := index.to_bytes(8, "little") + noise)
            file.write(block)

    def fetched() -> int:
        return sum(file.stat().st_size for file in fleet.folder.glob("one/cache/checkpoints/*/partial"))

    coordinator = fleet.start_coordinator()
    agent = fleet.start_agent("one")
    sent = bytes_sent()
    fleet.submit("sha256sum {model} > seen", 2, model="models/model.gguf")
    wait_until("a fifth has come", lambda: fetched() > size / 5)
    lose_packets(100)
    wait_until("the coordinator notices", lambda: " left" in fleet.log("coordinator"))
    cut_at = fetched()
    coordinator.kill()
    coordinator.wait()
    coordinator = fleet.start_coordinator()
    lose_packets(0)
    wait_until("it goes on", lambda: fetched() > cut_at + size / 5)
    agent.kill()
    agent.wait()
    killed_at = fetched()
    agent = fleet.start_agent("one")
    fleet.expect_one_result_each(2)
    share = (bytes_sent() - sent) / size
    memory = max(peak_memory(agent), peak_memory(coordinator))
    expect(
        "the hashes",
        {(fleet.folder / "seen").read_text()[:64], *fleet.sql("SELECT checkpoint_sha256 FROM results")},
        {digest.hexdigest()},
    )
    expect(
        "both cuts fell inside it, and it did not start over",
        cut_at < killed_at < size and 1 < share < 1.19,
        True,
    )
    expect("leases lost while it streamed", fleet.log("coordinator").count(" left"), 1)
    return (
        f"{size // 10**6} MB, cut at {cut_at / size:.0%} and {killed_at / size:.0%}; "
        f"{share:.3f} times its size was sent, and the larger process peaked at {memory / 10**6:.0f} MB"
    )


@contextlib.contextmanager
def filled(disk: Path) -> Iterator[None]:
    with contextlib.suppress(OSError), (disk / "filler").open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))
    yield
    (disk / "filler").unlink()


def full_disks(fleet: Fleet) -> str:
    jobs = 40
    for name in ("db", "one"):
        fleet.mount(name, "40m")
    fleet.start_coordinator()
    fleet.start_agent("one")
    event = '{"event":"samples","metric":"m","unit":"s","values":[1]}'
    # The write of the event may fail unnoticed, and must not leave a result without it.
    fleet.submit(f"sleep 0.1; echo '{event}' > $NIGHTBENCH_EVENTS; true", jobs)

    def fill(disk: str, process: str, after: int) -> None:
        wait_until("some jobs end", lambda: fleet.status()["done"] >= after)
        with filled(fleet.folder / disk):
            wait_until(
                f"{process} pauses", lambda: "is paused: " in fleet.log(process).split("connected to")[-1]
            )
            wait_until("status says why", lambda: "is full" in (fleet.status()["waiting"] or ""))

    fill("db", "coordinator", 3)
    fill("one", "one", 15)
    fleet.expect_one_result_each(jobs)
    expect("results with their metric", fleet.sql("SELECT count(*) FROM metrics WHERE metric = 'm'"), [jobs])
    return f"{jobs} jobs in {fleet.runs()} runs"


def import_without_room(fleet: Fleet) -> str:
    results = 10_000
    file = fleet.folder / "hyperfine.json"
    rows = [{"command": f"c{row}", "mean": 1, "times": [1], "exit_codes": [0]} for row in range(results)]
    file.write_text(json.dumps({"results": rows}))

    def resize(size: str) -> None:
        shell(f"mount -o remount,size={size} {fleet.folder / 'db'}")

    def start_import(name: str) -> subprocess.Popen[bytes]:
        return fleet.start(name, PROGRAM, "import", str(file), *fleet.database)

    def stored() -> int:
        return int(fleet.sql("SELECT count(*) FROM results")[0])

    def staged(pattern: str) -> list[Path]:
        return list(fleet.folder.glob(f"db/results.db-state/imports/{pattern}"))

    fleet.mount("db", "90m")
    fleet.start_coordinator()
    fleet.ask("invite")
    expect(
        "a refusal", (start_import("refused").wait() != 0, "free for" in fleet.log("refused")), (True, True)
    )
    wait_until("the refused file is gone", lambda: not staged("*"))
    expect("results of the refused file", stored(), 0)

    resize("400m")
    waiting = start_import("waiting")
    wait_until("the file is accepted", lambda: staged("*.accepted"))
    resize("90m")
    expect("a wait", (waiting.wait() != 0, "goes on by itself" in fleet.log("waiting")), (True, True))
    expect(
        "one behind it", (start_import("behind").wait() != 0, "again" in fleet.log("behind")), (True, True)
    )
    expect("what is staged", len(staged("*")), 2)
    before = stored()
    expect("results were left", before < results, True)
    resize("400m")
    wait_until("the import ends", lambda: not staged("*"))
    expect("results", stored(), results)
    fleet.ask("verify")
    return f"{results - before} of {results} results waited for room"


def main() -> int:
    make_far_host()
    failed = 0
    for check in (partition_and_loss, cut_transfer, full_disks, import_without_room):
        lose_packets(0)
        with tempfile.TemporaryDirectory() as temporary, contextlib.ExitStack() as running:
            os.environ["NIGHTBENCH_CACHE_DIR"] = f"{temporary}/cache"
            Path(temporary, "models").mkdir()
            try:
                print(f"ok     {check.__name__}: {check(Fleet(Path(temporary), running))}", flush=True)
            except (AssertionError, TimeoutError, subprocess.CalledProcessError) as error:
                failed += 1
                print(
                    f"FAILED {check.__name__}: {error!r}",
                    *(log.read_text()[-2000:] for log in Path(temporary).glob("*.log")),
                    sep="\n",
                )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
