import gzip
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from logs import oom, steps

LOG = oom().encode()
MEGABYTE_OF_LOG = (steps(1000).encode() * 30)[:1_000_000]


@pytest.mark.parametrize(
    "sent",
    [
        pytest.param({"content": MEGABYTE_OF_LOG * 2}, id="declared"),
        pytest.param({"content": [MEGABYTE_OF_LOG] * 2}, id="chunked"),
        pytest.param({"content": gzip.compress(MEGABYTE_OF_LOG * 2)}, id="unpacked"),
        pytest.param({"content": gzip.compress(bytes(2_000_000))}, id="NUL bytes"),
        pytest.param({"files": [("files", gzip.compress(MEGABYTE_OF_LOG))] * 2}, id="files together"),
        pytest.param(
            {
                "content": gzip.compress(b" " * 2_000_000),
                "headers": {"Content-Type": "application/json", "Content-Encoding": "gzip"},
            },
            id="JSON",
        ),
    ],
)
def test_a_job_past_the_limit_gets_413(client_of, sent):
    response = client_of(max_mb=1).post("/v1/classify", **sent)

    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")
    assert "limit of 1 MB" in response.json()["error"]["message"]


def test_a_job_at_the_limit_is_taken(client_of):
    assert client_of(max_mb=1).post("/v1/classify", content=MEGABYTE_OF_LOG).status_code == 200


@pytest.mark.parametrize("layers", range(2, 7))
def test_compressing_again_does_not_get_past_the_limit(client_of, layers):
    body = MEGABYTE_OF_LOG * 2
    for _ in range(layers):
        body = gzip.compress(body)

    assert client_of(max_mb=1).post("/v1/classify", content=body).status_code in (413, 422)


@pytest.mark.parametrize(("kind", "name"), [("zip", "job.log"), ("gztar", "job.log"), ("gztar", "weights.pt")])
def test_what_an_archive_holds_counts(client_of, tmp_path, kind, name):
    (folder := tmp_path / "run").mkdir()
    (folder / name).write_bytes(MEGABYTE_OF_LOG * 2)
    archive = Path(shutil.make_archive(folder, kind, folder))

    assert client_of(max_mb=1).post("/v1/classify", content=archive.read_bytes()).status_code == 413


def test_a_small_body_that_unpacks_to_a_large_log_is_diagnosed(client):
    body = gzip.compress(MEGABYTE_OF_LOG) * 17 + gzip.compress(b"\n" + LOG)

    assert client.post("/v1/classify", content=body).json()["label"] == "memory.gpu_oom"


@pytest.mark.parametrize("megabytes", [5, 30])
def test_every_line_of_a_streamed_log_is_read_once(serve, megabytes):
    log = MEGABYTE_OF_LOG * megabytes + b"\n" + LOG

    assert serve().post("/v1/classify", content=log).json()["cause"]["line"] == log.count(b"\n")


def test_a_bomb_is_refused_before_it_is_diagnosed(serve, classifier, monkeypatch):
    monkeypatch.setattr(classifier, "classify_logs", None)

    assert serve(max_mb=50).post("/v1/classify", content=gzip.compress(b"error\n" * 200_000) * 4000).status_code == 413


def test_a_declared_size_is_refused_before_the_body_is_sent(serve):
    service = serve()
    connection = service.connect()
    connection.sendall(b"POST /v1/classify HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000000\r\n\r\n")

    assert service.answer_on(connection).status_code == 413


def test_overload_gets_503_and_passes(serve, classifier, monkeypatch):
    entered, release, classify_logs = threading.Event(), threading.Event(), classifier.classify_logs

    def held_up(logs, exit_status):
        entered.set()
        release.wait(30)
        return classify_logs(logs)

    monkeypatch.setattr(classifier, "classify_logs", held_up)
    service = serve(max_requests=1)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(service.post, "/v1/classify", content=LOG)
        entered.wait(30)
        refused, health = service.post("/v1/classify", content=LOG), service.get("/healthz")
        release.set()

    assert (refused.status_code, refused.headers["Retry-After"], refused.json()["error"]["code"]) == (
        503,
        "2",
        "overloaded",
    )
    assert (health.status_code, first.result().status_code) == (200, 200)
    assert service.post("/v1/classify", content=LOG).status_code == 200


def test_slow_clients_hold_up_no_other(serve):
    service = serve(max_requests=1, max_uploads=1)
    slow = [service.begin_upload(LOG[:10], len(LOG)) for _ in range(50)]
    service.begin_upload(MEGABYTE_OF_LOG * 6, 10_000_000)

    assert service.post("/v1/classify", content=LOG).status_code == 200
    slow[0].sendall(LOG[10:])
    assert service.answer_on(slow[0]).json()["label"] == "memory.gpu_oom"


def test_a_vanished_upload_frees_its_place(serve, eventually):
    service = serve(max_uploads=1)
    upload = service.begin_upload(MEGABYTE_OF_LOG * 30, 40_000_000)
    assert service.post("/v1/classify", content=MEGABYTE_OF_LOG * 5).status_code == 503

    upload.close()

    eventually(lambda: 'status="499"' in service.get("/metrics").text)
    assert service.post("/v1/classify", content=MEGABYTE_OF_LOG * 5).status_code == 200


def test_a_stalled_body_gets_408(serve):
    service = serve(client_timeout=1)
    stalled = [service.begin_upload(start, 10_000_000) for start in (LOG, MEGABYTE_OF_LOG * 5)]

    assert [service.answer_on(each).json()["error"]["code"] for each in stalled] == ["too_slow"] * 2
