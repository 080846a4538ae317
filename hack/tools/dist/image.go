package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const (
	// imageFolder is an OCI layout with one index, whose name is the version.
	imageFolder    = "image"
	nameAnnotation = "org.opencontainers.image.ref.name"
)

// newImage returns an image with one layer, which holds the binaries and their licenses. It has no base image.
func (r *release) newImage(arch string, built binaries, terms licenses) (v1.Image, error) {
	var content bytes.Buffer
	if err := writeTar(&content, r.files(built, "", terms)); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(content.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	scratch := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err := mutate.ConfigFile(scratch, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		Created:      v1.Time{Time: r.date},
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			Entrypoint: []string{"/bellows"},
			User:       "65532:65532",
			Labels: map[string]string{
				"org.opencontainers.image.title":    "bellows",
				"org.opencontainers.image.version":  r.version,
				"org.opencontainers.image.revision": r.commit,
				"org.opencontainers.image.licenses": "Apache-2.0",
			},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(image, layer)
}

// addImage adds the image for one architecture to those that writeImages saves.
func (r *release) addImage(arch string, built binaries, terms licenses) error {
	image, err := r.newImage(arch, built, terms)
	if err != nil {
		return err
	}
	r.images = append(r.images, mutate.IndexAddendum{
		Add:        image,
		Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}},
	})
	return nil
}

// writeImages saves the images as one multi-platform index. A release without a Linux platform has none.
func (r *release) writeImages() error {
	if len(r.images) == 0 {
		return nil
	}
	folder, err := layout.Write(filepath.Join(r.out, imageFolder), empty.Index)
	if err != nil {
		return err
	}
	index := mutate.AppendManifests(empty.Index, r.images...)
	return folder.AppendIndex(index, layout.WithAnnotations(map[string]string{nameAnnotation: r.version}))
}

// checkRepository requires the repository to name its registry, so that nothing is pushed to a default one.
func (r *release) checkRepository() error {
	if r.repository == "" {
		return nil
	}
	if _, err := name.NewRepository(r.repository, name.StrictValidation); err != nil {
		return fmt.Errorf("IMAGE must be a registry and a repository with no tag, "+
			"such as registry.example.com/bellows: %w", err)
	}
	return nil
}

// push uses the credentials of `docker login` or `podman login`.
func (r *release) push(ctx context.Context) error {
	if r.repository == "" {
		return errors.New("IMAGE is not set: name a repository, as in `make push IMAGE=registry.example.com/bellows`")
	}
	if err := r.checkRepository(); err != nil {
		return err
	}
	images, digest, err := r.readImages()
	if err != nil {
		return fmt.Errorf("no image to push: run `make dist` first, with a Linux platform: %w", err)
	}
	tag, err := name.NewTag(r.repository + ":" + r.version)
	if err != nil {
		return err
	}
	err = remote.WriteIndex(tag, images, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	if err != nil {
		return fmt.Errorf("push %s: check the name, and log in to the registry: %w", tag, err)
	}
	fmt.Printf("pushed %s@%s, which %s now names\n", tag, digest, filepath.Join(r.out, manifestFile))
	return r.writeManifestsAndChecksums(ctx)
}

// readImages returns the index that writeImages saved, and sets the version from its name.
func (r *release) readImages() (v1.ImageIndex, v1.Hash, error) {
	folder, err := layout.ImageIndexFromPath(filepath.Join(r.out, imageFolder))
	if err != nil {
		return nil, v1.Hash{}, err
	}
	contents, err := folder.IndexManifest()
	if err != nil {
		return nil, v1.Hash{}, err
	}
	if len(contents.Manifests) != 1 {
		return nil, v1.Hash{}, fmt.Errorf("%s holds %d indexes", imageFolder, len(contents.Manifests))
	}
	only := contents.Manifests[0]
	r.version = only.Annotations[nameAnnotation]
	images, err := folder.ImageIndex(only.Digest)
	return images, only.Digest, err
}
