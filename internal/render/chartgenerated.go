package render

import (
	"context"
	"fmt"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tender-edge/tender/internal/render/generated"
	"github.com/tender-edge/tender/internal/render/helm"
)

// keepGenerated gives the documents, in place, the live values of the fields that differ from render to render.
func (c *chartRender) keepGenerated(ctx context.Context, documents []document, stage helm.Stage) error {
	objects := make([]generated.Object, len(documents))
	for i, d := range documents {
		objects[i].Renders = []generated.Manifest{{Origin: d.origin, Fields: d.fields}}
	}
	objects, err := c.renderAgain(ctx, objects, stage)
	if err != nil {
		return err
	}
	objects = slices.DeleteFunc(objects, func(o generated.Object) bool { return !o.HasGeneratedValues() })
	for i, o := range objects {
		d := document{fields: o.Renders[0].Fields}
		body, err := c.live.Get(ctx, d.collection(c.namespace), d.metadata("name"))
		if err != nil {
			return err
		}
		_ = kjson.Unmarshal(body, &objects[i].Live.Fields) // an object that does not exist has no body
	}
	return generated.Keep(objects, func(objects []generated.Object) ([]generated.Object, error) {
		return c.renderAgain(ctx, objects, stage)
	})
}

// renderAgain adds a render to each object. It drops an object with a random name, which is a new object each time.
func (c *chartRender) renderAgain(
	ctx context.Context, objects []generated.Object, stage helm.Stage,
) ([]generated.Object, error) {
	documents, err := c.render(ctx, stage)
	if err != nil {
		return nil, err
	}
	identity := func(d document) string {
		return fmt.Sprint(d.collection(c.namespace), d.metadata("name"), d.annotation("helm.sh/hook"))
	}
	again := map[string]document{}
	for _, d := range documents {
		again[identity(d)] = d
	}
	var found []generated.Object
	for _, o := range objects {
		if d, ok := again[identity(document{fields: o.Renders[0].Fields})]; ok {
			o.Renders = append(o.Renders, generated.Manifest{Origin: d.origin, Fields: d.fields})
			found = append(found, o)
		}
	}
	return found, nil
}
