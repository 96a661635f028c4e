package apply_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/tender-edge/tender/apply"
)

// This example syncs two versions of a bundle to the cluster that KUBECONFIG names.
// The second version drops an object, so the second sync prunes it.
func Example() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	engine, err := apply.New(config)
	if err != nil {
		log.Fatal(err)
	}

	req := apply.Request{
		Owner:     apply.Owner{Site: "shop-0421", Bundle: "pos"},
		Inventory: []apply.Entry{}, // The first sync has no entries.
		Wait:      true,
		Prune:     true,
		OnEvent:   func(e apply.Event) { fmt.Println(e.Object, e.Action) },
	}
	// A real program also writes these to disk before it returns, and loads them at its start.
	req.Save = func(c apply.Checkpoint) error {
		req.Inventory = c.Inventory
		req.Incomplete = c.Incomplete
		if c.Step == apply.Succeeded {
			req.Previous = c.Receipt
		}
		return nil
	}

	for _, name := range []string{"prices-v1", "prices-v2"} {
		object := fmt.Sprintf(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %q}}`, name)
		req.Manifests = []apply.Manifest{{Origin: name + ".json", JSON: []byte(object)}}
		if _, err := engine.Sync(context.Background(), req); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// ConfigMap/default/prices-v1 created
	// ConfigMap/default/prices-v2 created
	// ConfigMap/default/prices-v1 deleting
	// ConfigMap/default/prices-v1 deleted
}

// This example repairs drift in an endless loop, so the tests only compile it.
func ExampleEngine_Watch() {
	ctx := context.Background()
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	engine, err := apply.New(config)
	if err != nil {
		log.Fatal(err)
	}

	var req apply.Request // Use the request of the last Sync, with the inventory that it saved.
	changed := make(chan apply.Notice, 1)
	req.Watch = engine.Watch(func(n apply.Notice) {
		select {
		case changed <- n:
		default:
		}
	})
	defer req.Watch.Close()

	for {
		if err := req.Watch.Follow(ctx, req); err != nil {
			log.Print(err)
			return
		}
		suspects, err := engine.Suspects(ctx, req)
		if err != nil {
			log.Print(err)
		}
		for _, suspect := range suspects {
			result, err := engine.Repair(ctx, req, []apply.ID{suspect.Object})
			fmt.Println(result.Objects, err)
		}
		<-changed
	}
}
