"""The command `nfd deployer`. Results go to stdout and the log to stderr, in the formats of the Go deployer."""

import asyncio
import dataclasses
import logging
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

import nfd
from nfd.cli.commands.deployer_flags import SHARED, DeployerCommand, Switch, shared_values
from nfd.deployer import images, install, openshift, platforms, validation
from nfd.deployer.cluster import Cluster
from nfd.deployer.install import COMPONENTS, render
from nfd.deployer.platforms import Platform
from nfd.deployer.restarter import Restarter
from nfd.deployer.scheduler import cache_warnings, scheduler_deployment
from nfd.deployer.settings import DeployerSettings
from nfd.deployer.waiting import Waiter
from nfd.formats import yaml
from nfd.formats.errors import UserError, printable, quote
from nfd.kube.client import Client
from nfd.kube.config import load_kubeconfig

T = TypeVar("T")

_log = logging.getLogger("nfd.deployer")

_JSON = Switch("-J --json", "Print JSON.")
_WAIT = Switch("-W --wait", "Wait for the pods.")
_COMPONENT = click.Argument(["component"], type=click.Choice(COMPONENTS), required=False)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + printable(record.getMessage()), err=True)


class _Run:
    """The shared flags of one invocation, and the cluster that they name."""

    def __init__(self) -> None:
        _log.handlers, _log.propagate = [_Stderr()], False
        self.flags = shared_values(click.get_current_context())
        self.platform: Platform | None = self.flags.get("platform")
        _log.setLevel(logging.INFO if self.flags["verbose"] > 0 else logging.WARNING)

    def settings(self, platform: Platform) -> DeployerSettings:
        fields = {
            each.name: self.flags[each.name] for each in dataclasses.fields(DeployerSettings) if each.name in self.flags
        }
        chosen = images.choose_images(os.environ, self.flags["updater_type"])
        fields.update(platform=platform, images=chosen)
        return DeployerSettings(**fields)

    def on_cluster(self, action: Callable[[Cluster], Awaitable[T]]) -> T:
        async def connected() -> T:
            async with Client(load_kubeconfig(self.flags.get("kubeconfig"), self.flags.get("context"))) as client:
                return await action(Cluster(client))

        return asyncio.run(connected())

    def change(self, action: Callable[..., Awaitable[None]], component: str | None, wait: bool) -> None:
        async def run(cluster: Cluster) -> None:
            settings = self.settings(self.platform or await platforms.detect(cluster))
            waiter = Waiter(cluster, self.flags["wait_interval"], self.flags["wait_timeout"])
            await action(waiter, settings, [component] if component else COMPONENTS, wait=wait)

        self.on_cluster(run)


class _Group(DeployerCommand, click.Group):
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        root = ctx.find_root().command
        if cmd_name == "completion" and root is not self and isinstance(root, click.Group):
            return root.get_command(ctx, cmd_name)
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            raise UserError(f"unknown command {quote(cmd_name)}; there are {', '.join(sorted(self.commands))}")
        return self.commands.get(cmd_name)


@click.group(
    "deployer",
    cls=_Group,
    params=[*SHARED],
    invoke_without_command=True,
    epilog="Example: nfd deployer deploy --updater-type NFD --wait",
)
@click.pass_context
def command(context: click.Context, /, **_: Any) -> None:
    """Install topology-aware scheduling: the API, a topology updater and a second scheduler."""
    if not context.invoked_subcommand:
        click.echo(context.get_help())


def _subcommand(example: str, *params: click.Parameter) -> Callable[[Callable[..., None]], None]:
    """Registers a command, named by the example's first word, that takes a _Run and its own parameters."""

    def register(function: Callable[..., None]) -> None:
        def callback(**given: Any) -> None:
            function(_Run(), *(given[str(each.name)] for each in params))

        epilog = f"Example: nfd deployer {example}"
        name = example.split()[0]
        command.add_command(
            DeployerCommand(name, None, callback, [*params, *SHARED], help=function.__doc__, epilog=epilog)
        )

    return register


def _print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


@_subcommand(
    "render -P kubernetes:v1.34 scheduler-plugin",
    click.Argument(["component"], type=click.Choice([*COMPONENTS, "policy"]), required=False),
)
def _render(run: _Run, component: str | None) -> None:
    """Print the objects, or OpenShift's SELinux policy. Needs -P, and no cluster."""
    if not run.platform:
        raise UserError("must explicitly select a cluster platform, as with -P kubernetes:v1.34")
    if component != "policy":
        settings = run.settings(run.platform)
        objects = render(settings, [component] if component else COMPONENTS)
        for warning in cache_warnings(settings) if component in (None, install.SCHEDULER) else ():
            _log.warning(warning)
        click.echo(yaml.dump_documents(objects, sort_keys=True), nl=False)
    elif run.platform.kind == platforms.OPENSHIFT:
        click.echo(openshift.selinux_policy(run.platform.version), nl=False)
    else:
        raise UserError("must explicitly select the OpenShift platform, as with -P openshift:4.18")


@_subcommand("deploy --wait", _COMPONENT, _WAIT)
def _deploy(run: _Run, component: str | None, wait: bool) -> None:
    """Create the objects, or bring them up to date."""
    run.change(install.deploy, component, wait)


@_subcommand("remove --updater-type NFD", _COMPONENT, _WAIT)
def _remove(run: _Run, component: str | None, wait: bool) -> None:
    """Delete the objects that the deployer created."""
    run.change(install.remove, component, wait)


@_subcommand("restart-for-new-nodes -E 5s")
def _restart_for_new_nodes(run: _Run) -> None:
    """Keep restarting the scheduler when nodes join. deploy runs this in a pod."""

    async def restart_forever(cluster: Cluster) -> None:
        scheduler = scheduler_deployment(run.settings(run.platform or await platforms.detect(cluster)))
        await Restarter(cluster, scheduler, run.flags["wait_interval"]).run()

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # A container's first process ignores it otherwise.
    run.on_cluster(restart_forever)


@_subcommand("validate --json", _JSON)
def _validate(run: _Run, as_json: bool) -> None:
    """Check the kubelets' settings. Exits with 1 on a finding."""
    findings = run.on_cluster(validation.validate)
    if as_json:
        _print_json({"success": False, "errors": findings} if findings else {"success": True})
    else:
        click.echo("\n".join(_report(findings)))
    click.get_current_context().exit(1 if findings else 0)


@_subcommand("setup --updater-type NFD")
def _setup(run: _Run) -> None:
    """Validate, and deploy if nothing is wrong."""
    findings = run.on_cluster(validation.validate)
    click.echo("\n".join(_report(findings)), err=True)
    if findings:
        raise UserError('the cluster is not ready, so nothing was installed; "deploy" skips this check')
    run.change(install.deploy, None, wait=False)


def _report(findings: Sequence[validation.Finding]) -> list[str]:
    lines = [f"ERROR#{number:03}: {finding}" for number, finding in enumerate(findings)]
    return lines or ["PASSED>>: the cluster configuration looks ok!"]


@_subcommand("detect --json", _JSON, Switch("--control-plane", "Count the control-plane nodes instead."))
def _detect(run: _Run, as_json: bool, control_plane: bool) -> None:
    """Print the kind and version of the cluster."""
    if control_plane:
        count = run.on_cluster(platforms.count_control_plane_nodes)
        return _print_json({"nodeCount": count}) if as_json else click.echo(f"nodes={count}")
    unknown = Platform("Unknown", "")
    found = run.platform or run.on_cluster(platforms.detect)
    by_source = {
        "autoDetected": unknown if run.platform else found,
        "userSupplied": run.platform or unknown,
        "discovered": found,
    }
    kinds = {source: each.kind for source, each in by_source.items()}
    versions = {source: each.version for source, each in by_source.items()}
    text = printable(f"{found.kind}:{found.version}")
    return _print_json({"platform": kinds, "version": versions}) if as_json else click.echo(text)


@_subcommand(
    "images --raw",
    _JSON,
    Switch("-r --raw", "Print the references alone."),
    Switch("-S --sha", "By digest, where one is known."),
)
def _images(run: _Run, as_json: bool, raw: bool, sha: bool) -> None:
    """Print the images that deploy would use."""
    chosen = images.choose_images(os.environ, run.flags["updater_type"], by_digest=sha)
    used = {name: getattr(chosen, name) for name in chosen.used_with(run.flags["updater_type"])}
    keys = {"rte": "topology_updater", "scheduler": "scheduler_plugin", "pause": "pause"}
    keys["nfd"] = "scheduler_restarter" if "rte" in used else "topology_updater"
    if as_json:
        _print_json([*used.values()] if raw else {keys[name]: image for name, image in used.items()})
    elif raw:
        click.echo("\n".join(used.values()))
    else:
        click.echo("\n".join(f"{variable}={used[name]}" for name, variable in images.VARIABLES.items() if name in used))


@_subcommand("version --full", Switch("--full", "With the start of the commit."), Switch("--hash", "The commit alone."))
def _version(_: _Run, full: bool, only_commit: bool) -> None:
    """Print the version."""
    click.echo(_commit() if only_commit else f"{nfd.VERSION}-{_commit()[:9]}" if full else nfd.VERSION)


def _commit() -> str:
    """Returns the commit of the checkout that this code runs from, or else that of the image."""
    repository = Path(nfd.__file__).parents[2] / ".git"
    if repository.exists() and shutil.which("git"):
        ask = ["git", f"--git-dir={repository}", "rev-parse", "HEAD"]
        return subprocess.run(ask, capture_output=True, text=True, check=False).stdout.strip() or "unknown"
    return os.environ.get("NFD_COMMIT") or "unknown"


@command.command("help", epilog="Example: nfd deployer help deploy")
@click.argument("words", nargs=-1, metavar="[COMMAND]")
@click.pass_context
def _help(context: click.Context, words: tuple[str, ...]) -> None:
    """Show a command's help."""
    assert context.parent
    command.main([*words, "--help"], context.parent.command_path, standalone_mode=False)
