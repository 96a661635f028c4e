package main

import (
	"fmt"
	"slices"
	"strings"
)

// platform is one system and architecture, with the name that each tool has for the architecture.
type platform struct {
	goos, goarch string
	// arch is the name in the release's files, and variant the one in an image's config.
	arch, variant string
	deb, nfpm     string
}

// macOS gets only the command line, for publishers. The packages and the image are for Linux.
var platforms = []platform{
	{goos: "linux", goarch: "amd64", arch: "amd64", deb: "amd64", nfpm: "amd64"},
	{goos: "linux", goarch: "arm64", arch: "arm64", deb: "arm64", nfpm: "arm64"},
	{goos: "linux", goarch: "arm", arch: "armv7", variant: "v7", deb: "armhf", nfpm: "arm7"},
	{goos: "darwin", goarch: "amd64", arch: "amd64"},
	{goos: "darwin", goarch: "arm64", arch: "arm64"},
}

func (p platform) String() string { return p.goos + "_" + p.arch }

func (p platform) isLinux() bool { return p.goos == "linux" }

// choosePlatforms returns the platforms in a list such as "linux_amd64,darwin_arm64". An empty list means all.
func choosePlatforms(list string) (chosen []platform, _ error) {
	if list == "" {
		return platforms, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(platforms, func(p platform) bool { return p.String() == name })
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of the platforms %v", name, platforms)
		}
		chosen = append(chosen, platforms[i])
	}
	return chosen, nil
}

// chooseForHelm returns the platforms of the image with Helm. An empty list means all that are chosen.
func chooseForHelm(list string, chosen []platform) ([]platform, error) {
	switch list {
	case "":
		return chosen, nil
	case "none":
		return nil, nil
	}
	withHelm, err := choosePlatforms(list)
	for _, p := range withHelm {
		if !p.isLinux() || !slices.Contains(chosen, p) {
			return nil, fmt.Errorf("-helm has %s, which is not one of the Linux platforms %v", p, onlyLinux(chosen))
		}
	}
	return withHelm, err
}

func onlyLinux(all []platform) []platform {
	return slices.DeleteFunc(slices.Clone(all), func(p platform) bool { return !p.isLinux() })
}
