// Command picture traces the paths of light among some spheres on a GPU, and writes a PNG file. It needs only the driver.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"log"
	"os"

	"github.com/cudagen/cudagen/core"
)

//go:generate go tool cudagen kernels .

var scene = []sphere{
	{centre: vector{0, -200, 0}, radius: 200, colour: vector{0.6, 0.6, 0.55}},
	{centre: vector{-2.1, 1, 1}, radius: 1, colour: vector{0.85, 0.2, 0.15}},
	{centre: vector{0, 1.1, 2}, radius: 1.1, colour: vector{0.9, 0.9, 0.9}, material: mirror},
	{centre: vector{1.9, 0.8, 0.3}, radius: 0.8, colour: vector{0.15, 0.4, 0.85}},
	{centre: vector{-0.4, 0.35, -0.8}, radius: 0.35, colour: vector{6, 4.5, 2}, material: lamp},
}

func main() {
	path := flag.String("o", "picture.png", "the `file` to write")
	width := flag.Int("width", 1280, "in pixels, from 16 to 16384")
	rays := flag.Int("rays", 512, "for each pixel")
	flag.Parse()
	if *width < 16 || *width > 16384 || *rays < 1 {
		log.Fatal("-width is from 16 to 16384, and -rays at least 1")
	}
	if err := run(*path, *width, *rays); err != nil {
		log.Fatal(err)
	}
	fmt.Println("wrote", *path)
}

func run(path string, width, rays int) error {
	device, err := core.OpenDevice(0)
	if err != nil {
		return err
	}
	defer device.Close()
	picture, err := draw(device, width, width*9/16, rays)
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	return os.WriteFile(path, file.Bytes(), 0o644)
}

func draw(device *core.Device, width, height, rays int) (*image.RGBA, error) {
	kernels, err := Load(device)
	if err != nil {
		return nil, err
	}
	defer kernels.Close()
	stream, err := device.NewStream(nil)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	memory := device.PlainResource(core.DeviceMemory)
	spheres, err := core.Alloc[sphere](memory, stream, len(scene))
	if err != nil {
		return nil, err
	}
	defer spheres.Close()
	pixels, err := core.Alloc[color.RGBA](memory, stream, width*height)
	if err != nil {
		return nil, err
	}
	defer pixels.Close()

	picture := image.NewRGBA(image.Rect(0, 0, width, height))
	return picture, errors.Join(
		spheres.Upload(stream, scene),
		kernels.Render(stream, core.Linear(pixels.Len(), 128), pixels, width, rays, spheres),
		pixels.Bytes().Download(stream, picture.Pix),
	)
}
