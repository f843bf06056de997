"""Runs a sweep through `nightbench slurm` on a Slurm of one node. The group `slurm` gives it namespaces.

slurm_cluster.py NIGHTBENCH
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CONFIG = """ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={0}/munge.socket
StateSaveLocation={0}/state
SlurmdSpoolDir={0}/spool
SlurmctldPidFile={0}/slurmctld.pid
SlurmdPidFile={0}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=n1 NodeAddr=127.0.0.1 CPUs=2 Gres=gpu:4
PartitionName=night Nodes=n1 Default=YES State=DOWN
"""
# Told to stop, it exits with 0, as if it had done its work.
JOB = (
    'trap "exit 0" TERM; echo "$SLURM_ARRAY_JOB_ID"_"$SLURM_ARRAY_TASK_ID" >> ran; '
    'until [ -e go ]; do sleep 0.05; done; echo "whole on $(nproc) CPU and GPUs [$CUDA_VISIBLE_DEVICES]"'
)


def output(*words: str) -> str:
    return subprocess.check_output(words, text=True).strip()


def start(*words: str) -> None:
    with Path(f"{Path(words[0]).name}.log").open("w") as log:
        subprocess.Popen(words, stdout=log, stderr=log)


def wait_until(what: str, holds: Callable[[], object]) -> None:
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline, f"never happened: {what}"
        time.sleep(0.1)
    print(f"ok: {what}", flush=True)


def start_slurm(folder: Path) -> None:
    output("ip", "link", "set", "lo", "up")
    output("ip", "addr", "add", "127.0.0.2/8", "dev", "lo")
    (folder / "slurm.conf").write_text(CONFIG.format(folder))
    for index in range(4):
        (folder / f"nvidia{index}").symlink_to("/dev/null")
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/nvidia[0-3]\n")
    output("mungekey", "-c", "-k", f"{folder}/key")
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("pid", "seed")]
    start("munged", "-F", "-f", f"--key-file={folder}/key", "-S", f"{folder}/munge.socket", *files)
    wait_until("munge is up", (folder / "munge.socket").exists)
    start("slurmctld", "-D")
    start("slurmd", "-D", "-N", "n1")
    wait_until("the node is idle", lambda: subprocess.getoutput("sinfo -h -o %t") == "idle")


def check(program: str, folder: Path) -> None:
    def rows(*words: str) -> Any:
        return json.loads(output(program, *words, "--format", "json"))

    def ran() -> list[str]:
        return (folder / "ran").read_text().split()

    (folder / "ran").touch()
    sweep = {"params": {"engine": "command", "command": ["sh", "-c", JOB]}, "run_on": {"wait": "1s"}}
    (folder / "s.yaml").write_text(json.dumps(sweep | {"trials": 6, "reruns": 0}))
    start(program, "coordinator", "--listen", "tcp://127.0.0.1:0", "--lease", "10m")
    slurm = [program, "slurm", "s.yaml", "--allow-commands", "--idle-for", "3s", "--time-limit", "10m"]
    refused = subprocess.run([*slurm, "--partition", "none"], capture_output=True, text=True)
    assert refused.returncode == 3 and "partition" in refused.stderr and rows("status") == [], refused.stderr

    output(*slurm, "--agents", "2", "--partition", "night", "--tag", "lab")
    past_its_own_wait = time.monotonic() + 4
    wait_until("the agents are queued", lambda: time.monotonic() > past_its_own_wait)
    assert (rows("status")[0]["state"], rows("status")[0]["done"]) == ("waiting", 0)
    output("scontrol", "update", "PartitionName=night", "State=UP")
    wait_until("two agents share the node and the home folder", lambda: len(rows("agents")) == 2)
    wait_until("a job is running", ran)
    assert "nb1-" not in output("ps", "axeww")

    output("scancel", ran()[0])
    wait_until("the other agent goes on", lambda: len(ran()) == 2)
    (folder / "go").touch()
    wait_until("the sweep finishes, well within a lease", lambda: rows("status")[0]["state"] == "finished")
    wait_until("the idle agent exits", lambda: not output("squeue", "-h"))
    assert len(ran()) == 7, ran()

    output(*slurm, "--wait")
    results = rows("sql", "SELECT * FROM results")
    assert [(row["status"], row["machine_name"]) for row in results] == [("ok", "n1")] * 12, results
    assert len({(row["machine_id"], row["hardware_class"]) for row in results}) == 1
    for row in results:
        assert "whole on 1 CPU and GPUs []" in output(program, "logs", row["result_id"])
    assert len(rows("agents")) == 2
    print("ok: nothing was lost, and a later allocation was the same machine and agent")


def check_gpus(program: str, folder: Path) -> None:
    """Slurm gives out four stand-ins, and a fake of the driver's library describes them."""
    command = ["sh", "-c", 'echo "{gpu_count} $CUDA_VISIBLE_DEVICES" >> gpus']
    params = {"engine": "command", "command": command, "device": "cuda"}
    sweep = {"params": params, "matrix": {"gpu_count": [1, 3]}, "trials": 1, "reruns": 0}
    (folder / "g.yaml").write_text(json.dumps(sweep))
    exported = f"--sbatch=--export=ALL,FAKE_GPUS=4,LD_LIBRARY_PATH={Path(program).parent / 'fakes'}"
    wait_until("the queue is empty", lambda: not output("squeue", "-h"))
    output(program, "slurm", "g.yaml", "--allow-commands", "--cpus", "1", exported, "--wait")
    seen = dict(line.split() for line in (folder / "gpus").read_text().splitlines())
    assert {count: len(set(gpus.split(","))) for count, gpus in seen.items()} == {"1": 1, "3": 3}, seen
    assert "GPU-d" not in seen["3"], seen
    print("ok: the agent asked for the sweep's three GPUs, and one job had them all")


def main(program: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.chdir(folder)
        for variable in [key for key in os.environ if key.startswith(("NIGHTBENCH_", "XDG_"))]:
            del os.environ[variable]
        os.environ.update(
            HOME=name, NIGHTBENCH_LOCK_DIR=name, SLURM_CONF=f"{name}/slurm.conf", CUDA_VISIBLE_DEVICES="0"
        )
        try:
            start_slurm(folder)
            check(program, folder)
            check_gpus(program, folder)
        except Exception:
            for log in folder.rglob("*.log"):
                print(f"--- {log.name}\n{log.read_text()[-2000:]}")
            raise


if __name__ == "__main__":
    main(sys.argv[1])
