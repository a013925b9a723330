"""Writes a node template in the form that each autoscaler reads."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from nfd.api.rules import Taint
from nfd.engine.outputs import OutputKind
from nfd.formats import yaml
from nfd.formats.errors import UserError
from nfd.formats.selector import Requirement, Selector
from nfd.formats.words import abridged
from nfd.preview.node_template import NodeTemplate
from nfd.preview.outcome import format_output, taints_of
from nfd.reader.node_pools import CAPACITY_PREFIX, NODE_POOL_LABEL

_MAX_NAMES = 5
_MAX_KARPENTER_LABELS = 100
_MAX_TAGS = 50
_MAX_AWS_TAG_LENGTH = 128


@dataclass
class Rendered:
    content: str
    warnings: list[str] = field(default_factory=list)


def _for_cluster_api(template: NodeTemplate, _: Selector) -> Rendered:
    annotations = {}
    kinds: dict[str, OutputKind] = {"labels": "label", "taints": "taint"}
    for name, kind in kinds.items():
        if entries := [format_output(kind, key, value) for key, value in template.outputs[kind].items()]:
            annotations[CAPACITY_PREFIX + name] = ",".join(entries)
    rendered = Rendered(yaml.dump({"metadata": {"annotations": annotations}}))
    if resources := abridged(list(template.outputs["extendedResource"]), _MAX_NAMES):
        rendered.warnings.append(f"Cluster API has no annotation for extended resources; left out: {resources}")
    return rendered


def _for_aws(template: NodeTemplate, _: Selector) -> Rendered:
    tags = {f"k8s.io/cluster-autoscaler/node-template/{part}/{key}": value for part, key, value in _tags(template)}
    rendered = _render_tags(tags)
    if too_long := [tag for tag in tags if len(tag) > _MAX_AWS_TAG_LENGTH]:
        names = abridged(too_long, _MAX_NAMES)
        rendered.warnings.append(f"AWS refuses a tag's key of more than {_MAX_AWS_TAG_LENGTH} characters: {names}")
    return rendered


def _for_azure(template: NodeTemplate, _: Selector) -> Rendered:
    tags = {}
    for part, key, value in _tags(template):
        escaped = key.replace("_", "~2").replace("/", "_")
        tags[f"k8s.io_cluster-autoscaler_node-template_{part}_{escaped}"] = value
    return _render_tags(tags)


def _tags(template: NodeTemplate) -> Iterator[tuple[str, str, str]]:
    """Yields the part of the template, the key and the value of each tag."""
    for key, value in template.outputs["label"].items():
        yield "label", key, value
    taints = taints_of(template.outputs)
    if len({taint.key for taint in taints}) < len(taints):
        raise UserError("the rules give one taint's key with two effects, and a tag can hold only one")
    for taint in taints:
        yield "taint", taint.key, f"{taint.value}:{taint.effect}"
    for key, value in template.outputs["extendedResource"].items():
        yield "resources", key, value


def _render_tags(tags: Mapping[str, str]) -> Rendered:
    rendered = Rendered("".join(f"{key}={value}\n" for key, value in tags.items()))
    if len(tags) > _MAX_TAGS:
        rendered.warnings.append(f"these are {len(tags)} tags, and a group of machines may have {_MAX_TAGS}")
    return rendered


def _for_karpenter(template: NodeTemplate, selector: Selector) -> Rendered:
    labels = template.outputs["label"]
    if len(labels) > _MAX_KARPENTER_LABELS:
        raise UserError(f"a NodePool takes {_MAX_KARPENTER_LABELS} labels at most, and these are {len(labels)}")
    # Karpenter waits for a startup taint to go, so the taints of rules, which stay, must not be among them.
    taints = {
        "startupTaints": [Taint(key, "", "NoSchedule") for key in template.startup_taints],
        "taints": taints_of(template.outputs),
    }
    spec = {name: listed for name, listed in taints.items() if listed}
    patch = {"metadata": {"labels": labels}, "spec": spec} if spec else {"metadata": {"labels": labels}}
    rendered = Rendered(yaml.dump({"spec": {"template": patch}}))
    rendered.warnings.append("a changed template makes Karpenter replace the pool's nodes")
    if spec:
        rendered.warnings.append(f"the patch replaces the NodePool's {' and '.join(spec)}, so add those that it has")
    if not template.startup_taints:
        rendered.warnings.append("the master has no startupTaints, so pods may start before their node is examined")
    if template.outputs["extendedResource"]:
        _add_overlay(rendered, template, selector)
    return rendered


def _add_overlay(rendered: Rendered, template: NodeTemplate, selector: Selector) -> None:
    requirements = selector.requirements()
    names = sorted(filter(None, template.node_pools))
    if None not in template.node_pools and all(needed.key != NODE_POOL_LABEL for needed in requirements):
        requirements.append(Requirement(NODE_POOL_LABEL, "In", names))
    if not requirements:  # An overlay without requirements would promise the resources for every pool.
        requirements.append(Requirement(NODE_POOL_LABEL, "In", ["NODEPOOL"]))
        rendered.warnings.append(f"write the pool's name for NODEPOOL, or give it with -l {NODE_POOL_LABEL}=NAME")
    overlay = {
        "apiVersion": "karpenter.sh/v1alpha1",
        "kind": "NodeOverlay",
        "metadata": {"name": f"nfd-{names[0]}" if names else "nfd"},
        "spec": {"requirements": requirements, "capacity": template.outputs["extendedResource"]},
    }
    rendered.content += yaml.dump_documents([overlay])


FORMATS: Mapping[str, Callable[[NodeTemplate, Selector], Rendered]] = {
    "cluster-api": _for_cluster_api,
    "aws": _for_aws,
    "azure": _for_azure,
    "karpenter": _for_karpenter,
}
