"""Finds the rules and the configs in files and directories, and lints them."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from nfd.api.files import MANIFEST_SUFFIXES, Manifest, Warn, api_version_warning, expand
from nfd.api.names import OPENSHIFT_API_VERSION
from nfd.checks.finding import Finding
from nfd.engine.config import MasterSettings
from nfd.formats.advice import lookalike_in
from nfd.formats.errors import UserError
from nfd.lint.compat import is_compat_spec, lint_compat_spec, rules_of_spec
from nfd.lint.configs import custom_rules_in, lint_config, lint_custom_rules
from nfd.lint.objects import count_rules, kind_of, lint_objects
from nfd.reader.configs import configs_in


@dataclass
class Report:
    findings: list[Finding] = field(default_factory=list)
    rules: int = 0
    configs: int = 0
    lines: dict[str, list[str]] = field(default_factory=dict)
    """The lines of each file that has something to lint. They are kept because a pipe cannot be read twice."""
    errors: list[str] = field(default_factory=list)
    """Why files could not be linted."""

    def line_of(self, finding: Finding) -> str:
        return "".join(self.lines[finding.tree.source][finding.tree.line - 1 : finding.tree.line])


def lint_files(paths: Iterable[str], settings: MasterSettings, warn: Warn) -> Report:
    """Lints all that can be read, so that one bad file hides no other's findings."""
    files, manifests, errors = [], [], []
    for path in paths:
        try:
            files += expand([path], warn, (*MANIFEST_SUFFIXES, ".conf"))
        except UserError as error:
            errors.append(str(error))
    for file in expand(files, warn):
        try:
            manifest = Manifest.read(file)
            for tree in manifest.trees:
                if kind_of(tree) and tree.text_of("apiVersion") == OPENSHIFT_API_VERSION:
                    warn(api_version_warning(tree, OPENSHIFT_API_VERSION))
            manifests.append(manifest)
        except UserError as error:
            errors.append(str(error))
    report = lint_manifests(manifests, settings)
    report.errors = errors
    unused = [each for each in manifests if each.path not in report.lines]
    for each in unused:
        message = f"{each.path}: there is no NodeFeatureRule, group, baseline or config in it: {each.summary}"
        if report.lines or not each.documents:
            warn(message)
        else:
            report.errors.append(message)
    return report


def lint_manifests(manifests: Sequence[Manifest], settings: MasterSettings) -> Report:
    report = Report()
    objects = []
    for manifest in manifests:
        trees = list(filter(kind_of, manifest.trees))
        configs = list(configs_in(manifest))
        custom_rules = list(custom_rules_in(manifest))
        specs = list(filter(is_compat_spec, manifest.trees))
        objects += trees
        report.rules += sum(map(count_rules, trees)) + sum(len(rules_of_spec(spec)) for spec in specs)
        report.configs += len(configs) + len(custom_rules)
        for config in configs:
            report.findings += lint_config(config, settings)
        for rules in custom_rules:
            report.findings += lint_custom_rules(rules, settings)
        for spec in specs:
            report.findings += lint_compat_spec(spec, settings)
        if trees or configs or custom_rules or specs:
            lines = manifest.content.removeprefix(b"\xef\xbb\xbf").splitlines()
            report.lines[manifest.path] = [each.decode(errors="replace") for each in lines]
    report.findings += lint_objects(objects, settings)
    order = {path: position for position, path in enumerate(report.lines)}
    report.findings.sort(key=lambda each: (order[each.tree.source], each.tree.line, each.tree.column))
    lookalike = functools.cache(lambda line: lookalike_in(line.partition("#")[0]))  # JSON may be one long line.
    for position, finding in enumerate(report.findings):
        if found := lookalike(report.line_of(finding)):
            report.findings[position] = replace(finding, suggestion=f"the line has {found}")
    return report
