"""A page of the local kubelet's HTTPS port."""

import asyncio

import httpx2

from nfd.formats.errors import InputError, quote

REQUEST_SECONDS = 10
MAX_REPLY_BYTES = 2**20


async def get_from_kubelet(uri: str, token: str) -> bytes:
    """Unverified, because kubelets sign their own certificates, and never through a proxy."""
    content = bytearray()
    try:
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            httpx2.AsyncClient(verify=False, trust_env=False, timeout=None) as http,
            http.stream("GET", uri, headers={"Authorization": f"Bearer {token}"}) as response,
        ):
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_REPLY_BYTES:
                    raise InputError(uri, f"the reply is larger than {MAX_REPLY_BYTES // 2**20} MiB")
    except TimeoutError:
        raise InputError(uri, f"no reply within {REQUEST_SECONDS} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
        raise InputError(uri, f"cannot reach the kubelet: {str(error) or type(error).__name__}") from None
    if not response.is_success:
        reason = quote(content.decode(errors="replace").strip() or response.reason_phrase, 300)
        raise InputError(uri, f"the kubelet answers {reason} (HTTP {response.status_code})")
    return bytes(content)
