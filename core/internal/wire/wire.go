// Package wire holds what core and ipc must agree on.
package wire

// DescriptorSize is the length of every marshalled descriptor.
const DescriptorSize = 128
