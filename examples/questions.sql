-- Which kernels run on which products?
select product, kernel, count(*) as nodes from nodes group by 1, 2 order by 1, 3 desc

-- Which nodes have NVIDIA GPUs, but fewer than eight?
select node, count(*) as gpus from pci_device
where vendor = '10de' and class like '03%' group by node having gpus < 8

-- How many GPUs of each model are there?
select vendor, device, count(*) as gpus, count(distinct node) as nodes from pci_device
where class in ('0300', '0302') group by 1, 2

-- Which nodes have an NVIDIA device and no driver for it?
select node from pci_device where vendor = '10de'
except select node from flags where feature = 'kernel.loadedmodule' and element = 'nvidia'

-- Which links are up at less than 25 Gb/s?
select node, name, speed from network_device where operstate = 'up' and speed between 1 and 24999

-- Which nodes could not run a binary that needs AVX-512?
select node, cpu from nodes
where node not in (select node from flags where feature = 'cpu.cpuid' and element = 'AVX512F')

-- Which discovered labels does no workload select? An operator may still read them.
select distinct key from labels where key like 'feature.node.%' and key not in (select key from selectors)

-- Which nodes run a kernel before 6.10?
select node, kernel from nodes where kernel < '6.10'

-- Where is SR-IOV possible, but not set up?
select node, name, sriov_totalvfs from network_device where sriov_totalvfs > 0 and coalesce(sriov_numvfs, 0) = 0

-- How many accelerators does each zone have?
select value as zone, sum(accelerators) as accelerators from nodes join labels using (node)
where key = 'topology.kubernetes.io/zone' group by 1
