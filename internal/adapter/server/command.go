package server

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	"github.com/spf13/pflag"
	genericapiserver "k8s.io/apiserver/pkg/server"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/logs"
	"k8s.io/klog/v2"
	basecmd "sigs.k8s.io/custom-metrics-apiserver/pkg/cmd"
)

const usage = `bellows-adapter serves custom.metrics.k8s.io, external.metrics.k8s.io and metrics.k8s.io from Prometheus.
It takes the configuration and the flags of prometheus-adapter.

Example:
  bellows-adapter --config=/etc/adapter/config.yaml --prometheus-url=http://prometheus.monitoring.svc:9090 \
    --metrics-relist-interval=1m --secure-port=6443 --cert-dir=/tmp/cert

Flags:
%s
Flags of every Kubernetes API server:
%s`

type options struct {
	api                    basecmd.AdapterBase
	prometheus             prometheusOptions
	configFile             string
	relistInterval, maxAge time.Duration
	version                bool
}

// Main runs the server until a signal ends it, and returns the exit status: 1 for a failure, 2 for wrong usage or a
// configuration that is refused.
func Main(version string) int {
	var o options
	flags := o.flags()
	switch err := flags.Parse(os.Args[1:]); {
	case errors.Is(err, pflag.ErrHelp):
		return 0
	case err != nil:
		fmt.Fprintf(os.Stderr, "bellows-adapter: %v; see --help\n", err)
		return 2
	case o.version:
		fmt.Println("bellows-adapter", version)
		return 0
	}
	logs.InitLogs()
	defer logs.FlushLogs()
	for _, arg := range flags.Args() {
		// prometheus-adapter's chart passes the path of its binary as an argument.
		if arg != "/adapter" {
			klog.Warningf("Ignoring the argument %q, which is not a flag", arg)
		}
	}
	err := o.run(genericapiserver.SetupSignalContext())
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "bellows-adapter:", err)
	if _, input := errors.AsType[inputError](err); input {
		return 2
	}
	return 1
}

func (o *options) flags() *pflag.FlagSet {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.StringVarP(&o.configFile, "config", "c", "", "the file of rules, which is read again whenever it changes")
	own.DurationVar(&o.relistInterval, "metrics-relist-interval", 10*time.Minute,
		"how often to ask Prometheus which metrics exist")
	own.DurationVar(&o.maxAge, "metrics-max-age", 0,
		"how far back to look for series (default: the relist interval)")
	own.BoolVar(&o.version, "version", false, "print the version")
	o.prometheus.bind(own)

	generic := pflag.NewFlagSet("", pflag.ContinueOnError)
	generic.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	o.api.Name = "bellows-adapter"
	o.api.FlagSet = generic
	o.api.InstallFlags()
	generic.BoolVar(&o.api.SecureServing.DisableHTTP2Serving, "disable-http2", false, "Serve only HTTP/1.1.")
	// The library's 5 requests a second would hold up HPAs whenever pods must be listed.
	o.api.ClientQPS = 100
	o.api.ClientBurst = 200
	generic.Lookup("client-qps").DefValue = "100"
	generic.Lookup("client-burst").DefValue = "200"
	logs.AddFlags(generic)
	// Older manifests pass --logtostderr and others of klog's flags, which Kubernetes has since dropped.
	var older flag.FlagSet
	klog.InitFlags(&older)
	generic.AddGoFlagSet(&older)

	all := pflag.NewFlagSet("bellows-adapter", pflag.ContinueOnError)
	all.SetNormalizeFunc(cliflag.WordSepNormalizeFunc)
	all.AddFlagSet(own)
	all.AddFlagSet(generic)
	all.Usage = func() { fmt.Printf(usage, own.FlagUsagesWrapped(120), generic.FlagUsagesWrapped(120)) }
	return all
}
