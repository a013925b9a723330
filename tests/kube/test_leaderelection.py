import pytest

from nfd.kube.leaderelection import acquire_or_renew

THEIRS = {
    "holderIdentity": "other",
    "leaseDurationSeconds": 30,
    "acquireTime": "then",
    "renewTime": "1999",
    "leaseTransitions": 4,
}
OURS = {"holderIdentity": "me", "leaseDurationSeconds": 15, "acquireTime": "now", "renewTime": "now"}


@pytest.mark.parametrize(
    ("spec", "unchanged_for", "expected"),
    [
        (None, 0, OURS | {"leaseTransitions": 0}),
        (THEIRS, 29.9, None),
        (THEIRS, 30, OURS | {"leaseTransitions": 5}),
        (THEIRS | {"holderIdentity": ""}, 0, OURS | {"leaseTransitions": 5}),
        (THEIRS | {"holderIdentity": "me"}, 0, OURS | {"acquireTime": "then", "leaseTransitions": 4}),
    ],
    ids=["missing", "held for the record's duration", "run out", "released", "renewed"],
)
def test_acquire_or_renew(spec, unchanged_for, expected):
    assert acquire_or_renew(spec, "me", unchanged_for, 15.9, "now") == expected
