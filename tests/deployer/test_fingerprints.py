import pytest

from nfd.deployer.fingerprints import method_of_container


@pytest.mark.parametrize(
    ("line", "method"),
    [
        ("", None),
        ("nfd-worker -pods-fingerprint-method=all", None),
        ("nfd-topology-updater", "all"),
        ("/usr/bin/nfd-topology-updater -pods-fingerprint-method with-exclusive-resources", "with-exclusive-resources"),
        ("nfd-topology-updater -pods-fingerprint=false", ""),
        ("/bin/resource-topology-exporter --pods-fingerprint=true", "with-exclusive-resources"),
        ("/bin/resource-topology-exporter --pods-fingerprint-method=all", "all"),
    ],
)
def test_the_method_of_a_command_line(line, method):
    words = line.split()
    assert method_of_container({"command": words[:1], "args": words[1:]}) == method
