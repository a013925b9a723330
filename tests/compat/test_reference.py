import pytest

from nfd.compat.reference import Platform, parse_platform, parse_reference
from nfd.formats.errors import FormatError

DIGEST = "sha256:" + "a" * 64


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("example.com:5000/a/b__c:v1.0", ("example.com:5000", "a/b__c", "v1.0")),
        (f"[::1]:5000/a@{DIGEST}", ("[::1]:5000", "a", DIGEST)),
        (f"example.com/a:v1@{DIGEST}", ("example.com", "a", DIGEST)),
        ("docker.io/alpine:3", ("registry-1.docker.io", "alpine", "3")),
        ("example.com/a", ("example.com", "a", "")),
    ],
)
def test_reference(text, parts):
    reference = parse_reference(text)
    assert (reference.host, reference.repository, reference.version) == parts


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("alpine:3", "missing registry or repository"),
        ("https://example.com/a:1", "invalid registry"),
        ("user@example.com/a:1", "invalid registry"),
        ("example.com/App:1", "invalid repository"),
        ("example.com/a/../b:1", "invalid repository"),
        ("example.com/a:1?x", "invalid tag"),
        ("example.com/a@sha256:abc", "invalid digest"),
    ],
)
def test_invalid_reference(text, cause):
    with pytest.raises(FormatError, match=f"invalid reference: {cause}"):
        parse_reference(text)


def test_platform():
    assert parse_platform("linux", "s390x") == Platform("linux", "s390x")
    assert parse_platform("linux/arm/v7:10.0", "s390x") == Platform("linux", "arm", "v7", "10.0")


@pytest.mark.parametrize("text", ["/amd64", "linux/", "a/b/c/d"])
def test_invalid_platform(text):
    with pytest.raises(FormatError, match="invalid platform"):
        parse_platform(text, "amd64")
