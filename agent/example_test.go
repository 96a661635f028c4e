package agent_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tender-edge/tender/agent"
)

func Example() {
	options := agent.Options{ConfigFile: "/etc/tender/config.yaml", Log: os.Stderr}
	site, err := agent.RunOnce(context.Background(), options)
	if err != nil {
		log.Fatal(err)
	}
	for _, b := range site.Bundles {
		fmt.Println(b.Name, b.State, b.Health)
	}
}
