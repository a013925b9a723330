"""The command `nfd crds`."""

import click

from nfd.api.crds import all_crds
from nfd.formats.yaml import dump_documents


@click.command("crds", epilog="Example: nfd crds | kubectl apply --server-side -f -")
def command() -> None:
    """Print the CRDs of NodeFeature, NodeFeatureRule, NodeFeatureGroup, NodeBaseline and NodeResourceTopology."""
    click.echo(dump_documents(all_crds()), nl=False)
