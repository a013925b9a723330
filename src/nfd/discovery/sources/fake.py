"""Features that come from the configuration alone, for tests. Off unless it is named."""

from nfd.discovery.feature import ElementDefinition, Feature, ValueFormat

FEATURES = (
    Feature(
        "fake.flag",
        "flag",
        "Made-up flags, for tests.",
        lambda probe: set(probe.settings.fake.flag_features),
        unlisted=ElementDefinition("<name>", ValueFormat.FLAG, "Each of `flagFeatures`"),
    ),
    Feature(
        "fake.attribute",
        "attribute",
        "Made-up attributes, for tests.",
        lambda probe: probe.settings.fake.attribute_features,
        unlisted=ElementDefinition("<name>", ValueFormat.TEXT, "Each of `attributeFeatures`"),
    ),
    Feature(
        "fake.instance",
        "instance",
        "Made-up instances, for tests.",
        lambda probe: probe.settings.fake.instance_features,
        unlisted=ElementDefinition("<name>", ValueFormat.TEXT, "Each attribute in `instanceFeatures`"),
    ),
)
