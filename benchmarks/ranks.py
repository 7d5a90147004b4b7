"""Train under torchrun on this machine, with each rank's peak memory and the test MRR.

    python benchmarks/ranks.py RANKS DATA [OPTIONS OF kgweave train]...

Memory leaves out mapped files, which the system takes back when it needs to.
"""

import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import psutil


def main(ranks: str, *arguments: str) -> None:
    launch = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={ranks}"]
    launch += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    peaks, start = defaultdict(float), time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "model")
        command = [*launch, "-m", "kgweave", "train", *arguments, "--out", out]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with suppress(psutil.Error, KeyError):
                    for child in psutil.Process(process.pid).children():
                        rank, memory = child.environ()["RANK"], child.memory_info()
                        peaks[rank] = max(peaks[rank], (memory.rss - memory.shared) / 2**30)
                time.sleep(0.2)
        result = {"seconds": round(time.monotonic() - start), "GiB": dict(peaks)}
        command = [*launch, "-m", "kgweave", "evaluate", out, "--json", "--relation-triples=0"]
        result["mrr"] = json.loads(subprocess.check_output(command))["mrr"]
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
