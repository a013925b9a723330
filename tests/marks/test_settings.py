import pytest

from nfd.daemon.config import read_layers
from nfd.formats.errors import UserError
from nfd.marks.command_line import read_arguments, settings_from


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
