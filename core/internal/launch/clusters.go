package launch

import (
	"github.com/cudagen/cudagen/generated/cuda"
)

// Cluster is that of one of a graph's kernels. The 13.0 driver reports success for an update that gives a programmatic
// launch a cluster, and runs the kernel without it.
type Cluster struct {
	node int
	size cuda.LaunchAttributeValueClusterDim
}

// Clusters asks the driver for a graph's, since other libraries choose theirs by the size of the work.
func Clusters(graph cuda.Graph) (clusters []Cluster, err error) {
	nodes, err := cuda.GraphGetNodes(graph)
	if err != nil {
		return nil, err
	}
	for i, node := range nodes {
		if kind, err := cuda.GraphNodeGetType(node); err != nil {
			return nil, err
		} else if kind != cuda.GraphNodeTypeKernel {
			continue
		}
		value, err := cuda.GraphKernelNodeGetAttribute(node, cuda.LaunchAttributeClusterDimension)
		if err != nil {
			return nil, err
		}
		if size := *value.ClusterDim(); size.X != 0 {
			clusters = append(clusters, Cluster{i, size})
		}
	}
	return clusters, nil
}
