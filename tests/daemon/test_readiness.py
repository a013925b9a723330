from nfd.daemon.readiness import Readiness


def test_a_daemon_is_ready_from_its_start_until_something_has_failed_for_30_seconds():
    now = 0
    readiness = Readiness(lambda: now)
    assert readiness.problem() == "it is starting"
    readiness.started()
    readiness.failing("watching Nodes")
    now = 29
    readiness.failing("watching Nodes")
    assert readiness.problem() is None
    now = 30
    assert readiness.problem() == "watching Nodes keeps failing"
    readiness.working("watching Nodes")
    assert readiness.problem() is None
