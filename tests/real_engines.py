"""Starting a real vLLM and a real llama.cpp on a CPU, on the loopback address."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

ROOT = Path(__file__).parents[1]
VLLM_PYTHON = ROOT / ".venv-vllm" / "bin" / "python"
BESIDE_VLLM = "it needs an older torch or transformers, so `make test-models-beside-vllm` runs this"
LLAMA_SERVER = ROOT / ".cache" / "llama" / "bin" / "llama-server"


def vllm_environment(folder, *, masks):
    """Masks need the newer model runner, whose Triton kernels run on a CPU only in the slow interpreter."""
    settings = "VLLM_NO_USAGE_STATS=1 DO_NOT_TRACK=1 VLLM_HOST_IP=127.0.0.1 GLOO_SOCKET_IFNAME=lo"
    settings += " VLLM_CPU_KVCACHE_SPACE=1 VLLM_CPU_OMP_THREADS_BIND=nobind"
    paths = [ROOT]
    if masks:
        settings += " VLLM_TARGET_DEVICE=cpu CUDA_VISIBLE_DEVICES= TRITON_INTERPRET=1 VLLM_USE_V2_MODEL_RUNNER=1"
        # vLLM turns Triton off where its version has "cpu" in it.
        metadata = Path(folder) / "site" / "vllm-0.32.0.dist-info" / "METADATA"
        metadata.parent.mkdir(parents=True, exist_ok=True)
        metadata.write_text("Metadata-Version: 2.1\nName: vllm\nVersion: 0.32.0\n")
        paths.append(metadata.parents[1])
    else:
        settings += " VLLM_USE_V2_MODEL_RUNNER=0"
    own = dict(setting.split("=") for setting in settings.split())
    return os.environ | own | {"PYTHONPATH": os.pathsep.join(map(str, paths))}


@contextmanager
def server(command, log, environment=None):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with log.open("w") as output:
        arguments = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
        process = subprocess.Popen(arguments, env=environment, stdout=output, stderr=output, start_new_session=True)
    try:
        for _ in range(600):
            assert process.poll() is None, log.read_text()[-4000:]
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
                break
            time.sleep(0.5)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
