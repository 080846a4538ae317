package main

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"text/template"
)

const (
	krewFolder = "krew"
	// krewManifestFile must be named after the plugin.
	krewManifestFile = "bellows.yaml"
	// unsetDownloadURL can never resolve, so nobody else's archive can be fetched for it.
	unsetDownloadURL = "https://downloads.invalid"
)

var krewManifest = template.Must(template.New("").Parse(`apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: bellows
spec:
  version: v{{ .Version }}
  homepage: https://github.com/bellows-autoscaler/bellows
  shortDescription: Check, explain and audit autoscalers
  description: |
    Finds what is wrong with HorizontalPodAutoscalers and KEDA's ScaledObjects,
    explains their decisions, and shows what they cost. Those commands need only
    read access. Taking autoscalers over needs Bellows's controller.
  platforms:
{{- range .Platforms }}
  - selector:
      matchLabels: {os: {{ .System }}, arch: {{ .Arch }}}
    uri: {{ printf "%q" .URL }}
    sha256: "{{ printf "%x" .Digest }}"
    bin: {{ .Program }}
{{- end }}
`))

// krewPlatform is an archive that the manifest names.
type krewPlatform struct {
	System, Arch, URL, Program string
	Digest                     [sha256.Size]byte
}

func (r *release) checkDownloadURL() error {
	u, err := url.Parse(cmp.Or(r.downloadURL, unsetDownloadURL))
	if err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
		return fmt.Errorf("DOWNLOAD_URL must be that of the folder in which %s/ will be published, "+
			"such as https://downloads.example.com/bellows/1.2.3", krewFolder)
	}
	return nil
}

// writeKrewArchive writes an archive of the command line alone. The main archive would not do, since krew refuses
// symbolic links.
func (r *release) writeKrewArchive(system, arch string, built binaries, terms licenses) error {
	extension := ""
	if system == "windows" {
		extension = ".exe"
	}
	var archive bytes.Buffer
	if err := writeTarGzip(&archive, r.files(binaries{"bellows": built["bellows"]}, extension, terms)); err != nil {
		return err
	}
	name := "kubectl-" + filepath.Base(r.pathFor(system, arch)) + ".tar.gz"
	address, err := url.JoinPath(cmp.Or(r.downloadURL, unsetDownloadURL), krewFolder, name)
	if err != nil {
		return err
	}
	r.krewPlatforms = append(r.krewPlatforms,
		krewPlatform{system, arch, address, "bellows" + extension, sha256.Sum256(archive.Bytes())})
	if err := os.MkdirAll(filepath.Join(r.out, krewFolder), 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, krewFolder, name), archive.Bytes(), 0o644)
}

func (r *release) writeKrewManifest() error {
	var manifest bytes.Buffer
	err := krewManifest.Execute(&manifest, struct {
		Version   string
		Platforms []krewPlatform
	}{r.version, r.krewPlatforms})
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.out, krewFolder, krewManifestFile), manifest.Bytes(), 0o644)
}
