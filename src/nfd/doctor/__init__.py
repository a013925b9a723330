"""Says whether an installation is doing its job: `facts` reads the cluster, and the checks of `checks` judge that."""
