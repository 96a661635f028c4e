// Oracle applies a folder with cli-utils' Applier, for tests that compare tender's
// end state with it. It is a module of its own, so that the Applier's
// dependencies stay out of tender's.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/cmd/util"
	"sigs.k8s.io/cli-utils/pkg/apply"
	"sigs.k8s.io/cli-utils/pkg/apply/event"
	"sigs.k8s.io/cli-utils/pkg/common"
	"sigs.k8s.io/cli-utils/pkg/inventory"
	"sigs.k8s.io/cli-utils/pkg/kstatus/polling/statusreaders"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/cli-utils/pkg/kstatus/watcher"
	"sigs.k8s.io/cli-utils/pkg/manifestreader"
)

// The flags bear the names and values of tender's config keys.
var (
	kubeconfig  = flag.String("kubeconfig", "", "the kubeconfig")
	namespace   = flag.String("namespace", "", "the namespace of the objects and the inventory")
	prune       = flag.Bool("prune", true, "delete what is dropped")
	timeout     = flag.Duration("pruneTimeout", time.Second, "how long to wait for deletes")
	propagation = flag.String("prunePropagation", "background", "background, foreground or orphan")
	policy      = flag.String("inventoryPolicy", "adopt_if_no_inventory", "or must_match, adopt_all")
	wait        = flag.Bool("wait", true, "wait for health; without it, an object that exists is healthy")
	dryRun      = flag.String("dryRun", "none", "or client, server")
)

func main() {
	flag.Parse()
	if err := run(flag.Arg(0)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(dir string) error {
	unthrottled := func(config *rest.Config) *rest.Config {
		config.QPS = -1
		return config
	}
	factory := util.NewFactory(&genericclioptions.ConfigFlags{KubeConfig: kubeconfig, WrapConfigFn: unthrottled})
	mapper, err := factory.ToRESTMapper()
	if err != nil {
		return err
	}
	reader := manifestreader.PathManifestReader{
		Path: dir, ReaderOptions: manifestreader.ReaderOptions{Mapper: mapper, Namespace: *namespace},
	}
	objects, err := reader.Read()
	if err != nil {
		return err
	}
	client, err := inventory.ClusterClientFactory{StatusPolicy: inventory.StatusPolicyNone}.NewClient(factory)
	if err != nil {
		return err
	}
	builder := apply.NewApplierBuilder().WithFactory(factory).WithInventoryClient(client)
	if !*wait {
		dynamic, err := factory.DynamicClient()
		if err != nil {
			return err
		}
		lenient := watcher.NewDefaultStatusWatcher(dynamic, mapper)
		alwaysCurrent := func(*unstructured.Unstructured) (*status.Result, error) {
			return &status.Result{Status: status.CurrentStatus}, nil
		}
		lenient.StatusReader = statusreaders.NewGenericStatusReader(mapper, alwaysCurrent)
		builder.WithStatusWatcher(lenient)
	}
	applier, err := builder.Build()
	if err != nil {
		return err
	}
	for e := range applier.Run(context.Background(), inventoryInfo(), objects, options()) {
		if e.Type == event.ErrorType {
			err = errors.Join(err, e.ErrorEvent.Err)
		}
	}
	return err
}

func inventoryInfo() inventory.Info {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("v1")
	object.SetKind("ConfigMap")
	object.SetNamespace(*namespace)
	object.SetName("inventory")
	object.SetLabels(map[string]string{common.InventoryLabel: *namespace})
	return inventory.WrapInventoryInfoObj(object)
}

func options() apply.ApplierOptions {
	return apply.ApplierOptions{
		ServerSideOptions: common.ServerSideOptions{
			ServerSideApply: true, ForceConflicts: true, FieldManager: "oracle",
		},
		ReconcileTimeout: *timeout, NoPrune: !*prune, PruneTimeout: *timeout,
		PrunePropagationPolicy: map[string]metav1.DeletionPropagation{
			"background": metav1.DeletePropagationBackground, "foreground": metav1.DeletePropagationForeground,
			"orphan": metav1.DeletePropagationOrphan,
		}[*propagation],
		InventoryPolicy: map[string]inventory.Policy{
			"must_match": inventory.PolicyMustMatch, "adopt_if_no_inventory": inventory.PolicyAdoptIfNoInventory,
			"adopt_all": inventory.PolicyAdoptAll,
		}[*policy],
		DryRunStrategy: map[string]common.DryRunStrategy{
			"none": common.DryRunNone, "client": common.DryRunClient, "server": common.DryRunServer,
		}[*dryRun],
	}
}
