package core

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/cudagen/cudagen/core/internal/driver"
	"github.com/cudagen/cudagen/generated/cuda"
)

// Variable returns a module's __device__ or __constant__ variable as a buffer: of one element, or of as many as an array has.
// The name is its symbol, or one that [compiler.Options.Names] has as &name. The buffer is a view, and is closed with the module.
func Variable[T any](m *Module, name string) (Buffer[T], error) {
	if err := m.use(); err != nil {
		return Buffer[T]{}, err
	}
	defer m.drop()
	r, err := m.variable(cmp.Or(m.lowered[name], m.lowered["&"+name], name))
	if errors.Is(err, cuda.ErrNotFound) {
		err = fmt.Errorf("core: the module has no variable %q; one in a namespace needs a place in compiler.Options.Names, as &name: %w", name, err)
	} else if err == nil {
		err = fits[T](r.ptr, r.size)
	}
	if err != nil {
		return Buffer[T]{}, err
	}
	return Buffer[T]{r: r.sub(0, r.size)}, nil
}

// variable returns a block that holds the module, so that whatever uses the one keeps the other loaded.
func (m *Module) variable(symbol string) (region, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.refs.Closed() { // Close has dealt with the variables, or is about to
		return region{}, errClosed("module")
	}
	if r, ok := m.variables[symbol]; ok {
		return r, nil
	}
	d, b := m.device, new(block)
	err := d.ctx.Call(driver.Aside, func() (err error) {
		b.Ptr, b.size, err = cuda.ModuleGetGlobal(m.handle, symbol)
		return err
	})
	if err != nil {
		return region{}, err
	}
	m.refs.Retain()
	d.ctx.Refs.Retain()
	b.Allocation, b.home, b.device = b.waitThen(d, m.release), d.own, d
	m.variables[symbol] = region{block: b, ptr: b.Ptr, size: b.size}
	return m.variables[symbol], nil
}

// closeVariables is called once, when the module has been closed.
func (m *Module) closeVariables() (err error) {
	m.mu.Lock()
	variables := m.variables
	m.mu.Unlock()
	for _, r := range variables {
		err = errors.Join(err, r.close(nil))
	}
	return err
}
