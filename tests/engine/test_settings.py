import pytest

from nfd.daemon.config import read_layers
from nfd.engine.flags import read_arguments, settings_from
from nfd.formats.errors import UserError


@pytest.fixture
def settings(tmp_path):
    def read(file, *arguments):
        (tmp_path / "master.conf").write_text(file)
        given = read_arguments([f"-config={tmp_path}/master.conf", *arguments])
        return settings_from(given, read_layers(given["config"], given["options"]), "nfd")

    return read


def test_file_then_options_then_flags(settings):
    file = (
        "enableTaints: yes\nresyncPeriod: 2h\ndenyLabelNs: [a]\nextraLabelNs: [a]\nrestrictions: {disableLabels: true}"
    )
    options = "-options={RESYNCPERIOD: 5m, denyLabelNs: [b], restrictions: {allowOverwrite: false}, safety: }"
    config = settings(file, options, "", "-enable-taints=false", "-extra-label-ns=c", "-label-whitelist=^a").config
    assert (config.enable_taints, config.resync_period, config.label_white_list) == (False, 300, "^a")
    assert (config.deny_label_ns, config.extra_label_ns) == (["a", "b"], ["c"])
    assert (config.restrictions.disable_labels, config.restrictions.allow_overwrite) == (True, False)


def test_namespace_flags_are_not_trimmed(settings):
    config = settings("extraLabelNs: [a.io]", "-deny-label-ns=a.io, b.io,", "-extra-label-ns=").config
    assert (config.deny_label_ns, config.extra_label_ns) == (["a.io", " b.io"], [])


@pytest.mark.parametrize(("written", "seconds"), [("60", 1), ("1.5s", 1.5), ("0", 0), ("-1s", -1)])
def test_resyncs_are_at_least_a_second_apart(settings, written, seconds):
    assert settings(f"resyncPeriod: {written}").config.resync_period == seconds


def test_gates_and_instance(settings):
    found = settings(
        "", "-feature-gates=DisableAutoPrefix=true", "-feature-gates=NodeFeatureGroupAPI=true", "-instance=Blue.1"
    )
    assert (found.auto_prefix, found.groups, found.instance) == (False, True, "Blue.1")


@pytest.mark.parametrize(
    ("file", "argument", "message"),
    [
        ("", "-instance=-x", "must be a DNS name"),
        ("", "-instance=a_b", "must be a DNS name"),
        ("", "-nfd-api-parallelism=0", "must be above 0"),
        ("", "-label-whitelist=(", "invalid regular expression"),
        ("", "-label-whitelist=\udcff", "invalid regular expression .*not UTF-8"),
        ("\nlabelWhiteList: (", "", "master.conf:2:17: labelWhiteList: invalid regular expression"),
        (
            "restrictions: {nodeFeatureNamespaceSelector: {matchExpressions: [{key: a, operator: In}]}}",
            "",
            "conf:1:15: .*needs values",
        ),
    ],
)
def test_bad_settings(settings, file, argument, message):
    with pytest.raises(UserError, match=message):
        settings(file, argument)
