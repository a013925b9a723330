"""The commands `kubectl nfd validate`, `dryrun` and `test`, with the flags and the output of NFD's plugin."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime

import click

from nfd.api.features import NodeFeature
from nfd.api.files import Document, Manifest, bind_object, expand
from nfd.api.rules import NodeFeatureRule
from nfd.cli.options import FILE, open_cluster
from nfd.cli.output import warn
from nfd.cli.pflag import PflagCommand
from nfd.engine.outputs import NOUNS
from nfd.engine.store.objects import CachedNodeFeature, in_merge_order
from nfd.engine.store.shared import cache_all
from nfd.formats import yaml
from nfd.formats.errors import UserError, printable, quote
from nfd.preview import rule_checks
from nfd.preview.rule_checks import OutputBlock, T, parse_documents
from nfd.reader.master_inputs import feature_objects, workers_namespace


class _PluginCommand(PflagCommand):
    """A command that repeats a usage error on stdout, as NFD's plugin does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.MissingParameter:
            given = self.make_context(ctx.info_name, args, resilient_parsing=True).params
            missing = (each.opts[-1][2:] for each in self.params if each.required and given[str(each.name)] is None)
            message = f"required flag(s) {', '.join(map(quote, sorted(missing)))} not set"
        except click.NoSuchOption as error:
            message = f"unknown flag: {error.option_name}"
        except click.UsageError as error:
            message = error.format_message()
        _print(message)
        raise UserError(message)


_rule_file_option = click.option(
    "-f", "--nodefeaturerule-file", "rule_file", required=True, type=FILE, metavar="FILE", help="NodeFeatureRules."
)


@click.command(cls=_PluginCommand, epilog="Example: kubectl nfd validate -f rules.yaml")
@_rule_file_option
def validate(rule_file: str) -> int:
    """Check a NodeFeatureRule file. "kubectl nfd lint" finds more, and shows the lines."""

    def check() -> list[str]:
        errors = []
        documents = _read(rule_file, NodeFeatureRule, "error reading NodeFeatureRule file")
        for name, found in rule_checks.validate(documents):
            _print(f"Validating rule:  {name}")
            errors += found
        return errors

    _print(f"Validating NodeFeatureRule {rule_file}")
    return _report(check, f"NodeFeatureRule {rule_file}")


@click.command(cls=_PluginCommand, epilog="Example: kubectl nfd dryrun -f rules.yaml -n features.yaml")
@_rule_file_option
@click.option(
    "-n", "--nodefeature-file", "feature_file", required=True, type=FILE, metavar="FILE", help="A node's NodeFeatures."
)
def dryrun(rule_file: str, feature_file: str) -> int:
    """Evaluate a NodeFeatureRule file on a NodeFeature file."""

    def check() -> list[str]:
        rules = _read(rule_file, NodeFeatureRule)
        return _run(rules, cache_all(each.value for each in _read(feature_file, NodeFeature)))

    subject, scope = f"NodeFeatureRule {quote(rule_file, 4096)}", f"NodeFeature {quote(feature_file, 4096)}"
    _print(f"Evaluating {subject} against {scope}")
    return _report(check, subject, f" for {scope}")


@click.command(cls=_PluginCommand, epilog="Example: kubectl nfd test -f rules.yaml -n worker-3")
@_rule_file_option
@click.option("-n", "--nodename", required=True, metavar="NODE", help="The node whose features are read.")
@click.option("-k", "--kubeconfig", type=FILE, metavar="FILE", help="Default: $KUBECONFIG, else ~/.kube/config.")
def test(rule_file: str, nodename: str, kubeconfig: str | None) -> int:
    """Evaluate a NodeFeatureRule file on a node of the cluster. Nothing is written."""

    def check() -> list[str]:
        with _error_prefix("error building kubeconfig"):
            opened = open_cluster(kubeconfig)
        with opened as cluster, _error_prefix(f"failed to get NodeFeature resources for node {quote(nodename)}"):
            objects = list(feature_objects(cluster, nodename)) if nodename else []
        keys = [each.key for each in in_merge_order(objects, workers_namespace(objects))]
        _print(f"Found {len(keys)} NodeFeature objects for node {quote(nodename)}: {', '.join(keys)}")
        return _run(_read(rule_file, NodeFeatureRule), objects)

    _print(f"Evaluating NodeFeatureRule against Node {nodename}")
    return _report(check, "NodeFeatureRule", f" for Node {nodename}")


def _report(check: Callable[[], list[str]], subject: str, scope: str = "") -> int:
    try:
        errors = check()
    except UserError as error:
        errors = [str(error)]
    _print(f"{subject} is {'not valid' if errors else 'valid'}{scope}")
    for line in errors:
        click.echo(printable(line), err=True)
    return 1 if errors else 0


@contextlib.contextmanager
def _error_prefix(prefix: str) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{prefix}: {error}") from None


def _read(path: str, kind: type[T], unparsable: str = "") -> list[Document[T]]:
    with _error_prefix(f"error reading {kind.__name__} file"):
        contents = {file: yaml.read_file(file) for file in expand([path], warn)}
    with _error_prefix(unparsable or f"error parsing {kind.__name__}"):
        if path in contents:
            return parse_documents(contents[path], path, kind)
        trees = (
            tree for file in contents for tree in Manifest.read(file).trees if tree.text_of("kind") == kind.__name__
        )
        if documents := sorted((bind_object(tree, kind) for tree in trees), key=lambda each: each.value.metadata.name):
            return documents
        raise UserError(f"the directory {path} has none")


def _run(rules: Sequence[Document[NodeFeatureRule]], objects: Sequence[CachedNodeFeature]) -> list[str]:
    result = rule_checks.dry_run(rules, objects)
    for name in result.rules:
        _print(f"Processing rule:  {name}")
    for block in result.blocks:
        click.echo(f"***\t{NOUNS[block.kind].title()}s\t***")
        for key, value in block.outputs.items():
            _print(_as_go_taint(block, key) if block.kind == "taint" else f"{key}={value}")
        if block.invalid:
            click.echo("\t-Validation errors-")
        for line in block.invalid:
            _print(line)
    return result.errors


def _as_go_taint(block: OutputBlock, key: str) -> str:
    name, _, effect = key.rpartition(":")
    time = block.times_added[key] or "<nil>"
    with contextlib.suppress(ValueError, OverflowError):
        time = f"{datetime.fromisoformat(time).astimezone(UTC):%Y-%m-%d %H:%M:%S} +0000 UTC"
    return f"{{{name} {block.outputs[key]} {effect} {time}}}"


def _print(line: str) -> None:
    click.echo(printable(line))
