"""Images and their attached specs, as the content that a registry holds."""

import hashlib
import json

from nfd.compat.artifact import ARTIFACT_TYPE, CREATED

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"


def digest_of(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


class Content:
    """In the order in which it can be pushed."""

    def __init__(self):
        self.blobs = {}
        self.manifests = {}

    def blob(self, content, media_type="application/octet-stream"):
        self.blobs[digest_of(content)] = content
        return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}

    def manifest(self, media_type, tag=None, **fields):
        content = json.dumps({"schemaVersion": 2, "mediaType": media_type, **fields}).encode()
        self.manifests |= dict.fromkeys(filter(None, (digest_of(content), tag)), content)
        return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}

    def image(self, tag=None, architecture="amd64", **more):
        platform = {"os": "linux", "architecture": architecture, **more}
        config = self.blob(json.dumps(platform).encode(), "application/vnd.oci.image.config.v1+json")
        return self.manifest(MANIFEST, tag, config=config, layers=[]) | {"platform": platform}

    def index(self, tag, *entries):
        return self.manifest(INDEX, tag, manifests=entries)

    def artifact(self, spec, created=None, kind=ARTIFACT_TYPE):
        layers = [] if spec is None else [self.blob(spec)]
        config = self.blob(b"{}", "application/vnd.oci.empty.v1+json")
        entry = self.manifest(MANIFEST, artifactType=kind, config=config, layers=layers)
        return entry | {"artifactType": kind, "annotations": created and {CREATED: created}}

    def attach_by_tag(self, image, *artifacts):
        self.index(image["digest"].replace(":", "-"), *artifacts)
