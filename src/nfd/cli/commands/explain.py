"""The command `nfd explain`."""

import click

from nfd.cli.options import FILE, files_option, with_cluster, with_master
from nfd.cli.output import output_option, print_json, warn
from nfd.cli.render.explain import show_explanation
from nfd.cli.render.explain_pod import show_pod_explanation
from nfd.preview.explain import Explanation, KeyExplanation, explain
from nfd.preview.explain_pod import PodExplanation, explain_pod
from nfd.preview.outcome import describe_origin
from nfd.preview.proposal import read_proposal
from nfd.preview.rule_trace import RuleExplanation
from nfd.reader.master_inputs import MasterOptions
from nfd.reader.reader import ClusterReader


@click.command("explain", epilog="Example: nfd explain worker-3 gpu")
@click.argument("subject", metavar="NODE|pod/NAME")
@click.argument("key", required=False)
@click.option("-n", "--namespace", metavar="NAME", help="The pod's namespace. Default: the context's.")
@files_option("Rules to try as if applied. Repeatable.")
@click.option("--worker-config", type=FILE, metavar="FILE", help="The node's nfd-worker.conf. Default: the cluster's.")
@output_option("json")
@with_cluster
@with_master
def command(
    cluster: ClusterReader,
    master_options: MasterOptions,
    subject: str,
    key: str | None,
    namespace: str | None,
    files: tuple[str, ...],
    worker_config: str | None,
    output: str,
) -> None:
    """Say where a Node's labels, annotations, extended resources and taints came from, and why others are missing.

    KEY narrows it to one of them, and shows every expression behind it. Its default prefix can be left out.

    With pod/NAME, it says how many Nodes have each thing that the pod asks for, and why none has some.
    """
    kind, slash, name = subject.partition("/")
    if slash and kind.lower() in ("pod", "pods", "po"):
        if key or files or worker_config:
            raise click.UsageError("KEY, -f and --worker-config go with a Node, and not with a pod")
        of_pod = explain_pod(cluster, master_options, namespace or cluster.default_namespace, name)
        if output == "json":
            print_json(_pod_as_json(of_pod))
        else:
            show_pod_explanation(of_pod)
        return
    if namespace:
        raise click.UsageError(f"-n goes with a pod, as in pod/{subject}")
    explanation = explain(cluster, master_options, subject, key, read_proposal(files, warn), worker_config)
    if output == "json":
        print_json(_as_json(explanation, explanation.rules if key is None else explanation.relevant_rules()))
    else:
        show_explanation(explanation, key)


def _pod_as_json(explanation: PodExplanation) -> dict[str, object]:
    return {
        "namespace": explanation.pod.namespace,
        "pod": explanation.pod.name,
        "demands": [demand._asdict() | {"nodes": number} for demand, number in explanation.met_by.items()],
        "nodes": explanation.fitting,
        "unmet": [{"key": unmet.demand.key, "reason": unmet.reason} for unmet in explanation.unmet],
        "notes": explanation.notes,
    }


def _as_json(explanation: Explanation, rules: list[RuleExplanation]) -> dict[str, object]:
    keys = explanation.keys
    return {
        "node": explanation.node,
        "marks": [_output_as_json(each) for each in keys if each.status in ("set", "unmanaged")],
        "dropped": [_output_as_json(each) | {"reason": each.reason} for each in keys if each.status == "dropped"],
        "missing": [
            {"kind": each.kind, "key": each.key, "rules": [describe_origin(one.rule) for one in each.unmatched]}
            | ({"causes": each.causes} if each.causes else {})
            for each in keys
            if each.status == "missing"
        ],
        "holds": [{"kind": kind, "key": key, "reason": reason} for (kind, key), reason in explanation.holds.items()],
        "pending": [
            {"kind": each.kind, "key": each.key, "from": each.pending.before, "to": each.pending.after}
            for each in keys
            if each.pending
        ],
        "rules": [
            {"object": one.rule.object_name, "name": one.rule.name, "matched": one.result.matched, "reason": one.reason}
            for one in rules
        ],
        "settings": explanation.settings_origin,
        "notes": explanation.notes,
    }


def _output_as_json(entry: KeyExplanation) -> dict[str, object]:
    return {
        "kind": entry.kind,
        "key": entry.key,
        "value": entry.value,
        "origin": describe_origin(entry.origin) or "not set by this master",
        "overrides": [{"origin": describe_origin(origin), "value": value} for origin, value in entry.candidates[:-1]],
    }
