"""Features that come from the configuration alone, for tests. Off unless it is named."""

from nfd.discovery.feature import Element, Feature, Form

FEATURES = (
    Feature(
        "fake.flag",
        "flag",
        "Made-up flags, for tests.",
        lambda probe: set(probe.settings.fake.flag_features),
        unlisted=Element("<name>", Form.FLAG, "Each of `flagFeatures`"),
    ),
    Feature(
        "fake.attribute",
        "attribute",
        "Made-up attributes, for tests.",
        lambda probe: probe.settings.fake.attribute_features,
        unlisted=Element("<name>", Form.TEXT, "Each of `attributeFeatures`"),
    ),
    Feature(
        "fake.instance",
        "instance",
        "Made-up instances, for tests.",
        lambda probe: probe.settings.fake.instance_features,
        unlisted=Element("<name>", Form.TEXT, "Each attribute in `instanceFeatures`"),
    ),
)
