// Floor is the least that applying a file can cost: one PATCH for each object, 16
// at a time, Namespaces first, with no discovery, inventory or check.
//
//	floor KUBECONFIG FILE
package main

import (
	"context"
	"errors"
	"io"
	"log"
	"os"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
)

func main() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Args[1])
	check(err)
	config.QPS = -1
	client := dynamic.NewForConfigOrDie(config)
	file, err := os.Open(os.Args[2])
	check(err)
	var namespaces, others []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(file, 4096)
	for {
		object := &unstructured.Unstructured{}
		err := decoder.Decode(object)
		if errors.Is(err, io.EOF) {
			break
		}
		check(err)
		if object.GetKind() == "Namespace" {
			namespaces = append(namespaces, object)
		} else if object.Object != nil {
			others = append(others, object)
		}
	}
	apply(client, namespaces)
	apply(client, others)
}

func apply(client dynamic.Interface, objects []*unstructured.Unstructured) {
	queue := make(chan *unstructured.Unstructured)
	options := metav1.ApplyOptions{FieldManager: "floor", Force: true}
	var workers sync.WaitGroup
	for range 16 {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for object := range queue {
				resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
				_, err := client.Resource(resource).Namespace(object.GetNamespace()).
					Apply(context.Background(), object.GetName(), object, options)
				check(err)
			}
		}()
	}
	for _, object := range objects {
		queue <- object
	}
	close(queue)
	workers.Wait()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
