"""Renders what a pod asks of a Node, and the causes of what no Node offers."""

from nfd.cli.output import console, show_footer, text
from nfd.cli.render.explain import show_keys
from nfd.formats.words import abridged, count
from nfd.preview.explain_pod import PodExplanation

_MAX_NAMES = 5


def show_pod_explanation(explanation: PodExplanation) -> None:
    out = console()
    pod = explanation.pod
    place = f"is on {pod.placement.node_name}" if pod.placement.node_name else "has no Node"
    out.print(text(f"{pod} {place}.", "bold"), soft_wrap=True)
    unmet = {found.demand for found in explanation.unmet}
    for demand, number in explanation.met_by.items():
        sign = text("✗ ", "red") if demand in unmet or not number else text("✓ ", "green")
        alternative = f"alternative {demand.alternative}: " if demand.alternative else ""
        share = text(f"  {number:,} of {count(explanation.nodes, 'node')}", "dim")
        out.print(sign + text(f"{alternative}{demand.text}") + share, soft_wrap=True)
    if fitting := explanation.fitting:
        verdict = f"Labels, extended resources and taints admit it to {abridged(fitting, _MAX_NAMES)}."
        if not pod.placement.node_name:
            verdict += f' For other reasons, see "kubectl describe pod -n {pod.namespace} {pod.name}".'
        out.print(text(verdict), soft_wrap=True)
    elif not explanation.nodes:
        out.print(text("There is no Node."))

    notes = list(explanation.notes)
    origin = ""
    for found in explanation.unmet:
        out.print()
        out.print(text(f"{found.state}.", "bold"), soft_wrap=True)
        if found.explanation:
            show_keys(out, found.explanation, found.demand.key)
            notes += found.explanation.notes
            origin = found.explanation.settings_origin
    show_footer(out, origin, dict.fromkeys(notes))
