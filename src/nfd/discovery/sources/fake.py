"""The fake source takes its features from the configuration, for tests. It is not part of `all`."""

from nfd.discovery import element
from nfd.discovery.feature import Feature

FEATURES = (
    Feature(
        "fake.flag",
        "flag",
        "Made-up flags, for tests.",
        lambda reader: set(reader.settings.fake.flag_features),
        unlisted=element.flag("<name>", "Each of `flagFeatures`"),
    ),
    Feature(
        "fake.attribute",
        "attribute",
        "Made-up attributes, for tests.",
        lambda reader: reader.settings.fake.attribute_features,
        unlisted=element.text("<name>", "Each of `attributeFeatures`"),
    ),
    Feature(
        "fake.instance",
        "instance",
        "Made-up instances, for tests.",
        lambda reader: reader.settings.fake.instance_features,
        unlisted=element.text("<name>", "Each attribute in `instanceFeatures`"),
    ),
)
