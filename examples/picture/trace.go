package main

import (
	"image/color"
	"math"
	"math/rand/v2"

	"github.com/cudagen/cudagen/core/gpu"
)

type vector struct{ x, y, z float32 }

func (v vector) plus(w vector) vector     { return vector{v.x + w.x, v.y + w.y, v.z + w.z} }
func (v vector) times(s float32) vector   { return vector{v.x * s, v.y * s, v.z * s} }
func (v vector) tinted(w vector) vector   { return vector{v.x * w.x, v.y * w.y, v.z * w.z} }
func (v vector) dot(w vector) float32     { return v.x*w.x + v.y*w.y + v.z*w.z }
func (v vector) normalized() vector       { return v.times(gpu.Rsqrt(v.dot(v))) }
func (v vector) mirrored(n vector) vector { return v.plus(n.times(-2 * v.dot(n))) }

type material uint8

const (
	matte material = iota
	mirror
	lamp
)

type sphere struct {
	centre, colour vector
	radius         float32
	material       material
}

type ray struct{ from, along vector }

// distance is how far a ray goes before it meets the sphere, or infinity.
func (s *sphere) distance(r ray) float32 {
	offset := r.from.plus(s.centre.times(-1))
	middle := -offset.dot(r.along)
	if square := middle*middle - offset.dot(offset) + s.radius*s.radius; square > 0 && middle-gpu.Sqrt(square) > 0.01 {
		return middle - gpu.Sqrt(square)
	}
	return float32(math.Inf(1))
}

// random is the standard library's generator, which is plain Go and so runs on the GPU too.
type random struct{ rand.PCG }

// signed returns a number from -1 to 1.
func (r *random) signed() float32 { return float32(r.Uint64()>>40)/(1<<23) - 1 }

func (r *random) direction() vector {
	z, angle := r.signed(), math.Pi*r.signed()
	across := gpu.Sqrt(1 - z*z)
	return vector{across * gpu.Cos(angle), across * gpu.Sin(angle), z}
}

// light follows a ray from bounce to bounce, until it reaches a lamp or the sky.
func light(scene []sphere, r ray, chance *random) vector {
	filter := vector{1, 1, 1}
	for range 8 {
		var hit *sphere
		nearest := float32(math.Inf(1))
		for i := range scene {
			if d := scene[i].distance(r); d < nearest {
				hit, nearest = &scene[i], d
			}
		}
		if hit == nil {
			return filter.tinted(vector{0.6, 0.6, 0.7}.plus(vector{-0.4, -0.25, 0}.times(r.along.y)))
		}
		r.from, filter = r.from.plus(r.along.times(nearest)), filter.tinted(hit.colour)
		switch normal := r.from.plus(hit.centre.times(-1)).normalized(); hit.material {
		case lamp:
			return filter
		case mirror:
			r.along = r.along.mirrored(normal)
		case matte:
			r.along = normal.plus(chance.direction().times(0.999)).normalized()
		}
	}
	return vector{}
}

// render gives each pixel the mean of some rays through it.
//
//cudagen:kernel
func render(t gpu.Thread, pixels []color.RGBA, width, rays int, scene []sphere) {
	height := len(pixels) / width
	for i := range t.Each(len(pixels)) {
		var chance random
		var sum vector
		chance.Seed(uint64(i), uint64(i)*0x9e3779b97f4a7c15)
		for range rays {
			x, y := float32(i%width-width/2)+chance.signed()/2, float32(height/2-i/width)+chance.signed()/2
			sum = sum.plus(light(scene, ray{vector{0, 1.2, -6}, vector{x, y, 1.6 * float32(height)}.normalized()}, &chance))
		}
		level := func(total float32) uint8 { return uint8(255 * gpu.Sqrt(min(total/float32(rays), 1))) }
		pixels[i] = color.RGBA{level(sum.x), level(sum.y), level(sum.z), 255}
	}
}
