from nfd.api.files import object_trees
from nfd.topology.workload import only_workload


def read_workload(content, source):
    return only_workload(list(object_trees(content, source)), source)
