"""The master almost never runs a full garbage collection, so what it lets go of must have no reference cycles."""

import gc

from nfd.api import names
from tests.engine.builders import POD, F, daemon_set, when
from tests.hardware.samples import FOUR_GPUS
from tests.master.test_baselines import CONFIG, publish, put_baseline


def churn(fake, number):
    name = f"c{number}"
    template = {"labelsTemplate": f"t{number}={{{{ len .acme.gpu }}}}", **when("acme.gpu", "n", "InRegexp", "2")}
    broken = {"labels": {"b": "x"}, **when("acme.gpu", "n", "InRegexp", f"({number}")}
    reader = {"labels": {"used": "true"}, **when("rule.matched", f"t{number}")}
    fake.put_node(name=name)
    fake.put_feature({"bad key": "x"}, name=name, node=name, owners=POD, gpu={"n": "2"})
    fake.put_rules(template, broken, reader, name=name)
    put_baseline(fake, FOUR_GPUS | {"count": number})
    fake.wait(15)
    fake.delete_rules(name)
    fake.delete_feature(name)
    fake.wait(15)
    fake.delete(names.NODES, name)
    fake.wait(15)


def test_churn_leaves_no_cycles(fake):
    publish(fake)
    fake.put(names.DAEMON_SETS, daemon_set(nodeSelector={F + "used": "true"}))
    fake.start(CONFIG)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        for number in range(3):
            churn(fake, number)
        gc.collect()
        kinds = {type(garbage) for garbage in gc.garbage}
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert sorted(kind.__qualname__ for kind in kinds if kind.__module__.startswith("nfd.")) == []
