package core

import (
	"errors"
	"math"
	"unsafe"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/generated/cuda"
)

// LaunchOptions are the ways to launch a kernel that need something of the device: see [Kernel.With].
type LaunchOptions struct {
	// Cooperative makes all blocks run at once, so that the grid can synchronize. No more of them fit than
	// [Kernel.Occupancy] times the number of multiprocessors.
	Cooperative bool
	// Cluster groups blocks, which can then reach each other's shared memory. The grid must be a multiple of it.
	// It needs compute capability 9.0, and only some devices take more than 8 blocks.
	Cluster Dim3
	// Programmatic lets the kernel start before the one ahead of it in the stream has ended. It must call
	// cudaGridDependencySynchronize before it reads that one's results. It needs compute capability 9.0.
	Programmatic bool
}

var (
	cooperativeLaunch   = feature{"a cooperative launch", 0, cuda.DeviceAttributeCooperativeLaunch, "split the kernel where the grid synchronizes"}
	clusterLaunch       = feature{"a cluster", 0, cuda.DeviceAttributeClusterLaunch, "exchange data through global memory"}
	programmaticCapture = feature{"capturing a programmatic launch", 12030, 0, "launch the kernel without that option"}
)

const portableCluster = 8

// With returns the same kernel, to be launched with options in place of those that it has. What the device lacks is an
// error that matches [errors.ErrUnsupported].
func (k *Kernel) With(options LaunchOptions) (*Kernel, error) {
	if err := k.use(); err != nil {
		return nil, err
	}
	defer k.module.drop()
	if k = k.plain; options == (LaunchOptions{}) {
		return k, nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if variant := k.variants[options]; variant != nil {
		return variant, nil
	}
	attributes, err := k.attributesFor(options)
	if err != nil {
		return nil, err
	}
	variant := &Kernel{
		module: k.module, handle: k.handle, name: k.name, suspect: k.suspect, described: k.described, sizes: k.sizes,
		plain: k, options: options, attributes: attributes,
	}
	if k.variants == nil {
		k.variants = map[LaunchOptions]*Kernel{}
	}
	k.variants[options] = variant
	return variant, nil
}

func (k *Kernel) attributesFor(o LaunchOptions) (list []cuda.LaunchAttribute, err error) {
	d := k.module.device
	add := func(id cuda.LaunchAttributeID) *cuda.LaunchAttributeValue {
		list = append(list, cuda.LaunchAttribute{ID: id})
		return &list[len(list)-1].Value
	}
	if o.Cooperative {
		if err := d.supports(cooperativeLaunch); err != nil {
			return nil, err
		}
		*add(cuda.LaunchAttributeCooperative).Cooperative() = 1
	}
	if o.Programmatic {
		if d.info.Major < 9 {
			return nil, errorf(errors.ErrUnsupported, "a programmatic launch needs compute capability 9.0, and %s has %d.%d; launch the kernel without that option",
				d.info.Name, d.info.Major, d.info.Minor)
		}
		*add(cuda.LaunchAttributeProgrammaticStreamSerialization).ProgrammaticStreamSerializationAllowed() = 1
	}
	if c := o.Cluster; c != (Dim3{}) {
		if uint(c.X|c.Y|c.Z) > math.MaxInt16 || c.X == 0 {
			return nil, errorf(ErrRange, "a cluster of %v; each size is from 0 to %d, and X at least 1", c, math.MaxInt16)
		}
		if err = d.supports(clusterLaunch); err == nil && c.X*max(c.Y, 1)*max(c.Z, 1) > portableCluster {
			err = d.ctx.Call(driver.Aside, func() error {
				return cuda.FuncSetAttribute(k.handle, cuda.FuncAttributeNonPortableClusterSizeAllowed, 1)
			})
		}
		size := add(cuda.LaunchAttributeClusterDimension).ClusterDim()
		size.X, size.Y, size.Z = c.sizes()
	}
	return list, err
}

func (d Dim3) sizes() (x, y, z uint32) { return uint32(d.X), uint32(max(d.Y, 1)), uint32(max(d.Z, 1)) }

func (c *LaunchConfig) forDriver() (config cuda.LaunchConfig) {
	config.GridDimX, config.GridDimY, config.GridDimZ = c.Grid.sizes()
	config.BlockDimX, config.BlockDimY, config.BlockDimZ = c.Block.sizes()
	config.SharedMemBytes = uint32(c.SharedMemory)
	return config
}

func (k *Kernel) launchWithOptions(s *Stream, c *LaunchConfig, args []unsafe.Pointer) error {
	within := s.capture.Load()
	if within != nil && k.options.Cluster != (Dim3{}) {
		within.mayCluster.Store(true)
	}
	if within != nil && k.options.Programmatic {
		if err := s.device.supports(programmaticCapture); err != nil {
			return err
		}
	}
	config := c.forDriver()
	config.HStream, config.Attrs, config.NumAttrs = s.record.Handle, &k.attributes[0], uint32(len(k.attributes))
	return cuda.LaunchKernelEx(&config, k.handle, args, nil)
}
