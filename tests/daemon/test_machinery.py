import asyncio
import os
import signal
import socket

import msgspec
import pytest

from nfd.daemon import inotify, klog, log, serve
from nfd.daemon.config import merge_layers, read_layers
from nfd.daemon.readiness import Readiness
from nfd.formats.errors import InputError, UserError
from nfd.formats.yaml import Tree


class Config(msgspec.Struct, rename="camel"):
    first: int = 0
    page_size: int = 0
    klog: dict[str, Tree] = {}


def test_options_are_laid_over_the_file_and_unknown_keys_are_named(tmp_path, logged):
    (tmp_path / "conf").write_text("first: 1\npageSize: 1\npageSise: 5\n")
    assert merge_layers(Config(), read_layers(str(tmp_path / "conf"), "pageSize: 2")) == Config(1, 2)
    [warning] = logged()
    assert f'at="{tmp_path}/conf:3" nearest="pageSize"' in warning


def test_only_a_missing_config_is_harmless(tmp_path):
    (tmp_path / "null").write_text("null\n")
    assert [read_layers(path) for path in ("", str(tmp_path / "missing"), str(tmp_path / "null"))] == [[], [], []]
    with pytest.raises(InputError, match="Is a directory"):
        read_layers(str(tmp_path))


def test_a_logging_flag_beats_the_config():
    section = merge_layers(Config(), read_layers("", "klog: {v: 3, skipHeaders: true}")).klog
    klog.configure({}, section)
    assert log.enabled(3)
    klog.configure({"v": 0}, section)
    assert not log.enabled(1)
    with pytest.raises(InputError, match=r"-options:1:11: klog\.v"):
        klog.configure({}, merge_layers(Config(), read_layers("", "klog: {v: loud}")).klog)


def test_a_lasting_problem_is_logged_twice(logged):
    problems = log.TransitionLogger("began", "ended")
    for current in ({"a": {"n": 1}}, {"a": {"n": 2}}, {}, {}):
        problems.replace(current)
    assert logged() == ['"began" n=1', '"ended" n=1']


def test_the_port_answers_and_sigterm_ends_the_work(capfd):
    listener, readiness, replies = serve.listen(0), Readiness(), []

    async def ask(request):
        reader, writer = await asyncio.open_connection("127.0.0.1", listener.getsockname()[1])
        writer.write(request + b" HTTP/1.0\r\n\r\n")
        replies.append(await reader.read())
        writer.close()

    async def work():
        for request in (b"nonsense", b"POST /healthz?x", b"GET /metrics", b"GET /", b"GET /readyz"):
            await ask(request)
        readiness.started()
        await ask(b"GET /readyz")
        os.kill(os.getpid(), signal.SIGTERM)
        await asyncio.Future()

    serve.run(work, listener, serve.new_registry("demo"), readiness)
    assert [reply[9:12] for reply in replies] == [b"400", b"200", b"200", b"404", b"503", b"200"]
    assert replies[1].endswith(b"\r\n\r\n") and b"demo_build_info{version=" in replies[2]
    assert "Traceback" not in capfd.readouterr().err


def test_a_port_in_use_is_an_error():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(UserError, match="cannot listen on port"):
        serve.listen(taken.getsockname()[1])


async def test_a_folder_is_watched_once_it_exists_and_again_when_it_returns(tmp_path, monkeypatch):
    monkeypatch.setattr(inotify, "_RETRY_SECONDS", 0.01)
    folder, changed = tmp_path / "folder", asyncio.Event()
    watcher = asyncio.create_task(inotify.watch_directory(folder, changed.set, {"state"}))
    for _ in range(2):
        for step in (folder.mkdir, (folder / "state").touch, (folder / "state").unlink, folder.rmdir):
            changed.clear()
            step()
            await asyncio.wait_for(changed.wait(), 30)
    assert not watcher.done()
    watcher.cancel()


@pytest.mark.parametrize(("name", "cause"), [("no/folder", "No such file"), ("a\0b", "embedded null")])
def test_a_log_file_that_cannot_be_opened_is_named(tmp_path, name, cause):
    with pytest.raises(UserError, match=f"cannot open the log file .*: {cause}"):
        log.configure(log.LogConfig(file=f"{tmp_path}/{name}"))
