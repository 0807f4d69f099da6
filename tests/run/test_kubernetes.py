"""examples/kubernetes/diagnose.sh, with the real kubectl against a stand-in for the API server."""

import json
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from logs import job, oom, steps, watchdog_timeout

pytestmark = pytest.mark.skipif(not shutil.which("kubectl"), reason="needs kubectl")

PODS = "/api/v1/namespaces/research/pods"
DISCOVERY = {
    "/api": {"kind": "APIVersions", "versions": ["v1"]},
    "/apis": {"kind": "APIGroupList", "apiVersion": "v1", "groups": []},
    "/api/v1": {
        "kind": "APIResourceList",
        "groupVersion": "v1",
        "resources": [
            {"name": "pods", "singularName": "pod", "namespaced": True, "kind": "Pod", "verbs": ["get", "list"]}
        ],
    },
}


def pod(name, *, code=1, reason="Error", restarts=0, **status):
    ended = {"terminated": {"exitCode": code, "reason": reason}}
    states = {"state": {"running": {}}, "lastState": ended} if restarts else {"state": ended}
    return {
        "kind": "Pod",
        "apiVersion": "v1",
        "metadata": {"name": name, "namespace": "research"},
        "spec": {"containers": [{"name": "main"}]},
        "status": {"containerStatuses": [{"name": "main", "restartCount": restarts, **states}], **status},
    }


@pytest.fixture
def diagnose(examples, monkeypatch, tmp_path):
    def diagnose(pods, logs):
        objects = DISCOVERY | {PODS: {"kind": "PodList", "apiVersion": "v1", "items": pods}}
        objects |= {f"{PODS}/{each['metadata']['name']}": each for each in pods}

        class Api(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                if url.path.endswith("/log"):
                    name = url.path.split("/")[-2] + " before" * ("previous" in parse_qs(url.query))
                    body = "".join(f"2025-09-12T10:31:07.120431000Z {line}\n" for line in logs[name].splitlines())
                else:
                    body = json.dumps(objects.get(url.path, {}))
                self.send_response(200)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(body.encode())

        with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            cluster = {"name": "test", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}
            context = {"name": "test", "context": {"cluster": "test"}}
            Path("config").write_text(
                json.dumps({"clusters": [cluster], "contexts": [context], "current-context": "test"})
            )
            for name, value in {"KUBECONFIG": tmp_path / "config", "HOME": tmp_path, "NAMESPACE": "research"}.items():
                monkeypatch.setenv(name, str(value))
            try:
                command = [examples / "kubernetes" / "diagnose.sh", "job-name=train", "--json"]
                return json.loads(subprocess.check_output(command, timeout=60))
            finally:
                server.shutdown()

    return diagnose


def test_the_pods_are_one_job_and_a_restarted_one_is_read_from_before_its_restart(diagnose):
    logs = {"train-0": job(steps(), watchdog_timeout(rank=0)), "train-1 before": job(steps(), oom(rank=1))}

    diagnosis = diagnose([pod("train-0"), pod("train-1", restarts=1)], logs)

    assert (diagnosis["label"], diagnosis["cause"]["host"]) == ("memory.gpu_oom", "train-1")


def test_an_oom_kill_is_taken_from_the_pods_status(diagnose):
    assert diagnose([pod("train-0", code=137, reason="OOMKilled")], {"train-0": steps()})["label"] == "memory.host_oom"
