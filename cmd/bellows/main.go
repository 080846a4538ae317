// Bellows is a horizontal pod autoscaler for Kubernetes.
package main

import (
	"os"

	// The image has no certificates, and a Prometheus may have a public one.
	_ "golang.org/x/crypto/x509roots/fallback"

	"github.com/bellows-autoscaler/bellows/internal/cli"
)

func main() { os.Exit(cli.Main()) }
