import json
import time

import pytest

from nfd.compat import artifact, registry
from nfd.compat.reference import parse_platform, parse_reference
from nfd.compat.registry import Credentials, RegistryError
from tests.compat.conftest import INDEX
from tests.compat.images import digest_of

NOBODY, USER, TOKEN = Credentials(), Credentials("user", "secret"), Credentials(token="given")
BASIC = "Basic dXNlcjpzZWNyZXQ="


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(registry, "RETRY_DELAYS", (0,) * len(registry.RETRY_DELAYS))


@pytest.fixture
def published(stub):
    stub.publish(stub.artifact(b"spec"))
    return stub


async def fetch(stub, version=":v1", platform=None, credentials=NOBODY, plain_http=True):
    image = parse_reference(f"{stub.host}/team/app{version}")
    target = platform and parse_platform(platform, "amd64")
    return await artifact.fetch_spec(image, target, credentials, plain_http=plain_http)


async def failure(*arguments, **options):
    with pytest.raises(RegistryError, match=r"^failed to fetch compatibility spec: ") as raised:
        await fetch(*arguments, **options)
    return str(raised.value).partition(": ")[2]


def on(part, answer):
    return lambda request: answer if part in request.path else None


def demand(authorization, challenge):
    refusal = 401, {"WWW-Authenticate": challenge}, b""
    return lambda request: None if request.headers["Authorization"] == authorization else refusal


async def test_the_requests(published):
    assert await fetch(published) == b"spec"
    ((image, (attached,)),) = published.referrers.items()
    assert [f"{request.command} {request.path}" for request in published.requests] == [
        "HEAD /v2/team/app/manifests/v1",
        f"GET /v2/team/app/referrers/{image}?artifactType=application%2Fvnd.nfd.image-compatibility.v1alpha1",
        f"GET /v2/team/app/manifests/{attached['digest']}",
        f"GET /v2/team/app/blobs/{digest_of(b'spec')}",
    ]
    assert published.requests[0].headers["Accept"].count("application/vnd.") == 5


async def test_the_last_of_the_newest_specs_on_any_page_wins(stub):
    stub.publish(
        stub.artifact(b"as new", "2025-01-01T10:00:00Z"),
        stub.artifact(b"later by its clock only", "2025-01-01T12:00:00+03:00"),
        stub.artifact(b"a signature", "2030-01-01T00:00:00Z", kind="application/other"),
        stub.artifact(b"a date alone", "2031-01-01"),
        stub.artifact(b"newest", "2025-01-01T11:00:00.000000000+01:00"),
        stub.artifact(b"no such month", "2032-13-01T00:00:00Z"),
        stub.artifact(b"undated"),
    )
    assert await fetch(stub) == b"newest"


@pytest.mark.parametrize(
    ("platform", "spec"),
    [(None, b"index"), ("linux", b"0"), ("linux/arm", b"1"), ("linux/arm/v7", b"2"), ("linux/amd64:10", b"3")],
)
async def test_a_platform_selects_from_an_index(stub, platform, spec):
    images = [
        stub.image(),
        *(stub.image(None, "arm", variant=v) for v in ("v6", "v7")),
        stub.image(**{"os.version": "10"}),
    ]
    stub.referrers = {image["digest"]: [stub.artifact(b"%d" % number)] for number, image in enumerate(images)}
    stub.referrers[stub.index("v1", *images)["digest"]] = [stub.artifact(b"index")]
    assert await fetch(stub, platform=platform) == spec


async def test_a_single_image_must_be_for_the_platform(published):
    assert await fetch(published, platform="linux/amd64") == b"spec"
    assert (await failure(published, platform="linux/arm64")).endswith('linux/arm64; it has "linux/amd64"')


async def test_a_registry_need_not_name_the_digest(published):
    published.intercept = on("manifests/v1", (200, {}, published.manifests["v1"]))
    assert await fetch(published) == b"spec"


async def test_what_is_missing_is_named(stub):
    assert await failure(stub, "") == "invalid reference"
    assert await failure(stub) == f"{stub.host}/team/app:v1: not found"
    stub.publish(stub.artifact(b"", kind="application/other"))
    assert await failure(stub) == "compatibility artifact not found"
    stub.publish(stub.artifact(None))
    assert await failure(stub) == "compatibility layer not found"


@pytest.mark.parametrize(
    ("part", "answer", "cause"),
    [
        ("referrers", (403, {}, b'{"errors": [{"message": "no\\u001b"}]}'), r'403 Forbidden: "no\u001b"'),
        ("referrers", (200, INDEX, b"<html>"), "unexpected reply"),
        ("referrers", (200, INDEX, b'{"manifests": 1}'), "unexpected reply"),
        ("referrers", (200, INDEX | {"Link": '<?again>; rel="next"'}, b"{}"), "more than 3 pages"),
        ("referrers", (200, INDEX | {"Link": '<http://127.0.0.1:port/>; rel="next"'}, b"{}"), "invalid URL"),
        ("manifests/v1", (200, {"Docker-Content-Digest": "sha256:../../x"}, b""), "invalid digest"),
        ("manifests/sha256:", (200, {}, b"{}"), "does not match its digest"),
        ("blobs", (200, {}, b"another spec"), "does not match its digest"),
        ("blobs", (200, {}, b" " * (4 * 2**20 + 1)), "larger than 4 MiB"),
        ("blobs", (200, {"Content-Length": 9}, b"spec"), "blobs/sha256:"),
        ("blobs", (307, {"Location": "/blobs"}, b""), "more than 10 redirects"),
        ("blobs", (307, {"Location": "http://127.0.0.1:99999/"}, b""), "invalid URL"),
        ("blobs", (401, {"WWW-Authenticate": "Negotiate"}, b""), 'scheme "Negotiate"'),
        ("blobs", (401, {"WWW-Authenticate": "Bearer"}, b""), "token service"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_reply_is_an_error(published, monkeypatch, part, answer, cause):
    monkeypatch.setattr(artifact, "MAX_PAGES", 3)
    published.intercept = on(part, answer)
    assert cause in await failure(published)


@pytest.mark.parametrize("answer", [(404, {}, b""), (200, {"Content-Type": "text/html"}, b"<html>"), (200, {}, b"{}")])
async def test_without_the_referrers_api_the_spec_is_found_by_tag(stub, answer):
    stub.attach_by_tag(stub.image("v1"), stub.artifact(b"spec"))
    stub.intercept = on("referrers", answer)
    assert await fetch(stub) == b"spec"


async def test_a_signed_redirect_is_followed_unchanged(published, elsewhere):
    elsewhere.blobs = published.blobs
    signed = f"/blobs/{digest_of(b'spec')}?signature=a%2Fb%3d~%7E"
    published.intercept = on("blobs", (307, {"Location": f"http://{elsewhere.host}{signed}"}, b""))
    assert await fetch(published) == b"spec"
    assert elsewhere.requests[0].path == signed


async def test_https_is_the_default(published):
    assert "--plain-http" in await failure(published, plain_http=False)


async def test_five_retries(published):
    answers = [(status, {"Retry-After": "1"}, b"") for status in (408, 429, 500, 502, 503)]
    published.intercept = lambda request: answers.pop() if answers else None
    assert await fetch(published) == b"spec"
    published.requests.clear()
    published.intercept = on("", (503, {}, b""))
    assert "503 Service Unavailable" in await failure(published)
    assert len(published.requests) == 6


async def test_silence_is_retried_until_the_deadline(published, monkeypatch):
    monkeypatch.setattr(registry, "SILENCE_SECONDS", 0.5)
    published.intercept = lambda request: time.sleep(5) if len(published.requests) == 1 else None
    assert await fetch(published) == b"spec"
    monkeypatch.setattr(artifact, "DEADLINE_SECONDS", 0.1)
    published.intercept = lambda request: time.sleep(5)
    assert await failure(published) == "the registry took more than 0.1 s"


async def test_basic_credentials_are_sent_once_they_are_asked_for(published):
    published.intercept = demand(BASIC, 'Basic realm="x"')
    assert await fetch(published, credentials=USER) == b"spec"
    assert published.authorizations == [None, BASIC, BASIC, BASIC, BASIC]
    for lacking in (NOBODY, TOKEN, Credentials("user")):
        assert "--registry-username" in await failure(published, credentials=lacking)


@pytest.mark.parametrize(("credentials", "field", "sent"), [(NOBODY, "token", None), (USER, "access_token", BASIC)])
async def test_a_token_is_fetched_from_the_realm(published, elsewhere, credentials, field, sent):
    challenge = f'Bearer realm="http://{elsewhere.host}/token?a=b",service=registry, scope="repository:team/app:pull,x"'
    published.intercept = demand("Bearer granted", challenge)
    elsewhere.intercept = on("", (200, {}, json.dumps({field: "granted"}).encode()))
    assert await fetch(published, credentials=credentials) == b"spec"
    assert elsewhere.authorizations == [sent]
    assert elsewhere.requests[0].path == "/token?a=b&scope=repository%3Ateam%2Fapp%3Apull%2Cx&service=registry"
    assert published.authorizations == [None, *["Bearer granted"] * 4]


async def test_a_given_token_is_used_without_the_realm(published, elsewhere):
    published.intercept = demand("Bearer given", f'Bearer realm="http://{elsewhere.host}/token"')
    assert await fetch(published, credentials=TOKEN) == b"spec"
    assert "401" in await failure(published, credentials=Credentials(token="wrong"))
    assert "secret" not in await failure(published, credentials=Credentials(token="secret\nlines"))
    assert not elsewhere.requests


async def test_a_missing_realm_is_not_a_missing_image(published, elsewhere):
    published.intercept = demand("", f'Bearer realm="http://{elsewhere.host}/auth/token"')
    assert await failure(published) == f"GET http://{elsewhere.host}/auth/token: 404 Not Found"


async def test_credentials_stay_with_the_registry(stub, elsewhere):
    stub.publish()
    elsewhere.publish(stub.artifact(b"spec"))
    elsewhere.blobs = stub.blobs

    def send_elsewhere(request):
        there = f"http://{elsewhere.host}{request.path}"
        if "referrers" in request.path:
            return 200, INDEX | {"Link": f'<{there}>; rel="next"'}, b"{}"
        return (307, {"Location": there}, b"") if "blobs" in request.path else None

    stub.intercept = lambda request: demand(BASIC, "Basic")(request) or send_elsewhere(request)
    assert await fetch(stub, credentials=USER) == b"spec"
    elsewhere.intercept = on("blobs", (401, {"WWW-Authenticate": f'Bearer realm="http://{elsewhere.host}/"'}, b""))
    assert "401" in await failure(stub, credentials=USER)
    assert elsewhere.authorizations == [None] * 4


async def test_a_secure_registry_cannot_have_the_password_sent_in_the_clear(secure_stub, elsewhere):
    secure_stub.intercept = demand("", f'Bearer realm="http://{elsewhere.host}/token"')
    assert "is not an https URL" in await failure(secure_stub, credentials=USER, plain_http=False)
    assert not elsewhere.requests


async def test_the_environments_proxy_is_used_and_named(published, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", published.host)
    published.host = "registry.test"
    assert await fetch(published) == b"spec"
    assert published.requests[0].path == "http://registry.test/v2/team/app/manifests/v1"
    monkeypatch.setenv("HTTP_PROXY", "gopher://127.0.0.1")
    assert "HTTP_PROXY is not the URL of an http, https or socks5 proxy" in await failure(published)
