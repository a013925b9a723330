"""A host as one value, which has everything that discovery reads."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from nfd.host.files import Files
from nfd.host.processor import Processor


@dataclass(frozen=True)
class Host:
    files: Files
    processor: Processor
    node_name: str = ""
    clock: Callable[[], float] = time.time
