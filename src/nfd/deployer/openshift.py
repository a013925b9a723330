"""Renders what RTE needs on OpenShift and HyperShift to reach the kubelet's socket under SELinux."""

import base64
import json

from nfd.deployer.objects import Json, make
from nfd.deployer.platforms import KUBERNETES, OPENSHIFT, release
from nfd.deployer.settings import DeployerSettings

_CONSTRAINTS = {"v1": "resource-topology-exporter", "v2": "resource-topology-exporter-v2"}
_VOLUMES = {"v1": ["*"], "v2": ["configMap", "downwardAPI", "emptyDir", "hostPath", "projected", "secret"]}
_DENIED = ["HostIPC", "HostNetwork", "HostPID", "HostPorts", "PrivilegeEscalation", "PrivilegedContainer"]

_POLICY_FILE = "/etc/selinux/rte.cil"
_POLICY_UNIT = f"""\
[Unit]
Description=Load the SELinux policy of the resource topology exporter
Before=kubelet.service

[Service]
Type=oneshot
RemainAfterExit=true
ExecStart=/usr/sbin/semodule -i {_POLICY_FILE}

[Install]
WantedBy=multi-user.target
"""

_NOTIFIER_FILE = "/usr/local/bin/rte-notifier.sh"
_NOTIFIER = r"""#!/bin/sh
# An OCI hook: touches the file $1, unless the container's pod is burstable or best-effort.
bundle=$(sed -n 's/.*"bundle": *"\([^"]*\)".*/\1/p')
grep -Eqs '"cgroupsPath": *"[^"]*(burstable|besteffort)' "$bundle/config.json" || touch "$1"
exit 0
"""


def rte_objects(settings: DeployerSettings, account: Json) -> list[Json]:
    if settings.platform.kind == KUBERNETES:
        return []
    constraints = [_constraint(settings, version, account) for version in _CONSTRAINTS]
    return [*constraints, _machine_config(settings)] if installs_policy(settings) else constraints


def pod_annotations(settings: DeployerSettings) -> Json:
    required = {"openshift.io/required-scc": _CONSTRAINTS[settings.updater_scc]}
    return {} if settings.platform.kind == KUBERNETES else required


def container_fields(settings: DeployerSettings) -> Json:
    context = {"securityContext": {"seLinuxOptions": _selinux_options(settings, settings.updater_scc)}}
    return {} if settings.platform.kind == KUBERNETES else context


def selinux_policy(version: str) -> str:
    """Returns RTE's SELinux policy for an OpenShift version, in CIL."""
    openshift = release(version)
    attributes = ["domain", "container_domain", "container_net_domain", "svirt_sandbox_domain", "sandbox_net_domain"]
    use_socket = "open getattr read write ioctl lock append"
    allowed = [
        ("container_var_run_t", "dir", "add_name write"),
        ("container_var_run_t", "file", "create read write open"),
        ("container_var_lib_t", "sock_file", use_socket),
    ]
    if openshift >= (4, 18):
        allowed.append(("kubelet_var_lib_t", "sock_file", use_socket))
    if openshift >= (4, 11):
        attributes.append("mcs_constrained_type")
        allowed += [("kubelet_t", "unix_stream_socket", "connectto"), ("proc_type", "file", "open read")]
    else:
        allowed.append(("container_runtime_t", "unix_stream_socket", "connectto"))
    statements = [
        "(type process)",
        "(roletype system_r process)",
        *(f"(typeattributeset {attribute} (process))" for attribute in attributes),
        *(f"(allow process {target} ({kind} ({permissions})))" for target, kind, permissions in allowed),
    ]
    return "(block rte\n" + "".join(f"  {statement}\n" for statement in statements) + ")\n"


def installs_policy(settings: DeployerSettings) -> bool:
    """Returns whether a MachineConfig installs the policy. That reboots every worker, so it needs a reason."""
    if settings.platform.kind != OPENSHIFT:  # HyperShift has no MachineConfigs.
        return False
    if settings.updater_custom_selinux_policy is not None:
        return settings.updater_custom_selinux_policy
    return settings.updater_scc == "v1" or settings.updater_cri_hooks_enable


def _selinux_options(settings: DeployerSettings, constraint: str) -> Json:
    custom = constraint == "v1" and installs_policy(settings)
    return {"type": "rte.process" if custom else "container_device_plugin_t", "level": "s0"}


def _constraint(settings: DeployerSettings, version: str, account: Json) -> Json:
    denied: Json = {f"allow{privilege}": False for privilege in _DENIED}
    strategies: Json = {strategy: {"type": "RunAsAny"} for strategy in ("runAsUser", "fsGroup", "supplementalGroups")}
    return make(
        "SecurityContextConstraints",
        _CONSTRAINTS[version],
        allowHostDirVolumePlugin=True,
        readOnlyRootFilesystem=False,
        seLinuxContext={"type": "MustRunAs", "seLinuxOptions": _selinux_options(settings, version)},
        volumes=_VOLUMES[version],
        users=["system:serviceaccount:{namespace}:{name}".format(**account["metadata"])],
        **denied,
        **strategies,
    )


def _machine_config(settings: DeployerSettings) -> Json:
    files = [_file(_POLICY_FILE, 0o644, selinux_policy(settings.platform.version))]
    if settings.updater_cri_hooks_enable:
        hook = {
            "version": "1.0.0",
            "hook": {"path": _NOTIFIER_FILE, "args": ["rte-notifier.sh", "/run/rte/notify"]},
            "when": {"always": True},
            "stages": ["poststart", "poststop"],
        }
        files.append(_file("/etc/containers/oci/hooks.d/rte-notifier.json", 0o644, json.dumps(hook)))
        files.append(_file(_NOTIFIER_FILE, 0o755, _NOTIFIER))
    unit = {"name": "rte-selinux-policy-install.service", "enabled": True, "contents": _POLICY_UNIT}
    config = {"ignition": {"version": "3.2.0"}, "storage": {"files": files}, "systemd": {"units": [unit]}}
    labels = {"machineconfiguration.openshift.io/role": "worker"}
    return make("MachineConfig", "50-resource-topology-exporter", labels=labels, spec={"config": config})


def _file(path: str, mode: int, text: str) -> Json:
    source = f"data:text/plain;charset=utf-8;base64,{base64.b64encode(text.encode()).decode()}"
    return {"path": path, "mode": mode, "contents": {"source": source}}
